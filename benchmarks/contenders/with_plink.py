"""PLINK 1.9 and 2. They start at once, so one time stands for both measures."""

import subprocess
from pathlib import Path

from protocol import THREADS, reply, serve, timed


def plink(out: Path, program: str, prefix: str, *flags: object) -> None:
    kept = ["--allow-no-sex", "--keep-allele-order"] * (program == "plink1.9")
    command = [program, "--bfile", prefix, *kept, *flags, "--threads", THREADS]
    with timed():
        subprocess.run([*map(str, command), "--out", out / "result"], check=True)
    version = subprocess.check_output([program, "--version"], text=True).split()[:2]
    reply.update(whole=reply["inside"], version=" ".join(version))


def qc(out: Path, prefix: str, filters: dict[str, float], variant: str) -> None:
    flags = ["--autosome", "--mind", 0.1, "--geno", 0.1, "--hwe", filters["hwe"], "--maf", 0.01]
    plink(out, variant, prefix, *flags, "--make-bed")


def score(out: Path, prefix: str, weights: str, variant: str) -> None:
    summed = "sum" if variant == "plink1.9" else "cols=scoresums"
    plink(out, variant, prefix, "--score", weights, 1, 2, 3, "header", summed)


def related(out: Path, prefix: str, variant: str) -> None:
    kinship = ["--make-king-table", "--king-table-filter", 0.1]  # half the share that is IBD
    plink(out, variant, prefix, *(kinship if variant == "plink2" else ["--genome", "--min", 0.2]))


def pca(out: Path, prefix: str, variant: str) -> None:
    plink(out, variant, prefix, "--pca", 10, "meanimpute")


if __name__ == "__main__":
    serve("PLINK", qc, score, related, pca)
