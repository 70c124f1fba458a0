"""The model card, for a validator."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from runner.contract.amending import differences
from runner.errors import counted, listed
from runner.metrics.registry import (
    CREDIT_METRICS,
    RANKING,
)
from runner.records.state import RunState
from runner.records.text import figure
from runner.reports import answer, charts
from runner.reports.blocks import Block, Bullets, Chart, Code, Heading, Paragraph, Table
from runner.reports.evidence import Evidence


def model_card(evidence: Evidence) -> Iterator[Block]:
    yield Paragraph("It gives evidence for a validation, and claims no regulatory compliance.", "note")
    yield from _model(evidence)
    yield from _population(evidence)
    if evidence.audit:
        yield from _performance(evidence)
        yield from _stability(evidence)
        yield from _fairness(evidence)
    else:
        yield Paragraph("Performance, stability and fairness are measured when the run finishes.", "note")
    yield Heading("Limits", 3)
    yield Bullets(list(_limits(evidence)))
    yield from _provenance(evidence)


def _number(value: float | None, is_share: bool = False) -> str:
    return "" if value is None else f"{value:.1%}" if is_share else figure(value)


def _model(evidence: Evidence) -> Iterator[Block]:
    recipe, features = evidence.recipe, evidence.features()
    members = listed((f"{m.model.family} ({m.weight:.2f})" for m in recipe.members), 12) or recipe.model.family
    kind = "A stack of " if recipe.intercept else "A blend of " if recipe.members else "One model: "
    yield Heading("The model and its features", 3)
    yield Paragraph(f"{kind}{members}, on {counted(len(features), 'feature')}. Shares are of a LightGBM's gain.")
    rows = [(f["name"], f["meaning"], listed(f["sources"]), str(f["round"]), f"{f['share']:.1%}") for f in features]
    yield Table(["Feature", "Meaning", "Source columns", "Admitted in round", "Share"], rows, 3)
    for group in recipe.sets:
        yield Code(f"Round {group.round}, {group.name}: {group.hypothesis}", group.sql or group.python)


def _population(evidence: Evidence) -> Iterator[Block]:
    state, look, data = evidence.state, evidence.look, evidence.state.contract.data
    lines = [state.started.scheme]
    if look:
        span = f", decided from {look['span'][0]} to {look['span'][1]}" if look["span"] else ""
        lines.append(f"It covers {state.started.rows['labelled']:,} of the file's {look['file_rows']:,} rows{span}.")
    lines += [f"Only rows where {data.where}."] * bool(data.where)
    left_out = [w for w in state.warnings if w.rule in ("data.as_of", "data.unlabelled", "data.weight")]
    lines += [warning.reason for warning in left_out]
    if not any(warning.rule == "data.as_of" for warning in left_out):
        lines.append(
            f"No label was immature at {data.as_of}."
            if data.as_of
            else "There is no data.as_of, so immature labels were not looked for."
        )
    yield from (Heading("Population", 3), Bullets(lines))


def _scores(evidence: Evidence, first: Sequence[str], rows: Sequence[tuple[Sequence[str], dict[str, Any]]]) -> Table:
    is_credit = evidence.audit["is_credit"]
    columns = {"outcome": "Observed", "mean": "Predicted"} if "mean" in evidence.audit["overall"] else {}
    columns |= {metric.name: metric.title for metric in CREDIT_METRICS} if is_credit else {}
    columns |= {} if evidence.metric in columns.values() else {"metric": evidence.metric}
    columns |= {"approved": "Approved"} if rows and "approved" in rows[0][1] else {}
    shares = ("outcome", "mean", "approved") * is_credit
    cells = [[*names, f"{own['rows']:,.0f}", *(_number(own[k], k in shares) for k in columns)] for names, own in rows]
    return Table([*first, "Rows", *columns.values()], cells, len(first))


def _performance(evidence: Evidence) -> Iterator[Block]:
    audit, rate = evidence.audit, evidence.state.contract.audit.approval_rate
    where = "the holdout, by a model fitted without it" if audit["on_holdout"] else "out-of-fold predictions"
    yield Heading("Performance", 3)
    yield Paragraph(f"Measured on {where}. CV folds were used to choose the champion, and flatter it.")
    periods = [((own["name"], own["span"]), own) for own in audit["periods"]]
    overall = ("Whole holdout" if audit["on_holdout"] else "All folds", ""), audit["overall"]
    yield _scores(
        evidence, ["Part", "Period"], [*periods, *[overall] * (periods[-1][1]["rows"] != audit["overall"]["rows"])]
    )
    yield _scores(evidence, ["Segment", "Value"], [((own["column"], own["name"]), own) for own in audit["segments"]])
    yield Heading("Against simpler scores", 3)
    key, name = (RANKING.name, RANKING.title) if audit["is_credit"] else ("metric", evidence.metric)
    header = ["Rival", "Rows", f"Its {name}", "Champion's", "Gain (95% interval)"]
    header += [f"Its bad rate at {rate:.0%} approval", "Champion's"] * audit["is_credit"]
    rows = []
    for rival in audit["rivals"]:
        both = rival["theirs"], rival["ours"]
        low, gain, high = (figure(v, True, both[1][key]) for v in rival["gain"]) if rival["gain"] else ("", "", "")
        rows.append([rival["name"], f"{both[0]['rows']:,.0f}", *(_number(own[key]) for own in both)])
        rows[-1] += [
            gain and f"{gain} ({low} to {high})",
            *(_number(own["bad_rate"], True) for own in both if "bad_rate" in own),
        ]
    yield Table(header, rows)
    if bands := audit["calibration"]:
        yield from (Heading("Calibration", 3), Chart(charts.calibration(bands)))
        rows = [
            [str(k), f"{n:,}", *(_number(v, audit["is_credit"]) for v in own)] for k, (n, *own) in enumerate(bands, 1)
        ]
        yield Table(["Band of the score", "Rows", "Predicted", "Observed"], rows)


def _stability(evidence: Evidence) -> Iterator[Block]:
    audit, limit = evidence.audit, evidence.state.contract.promotion.max_psi or answer.PSI_LIMIT
    score, *features = audit["stability"]
    parts = [part for part in ("holdout", "test") if part in score]
    yield Heading("Stability", 3)
    if parts:
        yield Paragraph(f"PSI against the rows outside the holdout, over their deciles. Above {limit:g} is flagged.")
        for some in ([score], sorted(features, key=lambda own: -max(own[part] for part in parts))):
            rows = [
                [o["name"], "drift" * (max(o[p] for p in parts) > limit), *(f"{o[p]:.3f}" for p in parts)] for o in some
            ]
            yield Table(["Of", "Flag", *(f"PSI, {part} rows" for part in parts)], rows, 2)
    else:
        yield Paragraph("There are too few holdout or test rows for a PSI: it needs 200.")
    if audit["monotone"]:
        yield Heading("Monotone constraints", 3)
        yield Paragraph("Each input was moved over its range on the shipped model, with the others held.")
        rows = [
            [own["name"], own["direction"], f"{own['steps']:,}", str(own["violations"])] for own in audit["monotone"]
        ]
        yield Table(["Input", "Direction", "Steps tried", "Violations"], rows, 2)


def _fairness(evidence: Evidence) -> Iterator[Block]:
    audit, contract = evidence.audit, evidence.state.contract
    if not contract.scope.forbidden_columns:
        return
    limit, audited = contract.promotion.max_proxy or answer.PROXY_LIMIT, {group["column"] for group in audit["groups"]}
    yield Heading("Forbidden columns", 3)
    yield Paragraph(
        f"{' '.join(_kept_away(evidence.state))} They serve this audit only, "
        f"which covers {listed(sorted(audited), 30) or 'none: no group has 20 rows'}. A proxy is one input that "
        f"tells a group from the rest with an {RANKING.title} above {limit:g}. Several inputs together may do so too."
    )
    rows = [
        [name, other, "proxy" * (strength > limit), f"{strength:.3f}"]
        for name, other, strength in audit["proxies"][:10]
    ]
    yield Table(["Input", "Forbidden column", "Flag", RANKING.title], rows, 3)
    yield _scores(evidence, ["Column", "Group"], [((own["column"], own["name"]), own) for own in audit["groups"]])


def _kept_away(state: RunState) -> Iterator[str]:
    since = dict[str, int]()
    for number, contract in zip([0, *state.amended_at], state.contracts, strict=True):
        since = {name: since.get(name, number) for name in contract.scope.forbidden_columns}
    for number in sorted(set(since.values())):
        names = listed((name for name in since if since[name] == number), 30)
        yield f"No agent or model saw {names}{f' from round {number} on' * bool(number)}."


def _limits(evidence: Evidence) -> Iterator[str]:
    state, contract = evidence.state, evidence.state.contract
    yield from answer.concerns(evidence)
    yield from (w.reason for w in state.warnings if w.rule in ("data.tables", "evaluation", "evaluation.horizon"))
    if trusted := contract.integrity.trusted:
        yield f"A person vouched for {listed(trusted, 30)}, which the leak screen therefore passed."
    if contract.evaluation.refit and contract.evaluation.holdout:
        yield "The shipped model was refitted with the holdout's rows, so it is not the very one that was measured."
    if contract.evaluation.wants_labels:
        yield "Probabilities are shifted so that the chosen threshold lies at one half, which bears on calibration."
    yield f"The champion is the best of {counted(state.rounds_used, 'attempt')}, with no correction for their number."
    yield "Only rows with a known outcome are covered. Nothing is known of applicants who were declined."
    yield "Times, lags and delays are as the contract states them. A moderate leak looks like a strong column."


def _provenance(evidence: Evidence) -> Iterator[Block]:
    state, versions = evidence.state, evidence.audit.get("versions", {"runner": evidence.state.opened.version})
    hashes = state.started.data | {"folds": state.started.folds, "recipe": state.champion.recipe or ""}
    yield Heading("Provenance", 3)
    yield Paragraph(f"Versions: {listed((f'{name} {number}' for name, number in versions.items()), 20)}.")
    yield Table(["Of", "SHA-256"], list(hashes.items()), 2)
    yield Code("The contract at the start", json.dumps(state.started.contract, indent=1, ensure_ascii=False))
    rows = [[str(own["round"]), own["key"], own["old"], own["new"]] for own in amendments(evidence)]
    yield Table(["Amended before round", "Key", "From", "To"], rows, 4) if rows else Paragraph("It was never amended.")


def amendments(evidence: Evidence) -> list[dict[str, Any]]:
    state = evidence.state
    return [
        {"round": number, "key": key, **{end: json.dumps(value, ensure_ascii=False) for end, value in change.items()}}
        for number, old, new in zip(state.amended_at, state.contracts, state.contracts[1:], strict=False)
        for key, change in differences(old, new).items()
    ]
