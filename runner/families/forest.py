"""Random forests and extra trees, grown by scikit-learn and kept as arrays."""

from typing import Any

import numpy as np

from runner.families import design
from runner.families.family import (
    Family,
    SearchHints,
    Setting,
    rounded_within,
)
from runner.families.training import Floats, Matrix, State, Training

_SHRINKAGES = (0.0, 3.0, 12.0, 50.0, 200.0)
_PILOT_TREES, _ROWS_FOR_A_TREE = 24, 30_000


def _defaults(rows: int) -> dict[str, Any]:
    return {
        "trees": rounded_within(1e6 / rows, 80, 160),
        "min_data_in_leaf": rounded_within(rows / 4000, 1, 20),
        "extra_trees": True,
    }


FAMILY = Family(
    name="forest",
    title="A forest model",
    module=__name__,
    settings={
        "trees": Setting(int, 1, 5000, ("n_estimators",)),
        "min_data_in_leaf": Setting(int, 1, 10**7, ("min_samples_leaf",), tuned=(1, 50)),
        "feature_fraction": Setting(float, 0.01, 1, ("max_features",), tuned=(0.08, 0.8)),
        "extra_trees": Setting(bool, 0, 1, tuned=(0, 1)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="many deep random trees make other errors than boosting does.",
        priority_with_few_rows=40,
        priority_with_many_rows=60,
        nudged_by="forests?",
    ),
    learns_targets_together=True,
    cost=2.0,
)


def fit(training: Training) -> State:
    """Each step is shrunk by how few rows it rests on, so one deep forest suits clean and noisy labels alike."""
    plans = design.plan(training, "rank", levels=16)
    columns, shrinkage = design.spread(plans, training.matrix, np.float32), 0.0
    if training.stops and not any(training.monotone):  # Shrinking could undo a direction.
        stop = training.stops[-1]
        pilot = _grow(training, plans, columns, ~stop, min(_PILOT_TREES, training.params["trees"]))
        leaves = _leaves(pilot, columns[stop])
        losses = [training.loss(stop, _shrunk(pilot, tried)[leaves].mean(axis=0)) for tried in _SHRINKAGES]
        # A few trees are noisier than many, and ask for more shrinkage than the whole forest needs.
        shrinkage = _SHRINKAGES[int(np.argmin(losses))] / 2
    trees = _grow(training, plans, columns, np.ones(len(columns), bool), training.params["trees"])
    kept = {name: trees[name] for name in ("roots", "children", "column", "threshold")}
    return kept | {"problem": training.problem, "plans": plans, "value": _shrunk(trees, shrinkage).astype(np.float32)}


def predict(state: State, matrix: Matrix) -> Floats:
    leaves = _leaves(state, design.spread(state["plans"], matrix, np.float32))
    mean = sum(state["value"][own].astype(np.float64) for own in leaves) / len(leaves)
    return np.asarray(mean) if state["problem"] == "regression" else np.clip(mean, 1e-6, 1 - 1e-6)


def _grow(training: Training, plans: design.Plan, columns: np.ndarray, rows: np.ndarray, count: int) -> State:
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    params, signs, is_large = (
        training.params,
        design.directions(plans, training.monotone),
        rows.sum() > _ROWS_FOR_A_TREE,
    )
    width = columns.shape[1]
    usual = min(1.5 / max(width, 1) ** 0.5, 1.0)
    forest = (ExtraTreesRegressor if params["extra_trees"] else RandomForestRegressor)(
        count,
        min_samples_leaf=params["min_data_in_leaf"],
        max_features=params.get("feature_fraction", usual),
        bootstrap=bool(is_large or not params["extra_trees"]),
        max_samples=_ROWS_FOR_A_TREE if is_large else None,
        monotonic_cst=signs if any(signs) else None,
        random_state=training.seed,
    )
    targets = training.targets[rows]
    forest.fit(columns[rows], targets if training.outputs > 1 else targets[:, 0], training.weights[rows])
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = [np.column_stack([t.children_left, t.children_right]) + at for t, at in zip(trees, roots, strict=True)]
    return {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "column": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        "value": np.concatenate([tree.value[:, :, 0] for tree in trees]),
        "rows": np.concatenate([tree.n_node_samples for tree in trees]),
    }


def _shrunk(trees: State, shrinkage: float) -> Floats:
    value, nodes = trees["value"].copy(), trees["roots"]
    while len(nodes := nodes[trees["column"][nodes] >= 0]):
        children, keeps = trees["children"][nodes], 1 / (1 + shrinkage / trees["rows"][nodes, None, None])
        value[children] = value[nodes, None] + (trees["value"][children] - trees["value"][nodes, None]) * keeps
        nodes = children.ravel()
    return np.asarray(value)


def _leaves(trees: State, columns: np.ndarray) -> np.ndarray:
    """Trees × rows. A leaf is a node with no column."""
    count, cells, children = len(columns), columns.ravel(order="F"), trees["children"].ravel()
    leaves = np.repeat(trees["roots"], count).reshape(-1, count)
    for some in np.array_split(leaves, max(leaves.size // 50_000, 1)):
        nodes = some.reshape(-1)
        moving = np.arange(len(nodes))
        while len(moving := moving[trees["column"][nodes[moving]] >= 0]):
            at = nodes[moving]
            right = cells[trees["column"][at].astype(np.int64) * count + moving % count] > trees["threshold"][at]
            nodes[moving] = children[2 * at + right]
    return leaves
