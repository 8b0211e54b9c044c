"""Kernels on genotypes that stay packed at two bits.

`words` is variants x uint32, with 16 people to a word in PLINK's codes: 0 for two copies of the
first allele, 1 for no call, 2 for one copy, 3 for none. Bits past the last person mean nothing.
"""
