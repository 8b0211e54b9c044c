"""The study's design: which samples are compared, and which labels may be exchanged."""
