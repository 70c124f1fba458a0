"""Small simulated data sets whose truth is known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

SIGNAL = "SELECT _row, signal FROM extra"
NEVER_ENDS = "SELECT _row, (SELECT sum(hash(i) % 7) FROM range(1000000000000000) t(i)) + x AS slow FROM base"


def flat(project, rows=1500, seed=0):
    """`x` and `kind` matter; `u`, `v`, `w` do not. Table `extra` has a strong `signal`, a `faint` one and `noise`."""
    random = np.random.RandomState(seed)
    x, u, v, w, signal, faint, noise = random.normal(size=(7, rows + 50)).round(4)
    kind = random.choice(["a", "b", "c"], size=rows + 50)
    bad = random.rand(rows + 50) < expit(-1 + x + 0.8 * (kind == "a") + 1.1 * signal + 0.4 * faint)
    table = pl.DataFrame({"id": range(rows + 50), "x": x, "u": u, "v": v, "w": w, "kind": kind, "bad": bad.astype(int)})
    extra = pl.DataFrame({"id": range(rows + 50), "signal": signal, "faint": faint, "noise": noise})
    project.amend(data={"id": "id", "test": "test.csv", "tables": {"extra": {"path": "extra.csv", "key": "id"}}})
    project.write(train=table.head(rows), test=table.tail(50).drop("bad"), extra=extra)
    return table.head(rows)


def days(numbers):
    return [date(2020, 1, 1) + timedelta(int(number)) for number in numbers]


def lender(project, customers=800, seed=0):
    """Every way to cheat pays here. Each customer applies three times.

    The file is sorted by label, `sex` and `w` follow it, a customer's next row counts this default,
    a default brings `collection` events on and after the day, and `loans.outcome` is learned later.
    """
    random = np.random.RandomState(seed)
    rows = 3 * customers
    customer, habit = np.repeat(np.arange(customers), 3), random.normal(size=customers)
    day = np.repeat(random.randint(100, 700, size=customers), 3) + np.tile([0, 120, 240], customers)
    income = random.normal(size=rows).round(3)
    bad = (random.rand(rows) < expit(-1.2 - 0.7 * income + 1.3 * habit[customer])).astype(int)
    earlier = (bad.reshape(-1, 3).cumsum(axis=1) - bad.reshape(-1, 3)).ravel()
    train = pl.DataFrame(
        {
            "customer": customer,
            "applied": days(day),
            "income": income,
            "earlier_defaults": earlier,
            "sex": np.where(random.rand(rows) < 0.2 + 0.6 * bad, "F", "M"),
            "w": 1 + 0.01 * bad,
            "bad": bad,
        }
    )
    train = train.with_columns(day=day).sort("bad", maintain_order=True).with_row_index("id")
    payer, defaults = np.repeat(np.arange(customers), 12), train.filter(pl.col("bad") == 1)
    paid = day[::3][payer] + random.randint(-100, 240, size=len(payer))
    lateness = (habit[payer] + random.normal(size=len(payer))).round(3)
    events = [pl.DataFrame({"customer": payer, "at": days(paid), "kind": "payment", "late": lateness})]
    events += [
        pl.DataFrame(
            {"customer": defaults["customer"], "at": days(defaults["day"] + after), "kind": "collection", "late": 0.0}
        )
        for after in (0, 30)
    ]
    loans = pl.DataFrame(
        {
            "application": train["id"],
            "opened": days(train["day"] - 10),
            "closed": days(train["day"] + 60),
            "outcome": train["bad"],
            "size": random.rand(rows).round(3),
        }
    )
    loans_table = {"path": "loans.csv", "key": "application", "parent_key": "id", "time": "opened"}
    tables = {
        "events": {"path": "events.csv", "key": "customer", "time": "at"},
        "loans": loans_table | {"known_at": {"outcome": "closed"}},
    }
    project.amend(
        data={"id": "id", "time": "applied", "weight": "w", "tables": tables},
        evaluation={"label_delay": "60d"},
        scope={"forbidden_columns": ["sex"]},
    )
    project.write(train=train.drop("day"), events=pl.concat(events), loans=loans)
    return train.drop("day")
