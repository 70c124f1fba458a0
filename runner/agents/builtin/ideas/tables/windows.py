"""SQL and names for aggregates over recent events. A window is a number of days, or None for all of the past."""

Window = int | None


def within(days: Window) -> str:
    """Return the clause, with its leading space, that holds an aggregate to a window."""
    return f" FILTER (_age_days <= {days})" if days else ""


def window_suffix(days: Window) -> str:
    """Return what ends the name of a feature over a window, such as `30d`."""
    return f"{days}d" if days else ""


def fading_weight(days: int) -> str:
    """Return SQL for an event's weight, which falls by a factor of e every so many days."""
    return f"exp(-least(_age_days / {days}, 30))"


def weighted_mean(value: str, weight: str) -> str:
    """Return SQL for a weighted mean over the events whose value is not blank."""
    return f"sum({value} * {weight}) / sum({weight}) FILTER ({value} IS NOT NULL)"


def change_from_earlier(value: str, days: int) -> str:
    """Return SQL for the mean inside a window, less the mean before it."""
    return f"avg({value}){within(days)} - avg({value}) FILTER (_age_days > {days})"


def slope(value: str, days: int) -> str:
    """Return SQL for how much a value rises in a day, inside a window."""
    return f"-regr_slope({value}, floor(_age_days)){within(days)}"
