import gzip

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from gpurep import InputError
from gpurep.cli import app
from gpurep.motifs.junctions import KnownJunctions
from tests.support.stores import make_store

A, B = "CASSLGQYF", "CASSPDRGYEQYF"


def near(junction, known, most, trim):
    own = junction[trim : len(junction) - trim]
    apart = [(sum(map(str.__ne__, own, k)), k) for k in known if len(k) == len(own)]
    return min((pair for pair in apart if pair[0] <= most), default=None)


@pytest.mark.parametrize("trim", [0, 1])
def test_reads_near_known_junctions_are_those_of_brute_force(tmp_path, device, trim):
    random = np.random.default_rng(trim)

    def junction():
        return f"C{''.join(random.choice(list('AYD'), 4)) * random.choice([1, 2, 9])}F"

    reads, known = [junction() for _ in range(40)], [junction() for _ in range(12)]
    known = [each[trim : len(each) - trim] for each in known]
    rows = [{"junction_aa": j, "sample_id": f"s{i % 3}"} for i, j in enumerate(reads)]
    (tmp_path / "known.txt").write_text("\n".join(known))
    options = {"junctions": tmp_path / "known.txt", "max_mismatches": 2, "backend": device}
    found = gpurep.match(make_store(tmp_path / "s.h5", rows), **options)
    expected = [(j, *near(j, known, 2, trim)) for j in reads if near(j, known, 2, trim)]
    columns = found.reads[["junction_aa", "mismatches", "known_junction"]]
    assert sorted(columns.itertuples(index=False, name=None)) == sorted(expected)
    assert 3 < found.counts["reads"].sum() == len(expected) < len(reads)


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff{A.lower()} \r\n\r\n{B}\r\n{A}\r\n",
        f"complex.id\tGene\tCDR3\tV\tCDR3fix\n0\tTRB\t{A}\tV1\t{{}}\n0\tTRB\t{B}\tV2\t{{}}\n",
        f'Known clones\n\nname;Junction AA\n"a;b";{A}\nc;NA\nd;"{B}"\n',
        f"CDR3.alpha.aa,CDR3.beta.aa,CDR3.beta.nt\n{A},{B},TGTGCC\n",
        f"junction\tjunction_aa\tcdr3_aa\nTGT\t{A}\tASS\nTGT\t{B}\tASS\n",
        f"{A},flu\n{B},EBV\nCAS*F,odd\n",
    ],
)
def test_a_list_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "known.gz").write_bytes(gzip.compress(content.encode()))
    assert KnownJunctions.read(tmp_path / "known.gz", 1).sequences.tolist() == [A, B]


@pytest.mark.parametrize("content", ["", "junction\nTGTGCCAGC\n", "id\tgene\n1\tTRBV2\n"])
def test_a_file_without_junctions_is_refused(tmp_path, content):
    (tmp_path / "known.tsv").write_text(content)
    with pytest.raises(InputError, match=r"known\.tsv.* holds no junction"):
        KnownJunctions.read(tmp_path / "known.tsv", 1)


@pytest.mark.parametrize(("most", "rows"), [(0, 0), (1, 1)])
def test_the_command(tmp_path, most, rows):
    store = make_store(tmp_path / "s.h5", [{"junction_aa": "CASSLGEYF", "sample_id": "a"}])
    known, output = tmp_path / "known.txt", tmp_path / "reads.tsv"
    known.write_text(A)
    words = ["match", store.path, "--junctions", known, "--max-mismatches", most, "-o", output]
    result = CliRunner().invoke(app, list(map(str, [*words, "--counts", tmp_path / "counts.tsv"])))
    assert result.exit_code == 0, result.exception
    assert pd.read_csv(output, sep="\t")["known_junction"].tolist() == [A] * rows
    with pytest.raises(InputError, match="either motifs"):
        gpurep.match(store, "(CAS,0)", junctions=known)
    with pytest.raises(InputError, match="is an input"):
        gpurep.match(store, junctions=known, output=known, force=True)
