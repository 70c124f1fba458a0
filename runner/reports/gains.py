"""A gain and its uncertainty as text, to the digits that the score itself deserves."""

from runner.records.text import figure


def format_gain(gain: float, stderr: float, score: float | None) -> str:
    """Return a gain with its standard error, as in "+0.0029 ± 0.0008"."""
    return f"{figure(gain, signed=True, like=score)} ± {figure(stderr, like=score)}"


def format_interval(low: float, high: float, score: float | None) -> str:
    """Return the interval of a gain, as in "-0.0010 to +0.0068"."""
    return f"{figure(low, signed=True, like=score)} to {figure(high, signed=True, like=score)}"
