"""Ideas that come from reading the journal: prune, tune, and retry near misses together."""

from collections.abc import Iterator

from runner.agents.builtin.ideas import Idea
from runner.errors import counted, listed
from runner.records.brief import Brief

_NEAR_MISS = 0.6
"""In standard errors."""


def _numbered(brief: Brief, stem: str) -> str:
    return f"{stem}_{1 + sum(round_.name.rpartition('_')[0] == stem for round_ in brief.rounds)}"


def model_ideas(brief: Brief) -> Iterator[Idea]:
    params = brief.recipe.model.params

    def idea(name: str, hypothesis: str, **changes: float) -> Idea:
        return Idea(name, hypothesis, ("tuning",), other={"action": "set_model", "params": changes})

    leaves = int(params["num_leaves"])
    hypothesis = "random split points smooth a model that is fitting noise."
    yield idea("random_splits", hypothesis, extra_trees=True, feature_fraction_bynode=1.0)
    hypothesis = "the outcome is mostly a sum of simple effects, which small trees learn with less noise."
    yield idea("small_trees", hypothesis, num_leaves=max(leaves // 3, 3), feature_fraction_bynode=0.4)
    hypothesis = "the outcome turns on fine interactions, which need larger trees."
    yield idea("large_trees", hypothesis, num_leaves=min(leaves * 4, 255), min_data_in_leaf=5, lambda_l2=0.5)
    yield idea("slower_learning", "more and smaller steps generalise better.", learning_rate=0.02)


def tune_idea(brief: Brief) -> Idea:
    hypothesis = "the model's size and regularisation no longer suit its features."
    return Idea(_numbered(brief, "tune"), hypothesis, ("tuning",), other={"action": "tune"})


def prune_idea(brief: Brief) -> Idea | None:
    """The least important inputs, and half as many each time that fails against the same champion."""
    importances = brief.champion.importances
    ranked = sorted(brief.recipe.inputs, key=lambda name: importances.get(name, 0))
    failures = sum(r.proposal.get("action") == "drop_features" for r in brief.rounds[brief.champion.round + 1 :])
    weak = [name for name in ranked if importances.get(name, 0) < 0.5 / len(ranked)] or ranked[:1]
    dropped = weak[: min(len(weak), len(ranked) // 2) >> failures]
    if not dropped:
        return None
    share = sum(importances.get(name, 0) for name in dropped)
    hypothesis = (
        f"the {counted(len(dropped), 'feature')} that the model uses least ({share:.1%} of its gain) only add noise."
    )
    return Idea(
        _numbered(brief, "prune"), hypothesis, ("pruning",), other={"action": "drop_features", "features": dropped}
    )


def bundle_idea(brief: Brief, author: str) -> Idea | None:
    """Gains too small to show one at a time may show together."""
    own = [r for r in brief.rounds if r.author == author and "sql" in r.proposal]
    bundled = [r.proposal["sql"] for r in own if r.name.startswith("near_misses")]
    misses = [
        r
        for r in own
        if r.verdict == "rejected" and r.gain and r.stderr and r.gain > _NEAR_MISS * r.stderr
        if not any(r.proposal["sql"] in sql for sql in bundled)
        if r.round > brief.champion.round or "features USING" not in r.proposal["sql"]
    ]
    room, taken = brief.contract.simplicity.max_features - len(brief.recipe.inputs), set(brief.recipe.computed())
    chosen, names = [], list[str]()
    for miss in sorted(misses, key=lambda r: -(r.gain or 0))[:4]:
        if not {*taken, *names} & set(miss.added) and len(names) + len(miss.added) <= room:
            chosen.append(miss)
            names += miss.added
    if len(chosen) < 2:
        return None
    sql = "SELECT * FROM (SELECT _row FROM base)\n" + "".join(
        f"LEFT JOIN (\n{r.proposal['sql']}) USING (_row)\n" for r in chosen
    )
    hypothesis = f"{listed(r.name for r in chosen)} each helped too little to tell; together they may show."
    other = {"action": "add_features", "sql": sql, "features": names}
    return Idea(_numbered(brief, "near_misses"), hypothesis, ("bundles",), other=other)
