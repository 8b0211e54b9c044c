"""Small stores for tests."""

import pandas as pd

import gpurep

DEFAULTS = {"v_call": "IGHV3-23*01", "j_call": "IGHJ4*02", "duplicate_count": 1}


def make_store(path, rows):
    """Import rows, each a dict with `junction_aa` and `sample_id`, and any other AIRR columns."""
    frame = pd.DataFrame([DEFAULTS | {"subject_id": row["sample_id"]} | row for row in rows])
    frame["sequence_id"] = [f"read{number}" for number in range(len(frame))]
    return gpurep.import_(frame, path, force=True)


def simulated_store(folder, **settings):
    """A simulated cohort's store, and its truth."""
    simulation = gpurep.simulate(folder / "cohort", **settings)
    return gpurep.import_(simulation.sheet, folder / "store.h5"), simulation.truth
