"""What a person should be told about a contract and its data before trusting a score. `start` and `check` share it."""

from runner.contract.data_section import BASE
from runner.contract.prices import LIST_DATE
from runner.contract.providers import KEY_VARIABLE
from runner.contract.schema import NO_LIMIT, Contract
from runner.data.code_warnings import about_codes
from runner.data.layout import match_column
from runner.errors import counted, listed
from runner.evaluation.directions.columns import raw_columns_named
from runner.evaluation.evaluator import Evaluator
from runner.leaks.dependence import find_dependence
from runner.records.events import Warned

_SENT_OF_COLUMNS = {
    "schema": "No value or statistic of any column.",
    "aggregates": "Counts, rounded means and outcome rates of at least 20 rows, and values that 20 rows share.",
    "rows": "Statistics, cells of discovery rows, and whatever a dry run prints or raises.",
}


def scheme(evaluator: Evaluator, contract: Contract) -> str:
    """Say what is predicted, and how the rows are divided among the holdout, discovery and the folds."""
    splits = evaluator.splits
    target = evaluator.dataset.target
    predicted = f'"{target.name}"'
    if target.task == "binary":
        predicted += f" = {target.classes[1]}"
    set_apart = f"{len(splits.holdout.scored):,} are sealed as the holdout"
    if len(splits.discovery) < len(splits.development):
        set_apart += f" and {len(splits.discovery):,} are for discovery"
    folds = splits.repeats[0]
    tested = f"{sum(len(fold.scored) for fold in folds):,}, in {counted(len(folds), f'{contract.cv} fold')}"
    if len(splits.repeats) > 1:
        tested += f", {len(splits.repeats)} times over"
    rows = counted(evaluator.dataset.labelled, "row")
    if splits.copied_rows:
        rows += f", of which {splits.copied_rows:,} are copies that stay together"
    return f"Predicts {predicted} from {rows}. {set_apart}. Promotion is tested on {tested}."


def at_start(evaluator: Evaluator, contract: Contract, origin: str | None = None) -> list[Warned]:
    """Return the warnings that a new run begins with. `origin` names the run that it begins from, if there is one."""
    warnings = [*evaluator.dataset.notes, *evaluator.splits.notes]
    warnings += about_codes(evaluator.dataset, evaluator.splits)
    warnings += find_dependence(evaluator.dataset, evaluator.splits, contract)
    warnings += about_contract(evaluator, contract)
    evaluation = contract.evaluation
    if evaluation.has_own_metric:
        keys = "`evaluation.task`, `evaluation.predictions` or `evaluation.better`"
        reason = f"Your metric is given {evaluation.traits.predictions}, and {evaluation.better} is better."
        warnings.append(Warned(rule="evaluation.metric", reason=f"{reason} If not, set {keys}."))
    if timeless := [name for name, table in contract.data.tables.items() if not table.is_events]:
        reason = f"Unverified: {listed(timeless, 20)} taken as known before every decision. No code can check that."
        warnings.append(Warned(rule="data.tables", reason=reason))
    if origin:
        reason = (
            f"The features of run {origin} were chosen on its rows. "
            "Scores here are optimistic where the rows are the same."
        )
        warnings.append(Warned(rule="evaluation", reason=reason))
    return warnings


def about_contract(evaluator: Evaluator, contract: Contract) -> list[Warned]:
    """Return the warnings about the sections of a contract that an amendment may change."""
    warnings = []
    layout = evaluator.dataset.layout
    if unmatched := [name for name in contract.scope.monotone if not raw_columns_named(name, layout)]:
        reason = (
            f"No column is named {listed(unmatched)}. The direction binds any feature that takes the name; "
            "check the spelling."
        )
        warnings.append(Warned(rule="scope.monotone", reason=reason))
    if unmatched := [name for name in contract.scorecard.bins if not match_column(name, layout.types[BASE])]:
        reason = f"No column is named {listed(unmatched)}. The bins are for any feature that takes the name."
        warnings.append(Warned(rule="scorecard.bins", reason=f"{reason} Check the spelling."))
    sandbox = evaluator.workers.sandbox
    if "python" in contract.scope.languages and sandbox.fault:
        risk = "Python runs with all your rights, as `scope.unsafe_python` accepts."
        reason = sandbox.refusal or f"{risk} There is no sandbox: {sandbox.fault}."
        warnings.append(Warned(rule="scope.languages", reason=reason))
    if contract.searches_meanwhile and contract.stopping.max_rounds < NO_LIMIT:
        reason = "The built-in search's rounds count toward `max_rounds`, and may use it up before the agent proposes."
        warnings.append(Warned(rule="stopping.max_rounds", reason=f"{reason} Limit the run by `max_time` alone."))
    agent = contract.agent
    if agent.resolved_kind == "claude" and not agent.has_known_prices:
        prices = agent.charged_prices()
        reason = (
            f"No price is known for {agent.model}, so it is counted at ${prices.input:g} and ${prices.output:g} for a "
            "million tokens in and out. Set `agent.prices`, such as {input: 0, output: 0} for a local model."
        )
        warnings.append(Warned(rule="agent.prices", reason=reason))
    return warnings


def what_leaves(contract: Contract) -> list[str]:
    """Say what would leave the machine under this contract, a line at a time."""
    agent = contract.agent
    if agent.resolved_kind != "claude":
        nothing = f"Nothing. The {agent.resolved_kind} agent does not use the network."
        if agent.kind == "auto":
            return [f"{nothing} With {KEY_VARIABLE} set, `auto` would run Claude."]
        return [nothing]
    # The SDK takes seconds to load.
    from runner.agents.claude.connection import destination

    place, fault = destination(agent)
    lines = [
        f"To {agent.model} at {place}, within ${contract.resources.max_cost_usd:g}:",
        "The goal, the data's description and dictionary, nudges and every proposal, as they are written.",
        "The names and types of the columns above, CV scores, verdicts and importances.",
        _SENT_OF_COLUMNS[agent.privacy],
    ]
    if agent.web_search:
        lines.append("Web search queries that the model writes, on a plateau.")
    log = f"experiments/{contract.name}/sent.jsonl"
    lines.append(f"Nothing from the holdout's labels. Each request is logged in {log}.")
    if agent.has_known_prices and not agent.prices:
        prices = agent.charged_prices()
        lines.append(
            f"A million tokens count as ${prices.input:g} in and ${prices.output:g} out, by the list of {LIST_DATE}."
        )
    if fault:
        lines.append(f"A run cannot start here yet: {fault.lack}. {fault.remedy}.")
    return lines
