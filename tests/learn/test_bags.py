from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, logsumexp
from sklearn.metrics import roc_auc_score

import gpurep
from gpurep.features import PlacedKmerEncoder, Repertoires
from gpurep.features.kmers import RESIDUES
from gpurep.learn.bags import Bags
from gpurep_kernels.explaining import pooling
from tests.support.stores import make_store, simulated_store

QUICK = {"preset": "mil", "holdouts": 10, "permutations": 0}


def problem(seed=0, bags=12, instances=30):
    random = np.random.default_rng(seed)
    roles = np.array([np.resize([1, 0, 1, 0, -1], bags), np.resize([-1, 0, 1], bags)], np.int8)
    residues = random.integers(20, size=(instances, 3))
    return random.dirichlet(np.ones(instances), bags), residues, random.random(instances), roles


def test_placed_kmers_are_those_of_a_plain_count(tmp_path, device):
    random = np.random.default_rng(0)
    junctions = ["C" + "".join(random.choice(list(RESIDUES[:4]), n)) + "W" for n in range(2, 16)]
    rows = [{"junction_aa": j, "sample_id": "a", "duplicate_count": len(j)} for j in junctions]
    encoder, expected = PlacedKmerEncoder(backend=device), Counter()
    found = encoder.fit_transform(Repertoires.load(make_store(tmp_path / "s.h5", rows))).toarray()
    for cdr3 in (junction[1:-1] for junction in junctions):
        for start in range(len(cdr3) - 2):
            third = ["start", "middle", "end"][int(3 * (start + 0.5) / (len(cdr3) - 2))]
            expected[f"{cdr3[start : start + 3]} {third}"] += len(cdr3) + 2
    shares = {name: count / expected.total() for name, count in expected.items()}
    assert dict(zip(encoder.get_feature_names_out(), found[0], strict=True)) == pytest.approx(
        shares
    )


def test_a_step_goes_down_the_numerical_gradient(device, monkeypatch):
    shares, _, _, roles = problem()
    factors, start = np.random.default_rng(1).normal(size=(30, 4)), np.array([0.3, -0.2, 0.5, 0])
    y, trained = roles[1][roles[1] >= 0] == 1, roles[1] >= 0

    def loss(w):
        scores = logsumexp(factors @ w, b=shares, axis=1)[trained]
        chances = expit(pooling.SLOPE * (scores - scores.mean()) / scores.std())
        return -np.log(np.where(y, chances, 1 - chances)).mean()

    monkeypatch.setattr(pooling, "STEPS", 1)
    arrays = device.put(shares), device.put(factors)
    [weights], _, [found] = pooling.descend(device, *arrays, roles[1:], start[None])
    downhill = np.array([loss(start - nudge) - loss(start + nudge) for nudge in 1e-6 * np.eye(4)])
    step = weights - start
    np.testing.assert_allclose(*(v / np.linalg.norm(v) for v in (step, downhill)), atol=1e-6)
    assert found == pytest.approx(loss(weights))


def test_a_fit_is_blind_to_held_out_bags_and_to_its_device(cpu, device):
    shares, residues, positions, roles = problem()
    expected = Bags(shares, residues, positions, cpu).fit(roles)
    for fit, own in enumerate(roles):
        changed = np.where((own < 0)[:, None], shares[::-1], shares)
        found = Bags(changed, residues, positions, device).fit(own[None])
        np.testing.assert_allclose(found.weights[0], expected.weights[fit], atol=1e-7)
        np.testing.assert_allclose(found.intercepts[0], expected.intercepts[fit], atol=1e-6)


def test_a_planted_kmer_is_learnt_saved_and_explained(tmp_path):
    settings = {"cases": 20, "controls": 20, "reads": 600, "clusters": 0, "kmer_share": 0.05}
    store, truth = simulated_store(tmp_path, seed=1, **settings)
    names, is_old = store.samples["sample"], store.samples.groupby("label").cumcount() < 12
    old, new = (store.select(gpurep.Filters(where={"sample": names[m]})) for m in (is_old, ~is_old))
    result = gpurep.classify(old, "case", output=tmp_path / "out", **QUICK)
    assert result.summary["auc"] > 0.9
    predicted = gpurep.predict(tmp_path / "out", new)
    assert roc_auc_score(new.samples["label"] == "case", predicted["probability"]) > 0.9
    pd.testing.assert_frame_equal(predicted, gpurep.predict(result, new))
    # The saved model is the calibrated one: on its own samples, the classes' errors balance.
    chances = gpurep.predict(result, old)["probability"]
    assert chances.mean() == pytest.approx(0.5, abs=1e-6) and logit(chances).std() > 1

    mil = gpurep.explain(tmp_path / "out").summary["mil"]
    assert mil["bags"] == "repertoires" and mil["significant"]
    assert mil["kmers"][0] in truth["kmer"]


def test_no_signal_is_not_found(tmp_path):
    aucs = []
    for seed, case_depth in product(range(3), (1, 5)):
        settings = {"reads": 100, "clusters": 0, "case_depth": case_depth, "seed": seed}
        store, _ = simulated_store(tmp_path / f"{seed}-{case_depth}", **settings)
        aucs.append(gpurep.classify(store, "case", **QUICK).summary["auc"])
    assert abs(np.mean(aucs) - 0.5) < 0.12
