"""Sample sheets, and tables of many samples."""

import gzip
import random
import sys
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from gpurep.io.repertoires import cudf_reader, frames, samples, spool
from gpurep.store import Filters, export, import_, info
from tests.io.tables import (
    ROW,
    airr,
    as_text,
    column,
    import_sheet,
    import_table,
    new_store,
    refused,
    write,
    write_tables,
)

SHEET = "subject,label,file,batch\n007,case,a.tsv,1\nZoë,control,b.tsv,2\n7,case,c.tsv,1\n"
SAVED = {
    "tabs": SHEET.replace(",", "\t"),
    "semicolons": "sep=;\n" + SHEET.replace(",", ";"),
    "spaces": SHEET.replace(",", " ,\xa0"),
    "quotes and spaces": SHEET.replace("control", ' "control" '),
    "title and empty rows": '"Cohort 2,,\n\n' + SHEET.replace("\n", "\n,,,\n"),
    "byte-order mark and CRLF": "\ufeff" + SHEET.replace("\n", "\r\n"),
    "headings": SHEET.replace("subject,label,file,batch", "Subject ID,LABEL,File name,Batch"),
    "accent in two parts": SHEET.replace("ë", "e\u0308"),
    "other order": "\n".join(
        ["file,batch,label,subject", "c.tsv,1,case,7", "b.tsv,2,control,Zoë", "a.tsv,1,case,007"]
    ),
    "backslash": SHEET.replace("a.tsv", ".\\a.tsv"),
}


@pytest.fixture
def folder(tmp_path):
    write_tables(tmp_path, *"abcd")
    return tmp_path


def test_names_stay_text_and_samples_are_sorted(folder):
    found = import_sheet(folder, SHEET).samples
    assert found.to_dict("list") == {
        "sample": ["007", "7", "Zoë"],
        "subject": ["007", "7", "Zoë"],
        "label": ["case", "case", "control"],
        "batch": ["1", "1", "2"],
        "rows": [1, 1, 1],
        "reads": list(b"acb"),
    }


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_saved_another_way_gives_the_same_store(folder, form):
    assert import_sheet(folder, SAVED[form]).checksum == import_sheet(folder, SHEET).checksum


def test_workbooks_frames_and_parquet_give_the_same_store(folder, monkeypatch):
    grid = [line.split(",") for line in SHEET.splitlines()]
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    page = book.create_sheet()
    for row in [["Cohort"], [], *grid]:
        page.append([None, *(int(cell) if cell in ("1", "2", "7") else cell for cell in row)])
    book.save(folder / "sheet.xlsx")
    frame = pd.DataFrame(grid[1:], columns=grid[0])
    frame.to_parquet(folder / "sheet.parquet")
    monkeypatch.chdir(folder)
    expected = import_sheet(folder, SHEET).checksum
    indexed = [frame.set_index("subject", drop=drop) for drop in (True, False)]
    for source in ("sheet.xlsx", "sheet.parquet", frame, *indexed):
        assert import_(source, new_store(folder)).checksum == expected


def test_a_workbook_of_reads_is_named_as_such(tmp_path):
    pd.DataFrame([ROW | {"sample_id": "a"}]).to_excel(tmp_path / "all.xlsx")
    with refused("workbook of reads", "tab-separated"):
        import_(tmp_path / "all.xlsx", new_store(tmp_path))


def test_a_merged_label_holds_for_each_of_its_rows(folder):
    book = openpyxl.Workbook()
    for row in [["subject", "label", "file"], [1, "case", "a.tsv"], [2, None, "b.tsv"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(folder / "sheet.xlsx")
    store = import_(folder / "sheet.xlsx", new_store(folder))
    assert store.samples["label"].tolist() == ["case", "case"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("Long  COVID|longcovid|longcovid|NA", "longcovid|longcovid|longcovid|"),
        ("not ill|Not-ill|not_ill|not ill", "not ill|not ill|not ill|not ill"),
        ("1|1.0|0|1.5", "1|1|0|1.5"),
        ("CMV+|CMV-|CMV|-", "CMV+|CMV-|CMV|"),
        ("+|-|-|", "+|-|-|"),
    ],
)
def test_labels_become_the_classes_that_were_meant(folder, typed, stored):
    lines = map("{0},{1},{0}.tsv\n".format, "abcd", typed.split("|"))
    store = import_sheet(folder, "subject,label,file\n" + "".join(lines))
    assert "|".join(store.samples["label"].fillna("")) == stored


def test_a_sheets_columns_keep_their_signs_through_appending_and_export(folder):
    store = import_sheet(folder, "subject,file,CD4 %,CD4 #,time point\n#1,a.tsv,30,800,pre")
    more = "subject,file,cd4%,Time_Point\n#2,b.tsv,800,pre"
    store = import_sheet(folder, more, store.path, append=True)
    assert list(store.sheet.columns[3:]) == ["cd4 #", "cd4 %", "time point"]
    chosen = store.select(Filters(where={"CD4%": 800, "time-point": "pre"}))
    assert chosen.samples["sample"].tolist() == ["#2"]
    assert import_(export(store, folder / "all.tsv"), new_store(folder)).checksum == store.checksum


def test_a_quoted_column_may_be_both_sample_and_subject(tmp_path):
    table = write(tmp_path / "all.tsv", airr({"donor": '"a""bc"'}))
    store = import_(table, new_store(tmp_path), sample_column="donor", subject_column="donor")
    assert store.samples.loc[0, ["sample", "subject"]].tolist() == ['a"bc'] * 2


def test_a_frames_categories_may_mix_text_and_numbers(tmp_path):
    frame = pd.DataFrame(ROW | {"subject_id": pd.Categorical([7, "x"]), "umi_count": [1, 2]})
    assert import_(frame, new_store(tmp_path)).samples["subject"].tolist() == ["7", "x"]


def test_files_are_pooled_by_sample(folder):
    text = "sample,subject,label,file,reads\nx,P,ill,a.tsv,1\ny,P,well,b.tsv,2\nx,P,,c.tsv,3\n"
    store = import_sheet(folder, text)
    assert list(zip(column(store, "sample"), column(store, "count"), strict=True)) == [
        (0, ord("a")),
        (0, ord("c")),
        (1, ord("b")),
    ]
    assert store.samples["reads_in_sheet"].tolist() == ["1,3", "2"]


def test_a_sample_without_reads_is_named_and_left_out(folder, caplog):
    for name in "ab":
        write(folder / f"{name}.tsv", "v_call\tj_call\tjunction_aa\n")
    store = import_sheet(folder, SHEET)
    assert store.samples["sample"].tolist() == ["7"]
    assert column(store, "sample") == [0]
    assert "(no reads): 007, Zoë" in caplog.text
    assert info(store)["left_out"].tolist() == ["no reads", "", "no reads"]


BAD = {
    "two labels": (SHEET + "007,control,d.tsv,1", "row 5", "007", "case", "control", "row 2"),
    "two subjects": ("sample,subject,file\nx,1,a.tsv\nx,2,b.tsv", "row 3", "belongs"),
    "subject in two spellings": (SHEET + "zoë,case,d.tsv,1", "row 5", "Zoë", "zoë"),
    "missing file": (SHEET + "8,case,e.tsv,1", "row 5", "e.tsv"),
    "file twice": (SHEET + "8,case,./a.tsv,1", "row 5", "row 2", "same file"),
    "blank subject": (SHEET + ",case,d.tsv,1", "row 5", "subject is blank"),
    "short row": (SHEET + "8,d.tsv,1", "row 5", "3 cells"),
    "open quote": (SHEET.replace("a.tsv,1", 'a.tsv,"1'), "row 2", "quote"),
    "no subject column": (SHEET.replace("subject", "donor"), "no subject column"),
    "column twice": (SHEET.replace("batch", "Label"), "two columns"),
    "row commented out": (SHEET + "# 8,case,d.tsv,1", "row 5", "comment"),
    "empty": ("\n", "is empty"),
    "separated by spaces": (SHEET.replace(",", " "), "only 'subject label file batch'"),
    "no rows": ("subject,file\n", "no files"),
    "Latin-1": (SHEET.encode("latin-1"), "row 3", "UTF-8"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_sheet_is_refused(folder, fault):
    text, *mentions = BAD[fault]
    with refused("sheet.csv", *mentions):
        import_sheet(folder, text)


def test_too_many_samples_are_refused(folder, monkeypatch):
    monkeypatch.setattr(samples, "MAX_SAMPLES", 2)
    table = write(folder / "many.tsv", airr(*({"sample_id": n} for n in range(3))))
    for source in (write(folder / "sheet.csv", SHEET), table):
        with refused("more than 2 samples"):
            import_(source, new_store(folder))


def test_the_same_reads_are_refused_in_any_order_or_packing(folder):
    first, second = {"duplicate_count": 2}, {"junction_aa": "CASSF"}
    write(folder / "a.tsv", airr(first, second))
    write(folder / "b.tsv", gzip.compress(airr(second, {"sequence_id": "x"}, {}).encode()))
    with refused("a.tsv", "b.tsv", "same reads"):
        import_sheet(folder, SHEET)
    write(folder / "b.tsv", airr(first))
    write(folder / "c.tsv", airr(second))
    assert len(import_sheet(folder, SHEET).samples) == 3
    with refused("a.tsv", "b.tsv", "c.tsv"):
        import_sheet(folder, "subject,file\n1,a.tsv\n2,b.tsv\n2,c.tsv")


def test_a_table_of_many_samples_equals_their_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "RUN_BYTES", 1)
    monkeypatch.setattr(frames, "ROWS_AT_ONCE", 17)
    draw = random.Random(0)
    labels = {"NA": "ill", "b": "well", "10": "ill"}
    table = [
        ROW
        | {"v_call": f"IGHV{draw.randrange(9)}", "duplicate_count": n + 1, "productive": n % 9 > 0}
        | {"donor": (name := draw.choice(list(labels))), "state": labels[name], "run": name}
        for n in range(120)
    ]
    for name in labels:
        write(tmp_path / f"{name}.tsv", as_text([row for row in table if row["run"] == name]))
    sheet = "".join(f"{name},{label},{name}.tsv\n" for name, label in labels.items())
    expected = import_sheet(tmp_path, "subject,label,file\n" + sheet)
    frame = pd.DataFrame(table).astype({"v_call": "category", "duplicate_count": float})
    frame.to_parquet(tmp_path / "all.parquet")
    arrow = pa.Table.from_pylist(table)
    text = write(tmp_path / "all.tsv", as_text(table))
    like_cudf = SimpleNamespace(to_arrow=lambda: arrow)
    columns = {"sample_column": "run", "subject_column": "Donor", "label_column": "state"}
    for source in (text, tmp_path / "all.parquet", frame, arrow, like_cudf):
        store = import_(source, new_store(tmp_path), **columns)
        assert store.checksum == expected.checksum
        assert info(store).equals(info(expected))


@pytest.mark.parametrize(
    ("table", "options", "mention"),
    [
        (airr({}), {}, "sample sheet"),
        (airr({}), {"sample_column": "run"}, 'no column "run"'),
        (airr({"sample_id": "a"}, {}), {}, "row 3: the sample is blank"),
        (airr(*({"subject_id": "a", "label": label} for label in "xxy")), {}, "row 4.*row 2"),
        ("v_call\tj_call\tjunction_aa\tsample_id\n", {}, "no rows"),
        (airr({"sample_id": "a", "sheet_day": 1, "Sheet Day": 2}), {}, "two columns"),
        (airr({"sample_id": "a"}).replace("junction", "cdr3"), {}, "lacks the column junction_aa"),
        (b"PAR1 and no more", {}, "truncated"),
    ],
)
def test_a_bad_table_of_many_samples_is_refused(tmp_path, table, options, mention):
    with refused(mention):
        import_(write(tmp_path / "all.tsv", table), new_store(tmp_path), **options)


def pandas_as_cudf(damage=lambda frame: frame):
    def read_csv(source, **options):
        frame = damage(pd.read_csv(source, **options))
        return SimpleNamespace(to_arrow=lambda preserve_index: pa.Table.from_pandas(frame))

    return SimpleNamespace(read_csv=read_csv)


def test_the_cudf_reader_with_pandas_standing_in(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", None)
    table = airr({"duplicate_count": 3}, {"sequence_id": '"7"'})
    with refused(r"gpurep\[rapids\]"):
        import_table(tmp_path, table, reader="cudf")
    monkeypatch.setitem(sys.modules, "cudf", pandas_as_cudf())
    cudf_reader.self_test()
    expected = import_table(tmp_path, table).checksum
    assert import_table(tmp_path, table, reader="cudf").checksum == expected
    with refused("row 4"):
        import_table(tmp_path, table + "short\n", reader="cudf")
    monkeypatch.setitem(sys.modules, "cudf", pandas_as_cudf(lambda f: f.replace("007", "7")))
    with pytest.raises(RuntimeError, match="cuDF read"):
        cudf_reader.self_test()


def test_the_cudf_reader_on_a_gpu():
    pytest.importorskip("cudf")
    cudf_reader.self_test()
