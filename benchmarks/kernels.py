"""Each main kernel's rate, and its share of what the processor could do at best.

Times include the kernel's driver and the copy of its results to the host.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import best_time, report
from benchmarks.shapes import LETTERS
from gpurep.backend import available_threads, resolve
from gpurep_kernels.clustering import pairs, sieve
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import count_calls, sum_variants
from gpurep_kernels.genotypes.pairs import relationships, shared_states
from gpurep_kernels.hamming import Ragged, pack
from gpurep_kernels.motifs import matching

# Results a clock of one multiprocessor, at compute capability 9.0 (CUDA C++ Programming Guide).
GPU_LANES = {"FMAs": 128, "operations": 64, "bit counts": 16}
CPU_OPERATIONS_AN_FMA = 2  # at most four vector pipes, of which two multiply


class Work(NamedTuple):
    """`run` handles `count` of `unit`, and each of those `needs` so much of each resource."""

    name: str
    run: Callable[[], Any]
    count: float
    unit: str
    needs: dict[str, float]


def peaks(device: Device) -> dict[str, float]:
    """Of each resource, how much there is a second. Operations are on 32 bits."""
    if device.name == "gpu":
        card = device.xp.cuda.Device().attributes
        clocks = card["MultiProcessorCount"] * card["ClockRate"] * 1e3
        rates = {name: lanes * clocks for name, lanes in GPU_LANES.items()}
        return rates | {
            "bytes": 2 * card["MemoryClockRate"] * 1e3 * card["GlobalMemoryBusWidth"] / 8
        }
    square, threads = np.ones((3072, 3072), np.float32), available_threads()
    fmas = len(square) ** 3 / best_time(lambda: square @ square.copy(), 5)[0]
    memory = np.ones((threads, (1 << 27) // threads), np.int64)
    with ThreadPoolExecutor(threads) as pool:
        seconds, _ = best_time(lambda: list(pool.map(np.max, memory)), 5)
    operations = dict.fromkeys(["operations", "bit counts"], CPU_OPERATIONS_AN_FMA * fmas)
    return operations | {"FMAs": fmas, "bytes": memory.nbytes / seconds}


def sequence_work(device: Device, scale: int) -> Iterator[Work]:
    random, xp, count = np.random.default_rng(0), device.xp, 100_000 * scale
    letters = device.put(random.choice(LETTERS, 32 * count))
    sieve.MOST_MASKS = 0  # so that every pair is compared
    packed = pack(device, Ragged(letters, 32 * xp.arange(count + 1)), 32)
    yield Work(
        "Hamming scan",
        lambda: list(pairs.neighbors(device, packed, np.array([0, count]), 4, 10**7)),
        count * (count - 1) / 2,
        "pairs",
        {"operations": 7, "bit counts": 1},  # five for the planes, a comparison and a mask
    )
    size = 40 * count
    starts, spans = xp.full(size, 96, np.int32), xp.full(size, 15, np.uint8)
    reads = matching.AnchoredReads(xp.tile(letters, 160), 128 * xp.arange(size + 1), starts, spans)
    sites = [matching.Site(False, at, letter) for at, letter in enumerate("TNEQPE", -14)]
    probes = matching.compile_probes(device, [sites])
    owners, weights = xp.zeros(size, np.int32), xp.ones(size, np.int64)
    yield Work(
        "Matching one motif",
        lambda: matching.match(device, reads, probes, owners, weights, 1),
        size,
        "reads",
        {"bytes": 64 + 13},  # one cache line of letters, and the read's place and anchors
    )


def genotype_work(device: Device, scale: int) -> Iterator[Work]:
    people, variants, xp = 4096 * min(scale, 4), 40_960, device.xp
    drawn = np.random.default_rng(0).integers(2**32, size=(variants, people // 16), dtype=np.uint32)
    words, tables = device.put(drawn), np.ones((variants, 4), np.float32)
    many, everyone = xp.tile(words, (10, 1)), np.ones((1, people), bool)
    calls, compared = variants * people, variants * people**2 / 2
    yield Work(
        "Counting calls",
        lambda: count_calls(device, many, everyone),
        10 * calls,
        "calls",
        {"bytes": 1 / 4, "bit counts": 3 / 16},
    )
    yield Work(
        "Weighted sums of calls",
        lambda: sum_variants(device, many, np.ones((len(many), 4), np.float32), people),
        10 * calls,
        "calls",
        {"operations": 6},  # two tests, three selections and an addition
    )
    yield Work(
        "Alleles shared by state",
        lambda: [int(counts[0, 0, 0]) for _, counts in shared_states(device, words, people)],
        compared,
        "pairs of calls",
        {"operations": 8 / 32, "bit counts": 3 / 32},  # five logical, and three additions
    )
    yield Work(
        "Relationship matrix",
        lambda: float(relationships(device, words, tables, people, lambda _: None)[0, 0]),
        compared,
        "pairs of calls",
        {"FMAs": 1},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    backend = parser.parse_args().backend
    device, scale, rows = resolve(backend), 10 if backend == "gpu" else 1, []
    limits = peaks(device)
    for family in (sequence_work, genotype_work):
        for work in family(device, scale):
            rate = work.count / best_time(work.run, 2)[0]
            scarce = min(work.needs, key=lambda name: limits[name] / work.needs[name])
            bound = limits[scarce] / work.needs[scarce]
            arithmetic = f"{limits[scarce]:.3g} {scarce}/s / {work.needs[scarce]:.3g} = {bound:.2g}"
            rows.append(
                {
                    "kernel": work.name,
                    "rate": f"{rate:.2g} {work.unit}/s",
                    "bound": arithmetic,
                    "share": f"{rate / bound:.0%}",
                }
            )
    report("Kernels beside the processor's bounds", rows, backend)


if __name__ == "__main__":
    main()
