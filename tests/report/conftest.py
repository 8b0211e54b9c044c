import pandas as pd
import pytest

import gpurep

NAMES = ["<b>x</b>", r"$\frac{x$", "</script><i>", "=1+1", "007", "NA", "样本"]


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    """Awkward names, two batches, a planted motif, and one sample spilt into another."""
    folder = tmp_path_factory.mktemp("report")
    settings = {"cases": 12, "controls": 12, "reads": 300, "public": 0.15, "batches": 2}
    planted = {"motif": "(WHM,-3),(KMN,end-4)", "motif_cases": 12, "carriers": 0.8}
    cohort = gpurep.simulate(folder / "cohort", seed=1, **settings, **planted)
    sheet = pd.read_csv(cohort.sheet, sep="\t", dtype=str)
    sheet.loc[: len(NAMES) - 1, ["sample", "subject"]] = [[name] * 2 for name in NAMES]
    sheet["label"] = sheet["label"].replace("case", "<u>$ill$")
    sheet.to_csv(cohort.sheet, sep="\t", index=False)
    source, target = (cohort.sheet.parent / sheet["file"][row] for row in (0, 23))
    spilt = pd.concat([pd.read_csv(target, sep="\t"), pd.read_csv(source, sep="\t")[:60]])
    spilt.drop(columns=["sample_id", "subject_id"], errors="ignore").to_csv(
        target, sep="\t", index=False
    )
    return gpurep.run(cohort.sheet, "<u>$ill$", folder / "out", holdouts=10, permutations=39)
