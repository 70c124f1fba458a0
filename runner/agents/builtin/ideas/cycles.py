"""The cycles that are true of times with no origin. Their season and their weekday are not known, but still repeat."""

from runner.contract.time_counts import TimeCount


def cycles_of(count: TimeCount, time: str, has_hours: bool) -> dict[str, str]:
    """Return the SQL for a time's place in each cycle, by the words for it. `time` is SQL too."""
    if count.unit == "month":
        return {"place_in_12_months": f"(month({time}) - 1)"}
    if count.unit == "quarter":
        return {"place_in_4_quarters": f"(quarter({time}) - 1)"}
    if count.unit in ("year", "week"):
        return {}
    # Day 0 is read as a Thursday.
    cycles = {"place_in_7_days": f"((dayofweek({time}) + 3) % 7)"}
    if has_hours:
        cycles["place_in_24_hours"] = f"hour({time})"
    return cycles
