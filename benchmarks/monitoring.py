"""How often `runner monitor` flags a month with no drift, and whether it names three faults. The data is SIMULATED.

python benchmarks/monitoring.py [--months 100] [--faulty-months 10] [--lenders small-scorecard wide]

Every month is drawn from the distribution of the training rows, and has its outcomes. Any flag on it is a false alarm.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import yaml
from public_tasks import print_heading, print_row
from scipy.special import expit

import runner

TRAINING_MONTHS = 24
WHEN_ALL_IS_DUE = date(2100, 1, 1)
FEATURES = """
SELECT _row, month(applied) AS month_applied, avg(days_late) AS lateness, count(days_late) AS payments_made
FROM base LEFT JOIN payments USING (_row) GROUP BY ALL
"""

_FIRST_MONTH = np.datetime64("2020-01")
_IDS_OF_A_MONTH = 1_000_000
_PAYMENTS_OF_A_CUSTOMER = 5
_SHARE_WITH_PAYMENTS = 0.85


class Extract(NamedTuple):
    applications: pl.DataFrame
    payments: pl.DataFrame


@dataclass(frozen=True)
class Lender:
    """A lender whose applicants never change. `debt`, `income`, `home` and, with a table, `days_late` matter."""

    family: str
    training_rows: int
    rows_of_a_month: int
    other_inputs: int = 2
    base_log_odds: float = -2.2
    rows_of_a_customer: int = 1
    has_table: bool = False

    def month(self, number: int, rows: int | None = None, shift: float = 0) -> Extract:
        """Draw a month's applications, with `debt` moved by so many standard deviations."""
        random = np.random.RandomState(number)
        rows = rows or self.rows_of_a_month
        customer = np.arange(rows) // self.rows_of_a_customer
        customers = customer[-1] + 1
        wealth, habit, hidden, indebtedness = random.normal(size=(4, customers))
        debt = 0.8 * indebtedness[customer] + 0.6 * random.normal(size=rows) + shift
        home = random.choice(["rent", "own", "family", "other"], customers, p=[0.5, 0.4, 0.09, 0.01])[customer]
        first_day = (_FIRST_MONTH + number).astype("datetime64[D]")
        log_odds = self.base_log_odds + debt + 0.5 * (home == "rent") + (0.4 * hidden - 0.5 * wealth)[customer]
        if self.has_table:
            log_odds += 0.9 * habit[customer]
        income = np.exp(10.5 + 0.5 * wealth).round()
        income[random.rand(customers) < 0.05] = np.nan
        applications = pl.DataFrame(
            {
                "id": number * _IDS_OF_A_MONTH + np.arange(rows),
                "customer": number * _IDS_OF_A_MONTH + customer,
                "applied": first_day + random.randint(28, size=rows),
                "debt": debt.round(3),
                "income": pl.Series(income[customer], nan_to_null=True),
                "home": home,
                **{
                    f"other_{place}": _other_input(place, customers, random)[customer]
                    for place in range(self.other_inputs)
                },
                "bad": (random.rand(rows) < expit(log_odds)).astype(int),
            }
        )
        payers = np.flatnonzero(random.rand(customers) < _SHARE_WITH_PAYMENTS)
        payer = np.repeat(payers, 1 + random.poisson(_PAYMENTS_OF_A_CUSTOMER - 1, len(payers)))
        payments = pl.DataFrame(
            {
                "customer": number * _IDS_OF_A_MONTH + payer,
                "paid": first_day - random.randint(1, 365, len(payer)),
                "days_late": np.exp(1.5 + 0.7 * habit[payer] + 0.4 * random.normal(size=len(payer))).round(1),
            }
        )
        return Extract(applications, payments)

    def later_month(self, number: int, rows: int | None = None, shift: float = 0) -> Extract:
        """Draw a month after training. The first is number 0."""
        return self.month(TRAINING_MONTHS + number, rows, shift)

    def start(self, workspace: Path, **sections: dict) -> runner.Run:
        """Write two years of applications, and fit the family on them. `sections` are added to the contract."""
        months = [self.month(number, self.training_rows // TRAINING_MONTHS) for number in range(TRAINING_MONTHS)]
        (workspace / "data").mkdir(parents=True)
        pl.concat(month.applications for month in months).write_csv(workspace / "data/train.csv")
        data = {
            "dir": "data",
            "train": "train.csv",
            "id": "id",
            "target": "bad",
            "time": "applied",
            "group": "customer",
        }
        if self.has_table:
            pl.concat(month.payments for month in months).write_csv(workspace / "data/payments.csv")
            data["tables"] = {"payments": {"path": "payments.csv", "key": "customer", "time": "paid"}}
            (workspace / "experiments/inbox").mkdir(parents=True)
            (workspace / "experiments/inbox/payments.sql").write_text(FEATURES)
        contract = {
            "name": "lender",
            "data": data,
            "evaluation": {"metric": "auc", "folds": 3, "label_delay": "3mo"},
            "scope": {"models": [self.family]},
            "resources": {"workers": 1},
        }
        contract |= {name: contract.get(name, {}) | keys for name, keys in sections.items()}
        (workspace / "lender.yaml").write_text(yaml.safe_dump(contract))
        rounds = int(self.has_table)
        return runner.start(
            workspace / "lender.yaml", workspace=workspace, agent="files", max_rounds=rounds, max_time="5m"
        )

    def monitor(self, run: runner.Run, month: Extract) -> dict:
        tables = {"payments": month.payments} if self.has_table else None
        return run.monitor(month.applications, tables, as_of=WHEN_ALL_IS_DUE)


LENDERS = {
    "small-scorecard": Lender("scorecard", 2400, 200),
    "small-booster": Lender("lightgbm", 1200, 200),
    "large-months": Lender("lightgbm", 2400, 10_000),
    "wide": Lender("lightgbm", 4800, 200, other_inputs=60),
    "rare-outcomes": Lender("scorecard", 12_000, 2000, base_log_odds=-5.5),
    "repeat-customers": Lender("lightgbm", 4800, 200, other_inputs=12, rows_of_a_customer=5),
    "related-table": Lender("lightgbm", 4800, 500, has_table=True),
}


def _other_input(place: int, customers: int, random: np.random.RandomState) -> np.ndarray:
    """Return one of four kinds of column that tell nothing: amounts, rare flags, counts, and many categories."""
    draws = (
        lambda: random.lognormal(size=customers).round(2),
        lambda: (random.rand(customers) < 0.02).astype(int),
        lambda: random.poisson(1.5, customers),
        lambda: np.char.add("kind ", random.geometric(0.05, customers).astype(str)),
    )
    return draws[place % len(draws)]()


def in_cents(month: Extract) -> Extract:
    return month._replace(applications=month.applications.with_columns(pl.col("income") * 100))


def with_lost_keys(month: Extract) -> Extract:
    """Return the month with a third of the customers under keys that no application has."""
    customer = pl.col("customer")
    return month._replace(
        payments=month.payments.with_columns(pl.when(customer % 3 == 0).then(-customer).otherwise(customer))
    )


def measure(lender: Lender, run: runner.Run, months: int, faulty_months: int) -> list[str]:
    """Return the months with a false alarm, those in which each fault was named, and what the false alarms named."""
    flags = [lender.monitor(run, lender.later_month(number))["flags"] for number in range(months)]
    faults = {
        "income": lambda number: in_cents(lender.later_month(number)),
        "debt": lambda number: lender.later_month(number, shift=0.5),
    }
    if lender.has_table:
        faults["payments"] = lambda number: with_lost_keys(lender.later_month(number))
    found = [
        sum(name in lender.monitor(run, draw(months + number))["drifted"] for number in range(faulty_months))
        for name, draw in faults.items()
    ]
    named = Counter(flag["name"] for of_month in flags for flag in of_month)
    return [
        f"{sum(map(bool, flags))} of {months}",
        *(f"{count} of {faulty_months}" for count in found),
        *([] if lender.has_table else ["no table"]),
        ", ".join(f"{name} ({count})" for name, count in named.items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--months", type=int, default=100)
    parser.add_argument("--faulty-months", type=int, default=10)
    parser.add_argument("--lenders", nargs="+", default=list(LENDERS), choices=list(LENDERS))
    options = parser.parse_args()
    print_heading(
        *("Simulated lender", "Family", "Training rows", "Rows a month", "Inputs", "Bad rate"),
        *("False alarms", "Income in cents", "Debt up half a deviation", "A third of the keys lost", "Falsely named"),
    )
    for name in options.lenders:
        lender = LENDERS[name]
        with tempfile.TemporaryDirectory() as scratch:
            run = lender.start(Path(scratch))
            bad_rate = lender.month(0, 100_000).applications["bad"].mean()
            sizes = (f"{lender.training_rows:,}", f"{lender.rows_of_a_month:,}", len(run.features()), f"{bad_rate:.1%}")
            print_row(name, lender.family, *sizes, *measure(lender, run, options.months, options.faulty_months))


if __name__ == "__main__":
    main()
