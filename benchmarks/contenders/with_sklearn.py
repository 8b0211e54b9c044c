"""scikit-learn: a 3-mer classifier, and the holdout of Shemesh 2021."""

from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from protocol import on_all_cores, serve, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from threadpoolctl import threadpool_limits


def classify(out: Path, sheet: str, folds: int) -> None:
    def kmers(name: str) -> dict[str, int]:
        table = pd.read_csv(Path(sheet).parent / name, sep="\t", usecols=["junction_aa"])
        counter = CountVectorizer(analyzer="char", ngram_range=(3, 3), lowercase=False)
        counts = counter.fit_transform([" ".join(table["junction_aa"].dropna())]).toarray()[0]
        return {
            kmer: int(counts[at]) for kmer, at in counter.vocabulary_.items() if " " not in kmer
        }

    with timed():
        samples = pd.read_csv(sheet, sep="\t")
        x = DictVectorizer(sparse=False).fit_transform(on_all_cores(kmers, list(samples["file"])))
        model = make_pipeline(Normalizer("l1"), StandardScaler(), LogisticRegression())
        aucs = cross_val_score(model, x, samples["label"] == "case", cv=folds, scoring="roc_auc")
    np.save(out / "answer.npy", aucs)


def holdouts(out: Path, problem: str) -> None:
    def holdout(trained: np.ndarray) -> np.ndarray:
        z, y = StandardScaler().fit(x[trained]).transform(x), is_case[trained]
        training = z[trained]
        importances = sum(
            RandomForestClassifier(100).fit(training[rows], y[rows]).feature_importances_
            for rows, _ in StratifiedKFold(10).split(training, y)
        )
        top = np.argsort(importances)[-1000:]
        model = RFE(LogisticRegression(), n_features_to_select=300).fit(training[:, top], y)
        return model.decision_function(z[:, top])

    x, is_case, trained = np.load(problem).values()
    with threadpool_limits(1), timed():
        scores = on_all_cores(holdout, trained)
    np.save(out / "answer.npy", scores)


if __name__ == "__main__":
    serve(f"scikit-learn {sklearn.__version__}", classify, holdouts)
