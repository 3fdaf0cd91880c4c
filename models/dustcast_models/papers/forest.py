"""A random forest: grown by scikit-learn, and kept and read as plain arrays."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.filling import interpolate
from dustcast_models.papers.inputs import thinned_lags
from dustcast_models.papers.point import Arrays, PointForecaster, Split


class RandomForest(PointForecaster):
    """One forest for all targets and leads."""

    name = "random-forest"
    defaults: ClassVar[Mapping[str, Any]] = {"trees": 60, "leaf_samples": 10, "max_samples": 10_000}
    search_space: ClassVar[Space] = {"leaf_samples": Dimension(2, 200, default=10, log=True, integer=True)}

    nodes: Arrays

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        progress(f"Training {self.name}", 0)
        fitted = samples.subset(split[0])
        windows, truth = fitted.gather(self.features), self.inputs.scaled(fitted.truth)
        # Trees need every label: gaps take the neighbouring leads, or else the target's latest value.
        bridged = interpolate(truth.reshape(-1, truth.shape[2])).reshape(truth.shape)
        labels = np.where(np.isnan(bridged), windows[:, -1, : truth.shape[1], None], bridged).reshape(len(truth), -1)
        forest = RandomForestRegressor(
            self.options["trees"],
            min_samples_leaf=self.options["leaf_samples"],
            max_features=1 / 3,
            random_state=self.spec.seed,
        )
        self.nodes = forest_arrays(forest.fit(thinned_lags(windows), labels if labels.shape[1] > 1 else labels[:, 0]))
        progress(f"Training {self.name}", 1)

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        outputs = forest_mean(self.nodes, thinned_lags(self.features(panel, origins)))
        return outputs.reshape(len(outputs), len(self.spec.targets), -1)

    def arrays(self) -> Arrays:
        return self.nodes

    def adopt(self, arrays: Arrays) -> None:
        self.nodes = {name: arrays[name] for name in ("roots", "children", "columns", "cuts", "values")}


def forest_arrays(forest: RandomForestRegressor) -> Arrays:
    """All trees' nodes end to end. A leaf's children are itself."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [
        root + np.where(tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right])
        for root, tree in zip(roots, trees, strict=True)
    ]
    return {
        "roots": roots,
        "children": np.hstack(children),
        "columns": np.concatenate([tree.feature for tree in trees]).clip(0),
        "cuts": np.concatenate([tree.threshold for tree in trees]),
        "values": np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
    }


def forest_mean(nodes: Arrays, table: Floats) -> Floats:
    """Walks every row of `table` down every tree at once."""
    rows, places = np.arange(len(table))[:, None], np.tile(nodes["roots"], (len(table), 1))
    while True:
        right = table[rows, nodes["columns"][places]] > nodes["cuts"][places]
        following = nodes["children"][right.astype(np.int64), places]
        if np.array_equal(following, places):
            return np.asarray(nodes["values"][places].mean(axis=1))
        places = following
