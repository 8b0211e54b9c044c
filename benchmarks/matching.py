"""Motif matching beside Python's compiled regular expressions, on whole IGH reads."""

import re
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import gpurep
from benchmarks.harness import PAPER, best_time, options, report, run_command, simulated_store
from gpurep.backend import available_threads, resolve
from gpurep.motifs.matching import COLUMNS, anchored_reads
from gpurep.motifs.notation import Motif
from gpurep_kernels import matching

PRIME = "(TNE,14),(DTA,6),(CAR,0)"
PEER_ROWS, PEER_MATCHES = 1e6, 2e7  # the peer is timed on at most so many, and scaled


def motifs_from_reads(reads: list[tuple[str, int]], count: int) -> list[Motif]:
    """The paper's prime motif, then three triplets from each of some random reads."""
    random, motifs = np.random.default_rng(0), [Motif.parse(PRIME)]
    for text, start in (reads[row] for row in random.choice(len(reads), count - 1)):
        places = random.choice(np.arange(-90, 9), 3)
        motifs.append(Motif.parse(",".join(f"({text[start + p :][:3]},{-p})" for p in places)))
    return motifs


def peer_seconds(reads: list[tuple[str, int]], motifs: list[Motif]) -> tuple[float, list[int]]:
    def count(motif: Motif) -> int:
        letters = {site.offset: site.letters for site in motif.sites}
        first = min(letters)
        text = "".join(letters.get(place, ".") for place in range(first, max(letters) + 1))
        match = re.compile(re.sub(r"\.{4,}", lambda gap: f".{{{len(gap[0])}}}", text)).match
        return len([1 for read, start in reads if match(read, start + first)])

    return best_time(lambda: [count(motif) for motif in motifs], 1)


def main() -> None:
    args = options(__doc__, rows=1e6).parse_args()
    store = simulated_store(args.work, args.rows, **PAPER, seed=args.seed)
    device, table, rows = resolve(args.backend), store.read(COLUMNS), []
    reads = matching.AnchoredReads(*map(device.put, anchored_reads(table)))
    owners, ones = device.put(table["sample"].to_numpy()), device.xp.ones(len(table), np.int64)
    for count in (1, 171):
        some = table.slice(0, int(min(PEER_ROWS, PEER_MATCHES / count)))
        texts = list(
            zip(
                *some.select(["sequence_aa", "junction_start_aa"]).to_pydict().values(), strict=True
            )
        )
        motifs = motifs_from_reads(texts, count)
        # Each core's share is timed inside its worker, so that sending the reads costs nothing.
        cores = available_threads()
        shares = Parallel(cores)(
            delayed(peer_seconds)(texts[i::cores], motifs) for i in range(cores)
        )
        peer = max(seconds for seconds, _ in shares) * len(table) / len(some)

        probes = matching.compile_probes(device, [motif.sites for motif in motifs])
        match = partial(matching.match, device, reads, probes, owners)
        kernel, _ = best_time(partial(match, ones, len(store.samples)), 5)
        _, totals = match(device.put(1 * (np.arange(len(table)) < len(some))), len(store.samples))
        if totals.sum(axis=0)[:count].tolist() != np.sum([n for _, n in shares], axis=0).tolist():
            raise SystemExit("gpurep and re found different matches")
        api, _ = best_time(partial(gpurep.match, store, list(map(str, motifs)), backend=device))
        rows.append(
            {
                "motifs": count,
                "re s": peer,
                "kernel s": kernel,
                "times faster": peer / kernel,
                "GB/s of reads": len(reads.letters) / kernel / 1e9,
                "API s": api,
            }
        )
    report(f"Matching {len(table):,} whole reads", rows, args.backend)
    output = ("-o", args.work / "matches.tsv", "--force")
    seconds, memory = run_command("match", store.path, PRIME, "--backend", args.backend, *output)
    print(f"Whole command, one motif: {seconds:.2f} s, {memory:.2f} GB")


if __name__ == "__main__":
    main()
