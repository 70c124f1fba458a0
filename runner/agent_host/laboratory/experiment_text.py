"""An experiment's results in words."""

from runner.agent_host.laboratory.experiments import ONLY_IN_A_ROUND, ExperimentReport, OutputResult, VariantResult
from runner.agent_host.laboratory.trials import Gain
from runner.agent_host.truncation import truncate_lines
from runner.agents.service import ToolAnswer
from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.records.brief import Brief
from runner.records.text import format_gain

_ANSWER_CHARACTERS = 10_000
_ERROR_CHARACTERS = 3000
_MOST_OUTPUTS_NAMED = 16
_VARIANTS_THAT_INVITE_LUCK = 10


def as_answer(report: ExperimentReport, brief: Brief) -> ToolAnswer:
    """Return the variants that were measured, the best first, and then the errors."""
    score = brief.champion.champion.score
    measured = [(result.gain, result) for result in report.results if result.gain]
    parents = dict.fromkeys(result.parent for _, result in measured)
    lines = [
        f"{counted(len(measured), 'variant')} on {counted(report.rows, 'discovery row')}, the best first. "
        f"They took {format_seconds(report.seconds)}. A gain is over round {' or '.join(map(str, parents))}, "
        "and more is better. None is in the model until you propose it, and only a round can promote."
    ]
    if not brief.can_screen:
        lines.append("The data is so small that rounds score these same rows, so each variant raises their bar.")
    elif len(measured) >= _VARIANTS_THAT_INVITE_LUCK:
        lines.append("The best of so many owes some of its gain to luck.")
    for gain, result in sorted(measured, key=lambda pair: -pair[0].gain):
        lines += _variant_lines(result, gain, score)
    names_by_error: dict[str, list[str]] = {}
    for result in report.results:
        if result.error:
            names_by_error.setdefault(result.error, []).append(result.name)
    errors = [f"- {listed(names, 3)}: {error}" for error, names in names_by_error.items()]
    shown = truncate_lines(lines, _ANSWER_CHARACTERS) if measured else []
    return ToolAnswer("\n".join([*shown, *truncate_lines(errors, _ERROR_CHARACTERS)]), ok=bool(measured))


def as_screen(report: ExperimentReport, brief: Brief) -> ToolAnswer:
    """Return the result of one proposal, which a template's variants are listed in place of."""
    score = brief.champion.champion.score
    if len(report.results) != 1:
        return as_answer(report, brief)
    (result,) = report.results
    if result.gain is None:
        return ToolAnswer(str(result.error), ok=result.error == ONLY_IN_A_ROUND)
    parent = "the champion" if result.parent == brief.champion.round else f"round {result.parent}"
    caveat = "This is a rough figure from discovery rows. Only a round can promote."
    lines = [f"Gain over {parent}: {gain_in_words(result.gain, score)}. {caveat}"]
    lines += [f"- {_output_in_words(output, score)}" for output in result.outputs]
    return ToolAnswer("\n".join(truncate_lines(lines, _ANSWER_CHARACTERS)))


def gain_in_words(gain: Gain, score: float) -> str:
    """Return a gain and its standard error, to the digits of a score."""
    return format_gain(gain.gain, gain.stderr, score)


def _variant_lines(result: VariantResult, gain: Gain, score: float) -> list[str]:
    line = f"- {result.name}: {gain_in_words(gain, score)}"
    if len(result.outputs) == 1:
        (only,) = result.outputs
        return [f"{line}; {_output_in_words(only._replace(adds=None), score)}"]
    lines = [line, *(f"  - {_output_in_words(output, score)}" for output in result.outputs[:_MOST_OUTPUTS_NAMED])]
    if others := result.outputs[_MOST_OUTPUTS_NAMED:]:
        lines.append(f"  - {len(others)} more, with {sum(other.share for other in others):.1%} together")
    return lines


def _output_in_words(output: OutputResult, score: float) -> str:
    words = f"{output.name}: {output.share:.1%} of the model's gain"
    if output.adds:
        words += f", adds {gain_in_words(output.adds, score)} to the others"
    if output.repeats:
        words += f", repeats {output.repeats}"
    return words
