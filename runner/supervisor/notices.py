"""What a person should be told about a contract and its data before trusting a score. `start` and `check` share it."""

from runner.contract.agent_section import KEY_VARIABLE
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.data.layout import match_column
from runner.errors import counted, listed
from runner.evaluation.evaluator import Evaluator
from runner.records.events import Warned

_SHOWN = {
    "schema": "No value or statistic of any column.",
    "aggregates": "Counts, rounded means and outcome rates of at least 20 rows, and values that 20 rows share.",
    "rows": "Statistics, cells of discovery rows, and whatever a dry run prints or raises.",
}


def scheme(evaluator: Evaluator, contract: Contract) -> str:
    splits, target = evaluator.splits, evaluator.dataset.target
    folds, repeats = splits.repeats[0], len(splits.repeats)
    what = f'"{target.name}"' + (f" = {target.classes[1]}" if target.task == "binary" else "")
    discovery = f" and {len(splits.discovery):,} are for discovery" * (len(splits.discovery) < len(splits.development))
    tested = f"{sum(len(fold.scored) for fold in folds):,}, in {counted(len(folds), f'{contract.cv} fold')}"
    return (
        f"Predicts {what} from {counted(evaluator.dataset.labelled, 'row')}. "
        f"{len(splits.holdout.scored):,} are sealed as the holdout{discovery}. "
        f"Promotion is tested on {tested}{f', {repeats} times over' if repeats > 1 else ''}."
    )


def at_start(evaluator: Evaluator, contract: Contract, origin: str | None = None) -> list[Warned]:
    notes = [*evaluator.dataset.notes, *evaluator.splits.notes, *about_contract(evaluator, contract)]
    tables, evaluation = contract.data.tables, contract.evaluation
    if evaluation.is_own:
        given = "amounts" if evaluation.is_regression else evaluation.predictions
        keys = "`evaluation.task`, `evaluation.predictions` or `evaluation.better`"
        reason = f"Your metric is given {given}, and {evaluation.better} is better. If not, set {keys}."
        notes.append(Warned(rule="evaluation.metric", reason=reason))
    if timeless := [name for name, table in tables.items() if not table.is_events]:
        reason = f"Unverified: {listed(timeless, 20)} taken as known before every decision. No code can check that."
        notes.append(Warned(rule="data.tables", reason=reason))
    if origin:
        reason = (
            f"The features of run {origin} were chosen on its rows. "
            "Scores here are optimistic where the rows are the same."
        )
        notes.append(Warned(rule="evaluation", reason=reason))
    return notes


def about_contract(evaluator: Evaluator, contract: Contract) -> list[Warned]:
    notes = []
    if waiting := [
        name for name in contract.scope.monotone if not match_column(name, evaluator.dataset.layout.types[BASE])
    ]:
        reason = (
            f"No column is named {listed(waiting)}. The direction binds any feature that takes the name; "
            "check the spelling."
        )
        notes.append(Warned(rule="scope.monotone", reason=reason))
    sandbox, agent = evaluator.workers.sandbox, contract.agent
    if "python" in contract.scope.languages and sandbox.fault:
        risk = (
            f"Python runs with all your rights, as `scope.unsafe_python` accepts. There is no sandbox: {sandbox.fault}."
        )
        notes.append(Warned(rule="scope.languages", reason=sandbox.refusal or risk))
    if agent.resolved == "claude" and not agent.listed_prices:
        prices = agent.charged_prices
        reason = (
            f"No price is known for {agent.model}, so it is counted at ${prices.input:g} and ${prices.output:g} for a "
            "million tokens in and out. Set `agent.prices`, such as {input: 0, output: 0} for a local model."
        )
        notes.append(Warned(rule="agent.prices", reason=reason))
    return notes


def what_leaves(contract: Contract) -> list[str]:
    agent = contract.agent
    if agent.resolved != "claude":
        auto = f" With {KEY_VARIABLE} set, `auto` would run Claude." * (agent.kind == "auto")
        return [f"Nothing. The {agent.resolved} agent does not use the network.{auto}"]
    return [
        f"To {agent.model} at {agent.host}, within ${contract.resources.max_cost_usd:g}:",
        "The goal, the data's description, nudges and every proposal, as they are written.",
        "The names and types of the columns above, CV scores, verdicts and importances.",
        _SHOWN[agent.privacy],
        *(["Web search queries that the model writes, on a plateau."] if agent.web_search else []),
        f"Nothing from the holdout's labels. Each request is logged in experiments/{contract.name}/sent.jsonl.",
    ]
