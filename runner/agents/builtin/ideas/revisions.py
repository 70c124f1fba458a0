"""Ideas that change what a round already has: other shapes of tree, cleaning, pruning, and near misses together."""

from collections.abc import Iterator

from runner.agents.builtin.ideas import Ground, Idea
from runner.errors import counted, listed

_NEAR_MISS = 0.0
"""In standard errors."""
_FEATURES_TO_PRUNE = 8


def shapes(ground: Ground) -> Iterator[Idea]:
    if ground.recipe.model.family != "lightgbm" or not ground.recipe.inputs:
        return

    def idea(name: str, hypothesis: str, **changes: float) -> Idea:
        return Idea(ground, name, hypothesis, "model", ("tuning",), other={"action": "set_model", "params": changes})

    leaves = int(ground.recipe.model.params["num_leaves"])
    hypothesis = "exact values matter, and trees that see few columns each learn more from the weaker ones."
    yield idea("fine_bins", hypothesis, max_bin=511, feature_fraction=0.4, feature_fraction_bynode=1.0)
    hypothesis = "the outcome is mostly a sum of simple effects, which small trees learn with less noise."
    yield idea("small_trees", hypothesis, num_leaves=max(leaves // 3, 3), feature_fraction_bynode=0.4)
    hypothesis = "random split points smooth a model that is fitting noise."
    yield idea("random_splits", hypothesis, extra_trees=True, feature_fraction_bynode=1.0)
    hypothesis = "the outcome turns on fine interactions, which need larger trees."
    yield idea("large_trees", hypothesis, num_leaves=min(leaves * 4, 255), min_data_in_leaf=5, lambda_l2=0.5)


def cleaning(ground: Ground) -> Iterator[Idea]:
    if ground.brief.contract.cv == "time" and ground.recipe.inputs:
        weights = {"action": "clean", "tool": "recency_weights", "args": {"ratio": 5}}
        hypothesis = "the outcome's causes drift, so recent rows should count for more."
        yield Idea(ground, "recent_rows", hypothesis, "model", ("cleaning", "recency"), other=weights, cost=1)
    if any(column.missing > 0.95 and column.name in ground.recipe.columns for column in ground.columns):
        other = {"action": "clean", "tool": "drop_sparse", "args": {"threshold": 0.95}}
        hypothesis = "columns that are nearly always blank only add noise."
        yield Idea(ground, "sparse_columns", hypothesis, "cleaning", ("cleaning", "blanks"), other=other)


def prune(ground: Ground) -> Idea | None:
    """The least important inputs, and half as many each time that fails on the same ones."""
    importances = ground.importances
    anchors = {name for step in ground.recipe.model.steps if step.tool == "relative_to" for name in step.columns}
    ranked = sorted((n for n in ground.recipe.inputs if n not in anchors), key=lambda name: importances.get(name, 0))
    failures = sum(parent >= ground.basis for parent in ground.tried("prune"))
    weak = [name for name in ranked if importances.get(name, 0) < 0.4 / len(ranked)] or ranked[:1]
    dropped = weak[: min(len(weak), len(ranked) * 3 // 5) >> failures]
    if not dropped or (failures and len(ranked) > _FEATURES_TO_PRUNE and len(dropped) < len(ranked) / 10):
        return None
    share = sum(importances.get(name, 0) for name in dropped)
    hypothesis = (
        f"the {counted(len(dropped), 'feature')} that the model uses least ({share:.1%} of its gain) only add noise."
    )
    other, cost = {"action": "drop_features", "features": dropped}, ground.cost
    return Idea(ground, ground.numbered("prune"), hypothesis, "simplification", ("pruning",), other=other, cost=cost)


def bundle(ground: Ground) -> Idea | None:
    """Gains that are too small to show one at a time, or that were made on another branch, may show together."""
    brief, branch = ground.brief, {round_.round for round_ in ground.brief.tree.branch(ground.round)}
    own = [r for r in brief.rounds if r.author == "builtin" and "sql" in r.proposal]
    bundled = [r.proposal["sql"] for r in own if r.name.startswith("near_misses")]
    misses = [
        (r.lift.gain, r)
        for r in own
        if r.round not in branch and r.lift and r.lift.gain > _NEAR_MISS * r.lift.stderr and not r.suspect
        if not any(r.proposal["sql"] in sql for sql in bundled)
        if ((r.parent or 0) >= ground.basis and r.parent in branch) or "features USING" not in r.proposal["sql"]
    ]
    room, taken = brief.contract.simplicity.max_features - len(ground.recipe.inputs), set(ground.recipe.computed())
    chosen, names = [], list[str]()
    for _, miss in sorted(misses, key=lambda miss: -miss[0])[:4]:
        if not {*taken, *names} & set(miss.added) and len(names) + len(miss.added) <= room:
            chosen.append(miss)
            names += miss.added
    if len(chosen) < 2:
        return None
    sql = "SELECT * FROM (SELECT _row FROM base)\n" + "".join(
        f"LEFT JOIN (\n{r.proposal['sql']}) USING (_row)\n" for r in chosen
    )
    hypothesis = f"{listed(r.name for r in chosen)} each helped too little to tell; together they may show."
    other = {"sql": sql, "features": names}
    return Idea(
        ground, ground.numbered("near_misses"), hypothesis, chosen[0].family or "ratios", ("bundles",), other=other
    )
