"""A parent's recipe with a proposal's features."""

from runner.contract.data_section import FEATURES
from runner.errors import RoundEnded, UnknownName, counted, listed
from runner.features.python_sets import describe_python
from runner.features.sql_sets import describe_sql
from runner.fitting.inputs import values_hash
from runner.records.proposal import Proposal
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.supervisor.draft import Setting, known


def with_features(setting: Setting, proposal: Proposal, parent: Recipe, replaced: tuple[str, ...]) -> Recipe:
    bench, limits, draft, kept = setting.bench, setting.limits, setting.draft, parent.without(replaced)
    limits.doing(f"computing {proposal.name}")
    group = _described(setting, proposal, parent)
    draft.fields |= {"definition": group.definition, "added": tuple(f.name for f in group.features)}
    if group.learns:
        values = bench.cross.everywhere(group, bench.store.row_features(parent, limits), limits)
    else:
        values = bench.store.admit(group, parent, bench.secret, limits)

    seen = {found: name for name, found in bench.inputs(kept, limits).hashes.items()}
    copies, fresh = [], []
    for feature in group.features:
        column = bench.fitter.prepared({feature.name: values[feature.name]})[feature.name]
        if (found := values_hash(column)) in seen:
            copies.append(seen[found])
        elif column.gather(bench.splits.development).n_unique() > 1:
            seen[found] = feature.name
            fresh.append(feature)
    if not fresh:
        raise _nothing_new([name for name in copies if name in kept.inputs], kept)
    if idle := len(group.features) - len(fresh):
        draft.remarks.append(f"Passed over {counted(idle, 'constant or repeated column')}.")

    # The new set may build on what it replaces, so those features stay computed though they are no inputs.
    beneath = parent.without(replaced, still_read=group.reads.get(FEATURES, ()))
    taken = {name.lower() for name in (*beneath.inputs, *beneath.computed())}
    if draft.may_rename:
        fresh = [_renamed(f, len(setting.rounds)) if f.name.lower() in taken else f for f in fresh]
    draft.fields["added"] = tuple(feature.name for feature in fresh)
    if clashes := [feature.name for feature in fresh if feature.name.lower() in taken]:
        raise RoundEnded(
            "failed", "proposal", f"The name {listed(clashes)} is taken. Rename it, or list it in `replaces`."
        )
    return beneath.adding(group.model_copy(update={"features": tuple(fresh)}))


def _renamed(feature: Feature, number: int) -> Feature:
    return feature.model_copy(update={"name": f"{feature.name}_r{number}", "renamed_from": feature.name})


def _described(setting: Setting, proposal: Proposal, parent: Recipe) -> FeatureSet:
    try:
        group = _outputs_of(setting, proposal, parent)
    except UnknownName as unknown:
        hidden = setting.visibility.hidden
        named = [c for c in hidden if {c.lower(), c.partition(".")[2].lower()} & unknown.names]
        if not named:
            raise
        setting.draft.fields["held"] = tuple(named[:1]) if hidden[named[0]].releasable else ()
        reason = f'It reads "{named[0]}", which is {hidden[named[0]].why}.'
        raise RoundEnded("refused", hidden[named[0]].rule, reason, unknown.log) from None
    wanted = known(proposal.features, [f.name for f in group.features]) or [f.name for f in group.features]
    features = tuple(feature for feature in group.features if feature.name in wanted)
    about = {"name": proposal.name, "hypothesis": proposal.hypothesis, "round": len(setting.rounds)}
    return group.model_copy(update={**about, "features": features})


def _outputs_of(setting: Setting, proposal: Proposal, parent: Recipe) -> FeatureSet:
    bench, tables = setting.bench, setting.visibility.tables_over(parent)
    if proposal.sql:
        return describe_sql(bench.store.engine, proposal.sql, tables, parent, setting.limits)
    open_rows = bench.splits.discovery, bench.splits.labels, bench.dataset.weights
    features = bench.store.row_features(parent, setting.limits)
    return describe_python(
        bench.store.engine, str(proposal.python), tables, parent, features, open_rows, setting.limits
    )


def _nothing_new(copies: list[str], parent: Recipe) -> RoundEnded:
    if not copies:
        return RoundEnded(
            "rejected", "promotion", "Each of its columns is the same in every row, so it can gain nothing."
        )
    origin = max(parent.computed()[name][0].round if name in parent.features else 0 for name in copies)
    return RoundEnded("duplicate", "promotion", f"It has the same values as {listed(copies, 4)}, from round {origin}.")
