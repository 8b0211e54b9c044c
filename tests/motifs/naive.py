"""Slow references for motifs, which use nothing of gpurep's."""

import re
from collections import Counter, defaultdict
from itertools import combinations


def matches(motif, read):
    """Whether a read, with `sequence_aa`, `junction_aa` and `junction_start_aa`, has the motif."""
    start = read["junction_start_aa"]
    for pattern, place in re.findall(r"\(([^,]+),([^)]+)\)", motif):
        last = start + len(read["junction_aa"]) - 1
        at = last + int(place[3:]) if place.startswith("end") else start - int(place)
        if at < 0 or not re.match(pattern, read["sequence_aa"][at:]):
            return False
    return True


def pieces(read, size):
    """Every (from end, offset, letters) of a read whose triplets lie in the searched range."""
    text, start = read["sequence_aa"], read["junction_start_aa"]
    anchors = (False, start, -150, 30), (True, start + len(read["junction_aa"]) - 1, -32, 150)
    return {
        (from_end, at - anchor, text[at : at + size])
        for from_end, anchor, least, most in anchors
        for at in range(len(text) - size + 1)
        if least <= at - anchor <= most + 3 - size and not set(text[at : at + size]) & set("X*")
    }


def sites(motif):
    return frozenset(
        (from_end, offset + step, letter)
        for from_end, offset, letters in motif
        for step, letter in enumerate(letters)
    )


def carriers(reads, least_reads):
    totals = Counter()
    for read in reads:
        totals[read["unit"]] += read["count"]
    return {unit for unit, total in totals.items() if total >= least_reads}


def all_carriers(reads, least_reads):
    """The carriers of every set of up to three triplets."""
    reads_of = defaultdict(list)
    for read in reads:
        for size in (1, 2, 3):
            for motif in combinations(sorted(pieces(read, 3)), size):
                reads_of[motif].append(read)
    return {motif: carriers(some, least_reads) for motif, some in reads_of.items()}


def exhaustive(carriers_of, cases, least_cases, most_controls):
    """The motifs that meet the thresholds, and lose no triplet without gaining a control."""
    return {
        frozenset(motif)
        for motif, units in carriers_of.items()
        if len(units & cases) >= least_cases
        and len(units - cases) <= most_controls
        and all(
            carriers_of[fewer] - cases != units - cases
            for fewer in combinations(motif, len(motif) - 1)
            if fewer
        )
    }


def haystack(reads, cases, least_cases, separation, gaps):
    """The steps of Apeltsin 2017, one query at a time and with no pruning of our own."""

    def having(reads, piece):
        return [read for read in reads if piece in pieces(read, len(piece[2]))]

    def counts(reads):
        units = carriers(reads, 1)
        return len(units & cases), len(units - cases)

    def separates(reads):
        a, b = counts(reads)
        return a - b >= separation

    def short_motifs(database):
        triplets = [piece for read in database for piece in pieces(read, 3)]
        found = set()
        for letters, occurrences in Counter(piece[2] for piece in triplets).items():
            if occurrences < least_cases:
                continue
            places = {
                piece: counts(having(database, piece))
                for piece in {*triplets}
                if piece[2] == letters
            }
            best = min(places, key=lambda piece: (-places[piece][0], places[piece][1], piece))
            if separates(inside := having(database, best)):
                longer = {
                    p for read in inside for p in pieces(read, 4) if sites([best]) < sites([p])
                }
                found |= {best} | {piece for piece in longer if separates(having(inside, piece))}
        return found

    current, found = {frozenset(): reads}, set()
    for _ in range(gaps + 1):
        merged = {
            motif | sites([piece]): having(database, piece)
            for motif, database in current.items()
            for piece in short_motifs(database)
        }
        doms = {
            m
            for m, some in merged.items()
            if counts(some)[0] >= least_cases and not counts(some)[1]
        }
        found |= doms
        current = {motif: some for motif, some in merged.items() if motif not in doms}
    return found
