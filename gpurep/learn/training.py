"""From repertoires to a learner and a model, for `classify` and the estimator alike."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gpurep.checks import check_count
from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.learn.bags import BagLearner
from gpurep.learn.depth_guard import DepthGuard
from gpurep.learn.elimination import EliminationLearner, Selection
from gpurep.learn.learner import Learner
from gpurep.learn.matrix import FeatureMatrix
from gpurep.learn.model import Model, Term
from gpurep.learn.preparation import Preparation
from gpurep.learn.recipes import SHEMESH_PURITY, blocks_of
from gpurep.learn.stacking import StackingLearner
from gpurep_kernels.device import Device

LEAST_SUBJECTS = 4  # in each class
COMMON_SHARE = 0.25  # of each class's subjects; any like cohort should have such features


def selection_of(preset: str, keep: int | str | None, seed: int) -> Selection | None:
    """The settings of the paper's pipeline, or None for the other models."""
    seed = check_count("seed", seed, 0)
    if preset == "shemesh":
        return Selection(keep=Selection.keep if keep is None else keep, seed=seed)
    if keep is not None:
        raise InputError("Only the paper's pipeline eliminates features. Add --preset shemesh.")
    return None


@dataclass
class Training:
    """`everything` has all the preset's representations, and `features` those of its model."""

    X: Repertoires
    preparation: Preparation
    selection: Selection | None
    everything: FeatureMatrix
    device: Device
    preset: str
    learner: Learner = field(init=False)

    @classmethod
    def on(
        cls,
        X: Repertoires,
        preparation: Preparation,
        selection: Selection | None,
        device: Device,
        preset: str,
    ) -> "Training":
        blocks = blocks_of(preset, preparation.chains, X)
        depths = [preparation.depth(device)]
        if preparation.depths and not preparation.draw:
            depths.append(preparation.depth(device, draw=True))
        matrix, *drawn = FeatureMatrix.fit(blocks, X, device, depths)
        training = cls(X, preparation, selection, matrix, device, preset)
        if drawn:
            of_drawn = training.learner_of(drawn.pop())  # first, to free its matrix
            totals = np.stack([X.chain(chain).totals() for chain in preparation.chains])
            training.learner = DepthGuard(training.learner_of(training.features), of_drawn, totals)
        else:
            training.learner = training.learner_of(training.features)
        return training

    @cached_property
    def features(self) -> FeatureMatrix:
        if self.selection is None:
            return self.everything
        clusters = self.everything.only("clusters", self.preparation.chains)
        if clusters.width == 0:
            raise InputError(
                f"No cluster is shared by {clusters.blocks[0].least} of the "
                f"{clusters.subjects.max() + 1} subjects, as the paper's pipeline needs. "
                "Leave out --preset: the default adapts to small cohorts."
            )
        return clusters

    def learner_of(self, features: FeatureMatrix) -> Learner:
        if self.preset == "mil":
            return BagLearner(features, self.device)
        if self.selection is None:
            return StackingLearner(features, self.device)
        least = features.for_each_feature([block.least for block in features.blocks])
        purity = np.where(least > 0, SHEMESH_PURITY, 0.0)  # only clusters have members
        return EliminationLearner(
            features.joined(), features.subjects, least, purity, self.selection, self.device
        )

    def model(self, is_case: np.ndarray, labels: tuple[str, str], solver: str) -> Model:
        features, linear = self.features, self.learner.fit_all(is_case, solver)
        tables = [block.encoder.features_.reindex(columns=["usual"]) for block in features.blocks]
        common = np.concatenate([table["usual"].isna() for table in tables])
        for among in (is_case, ~is_case):
            subjects = len(np.unique(features.subjects[among]))
            common &= features.carriers(among) >= max(3, COMMON_SHARE * subjects)
        columns = features.parts, features.split(linear.weights), features.split(common)
        terms = [
            Term(block, weights, is_common, spread=float(np.std(part @ weights)))
            for block, part, weights, is_common in zip(features.blocks, *columns, strict=True)
        ]
        preparation = replace(self.preparation, draw=self.preparation.draw or linear.of_drawn_reads)
        return Model(
            labels,
            preparation,
            terms,
            float(linear.intercept),
            linear.solver,
            pooling=linear.pooling,
        )
