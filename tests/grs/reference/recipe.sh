#!/bin/sh
# Makes the files beside it, with PLINK 1.9. Run it in this folder.
# cohort.bed, .bim and .fam are simulated, and are kept so that the results stay valid:
# `grs simulate --people 150 --variants 700 --populations 2 --relatives 4 --missing 0.03`,
# with some calls, parents, statuses and chromosomes spoiled for the filters to find.
set -e
work=$(mktemp -d)
plink() { plink1.9 --allow-no-sex --keep-allele-order --silent --out "$work/out" "$@"; }
plink --bfile cohort --autosome --mind 0.1 --geno 0.1 --hwe 5e-6 --maf 0.01 --make-bed
for suffix in bed bim fam; do mv "$work/out.$suffix" "$work/clean.$suffix"; done
sha256sum "$work/clean.bed" | cut -d' ' -f1 > clean.sha256
plink --bfile "$work/clean" --test-missing --indep-pairwise 50 5 0.2
plink --bfile "$work/clean" --genome --min 0.3
plink --bfile "$work/clean" --pca 5
awk '{print $1, $2, "g" NR % 2}' "$work/clean.fam" > "$work/groups"
plink --bfile "$work/clean" --fst --within "$work/groups"
grep 'Fst estimate:' "$work/out.log" | awk '{print $NF}' > plink.fst
awk 'NR % 7 == 0 {print $2, $(5 + NR % 2), sin(NR)}' "$work/clean.bim" > weights.txt
plink --bfile "$work/clean" --score weights.txt 1 2 3 sum
touch "$work/out.missing" # not written without cases and controls
awk 'NR > 1 && $5 < 0.001 {print $2, $5}' "$work/out.missing" > plink.missing
awk '{print $2, $4, $10}' "$work/out.genome" > plink.genome
awk '{print $2, $6}' "$work/out.profile" > plink.profile
for suffix in prune.out eigenval eigenvec; do cp "$work/out.$suffix" "plink.$suffix"; done
rm -r "$work"
