"""`example:loan-book`: a simulated lender. No row describes a real person or loan."""

import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import polars as pl

from runner.data.labels import Floats
from runner.errors import ContractError

DEFAULT_ROWS = 30_000
_FIRST_DAY, _DAYS, _TEST_FROM = date(2019, 1, 1), 6 * 365, date(2024, 7, 1)

_DESCRIPTION = """\
# A simulated loan book

Every row is simulated. None describes a real person or loan.

- `train.csv`, `test.csv`: applications. `defaulted` says whether the borrower defaulted within a year.
  `collection_calls` was counted after the loan was granted, so it leaks the outcome.
- `bureau.csv`: loans at other lenders, from before and after each application. `final_status` is
  only known once the loan is closed.
- `payments.csv`: the monthly payments on those loans, from before and after each application.
- `regions.csv`: facts about each region that do not change.
"""


@dataclass(frozen=True)
class LoanBook:
    applications: pl.DataFrame
    bureau: pl.DataFrame
    payments: pl.DataFrame
    regions: pl.DataFrame
    probabilities: Floats
    """Each application's true chance of default. No honest model ranks better, but for luck."""


def _day(days: Floats) -> pl.Series:
    return (pl.Series(days.astype(np.int32)) + (_FIRST_DAY - date(1970, 1, 1)).days).cast(pl.Date)


def simulate(rows: int = DEFAULT_ROWS, seed: int = 0, columns: int = 0, months: int = 18) -> LoanBook:
    """`columns` more facts about each application, and up to `months` payments on each loan elsewhere."""
    random = np.random.RandomState(seed)
    people = int(rows * 0.8)
    # Habit shows in how a customer pays elsewhere, strain in whether that is getting worse. Neither is recorded.
    habit, strain = random.normal(size=people), random.normal(size=people)
    who = np.concatenate([np.arange(people), random.randint(people, size=rows - people)])
    applied = random.randint(_DAYS, size=rows).astype(float)
    order = np.argsort(applied, kind="stable")
    who, applied = who[order], applied[order]
    era = applied / _DAYS

    unemployment = np.round(random.uniform(3, 11, size=12), 1)
    region, born = random.randint(12, size=people)[who], random.uniform(20, 65, size=people)[who]
    income = np.round(np.exp(random.normal(10.5, 0.45, size=people))[who] * (1 + 0.2 * era), -2)
    amount = np.round(income * np.exp(random.normal(-1.3, 0.6, size=rows)) + 500, -2)
    term = random.choice([12, 24, 36, 48, 60], size=rows)
    online = random.rand(rows) < 0.25 + 0.5 * era
    employment = random.choice(
        ["employed", "self-employed", "temporary", "retired"], size=rows, p=[0.65, 0.15, 0.12, 0.08]
    )

    owner = np.repeat(np.arange(people), 1 + random.poisson(1.2 * np.exp(0.15 * strain)))
    last_applied = np.zeros(people)
    np.maximum.at(last_applied, who, applied)
    opened = last_applied[owner] + random.randint(-800, 100, size=len(owner))
    terms = random.randint(6, months + 1, size=len(owner))
    limit = np.round(np.exp(random.normal(8.3, 0.7, size=len(owner))), -1)
    owed = np.bincount(owner, limit * (opened < last_applied[owner]), people)[who] * (applied == last_applied[who])

    risk = -3.1 + 0.9 * habit[who] + 0.5 * strain[who] + 0.9 * np.log(amount / income / term * 36 / 0.27)
    risk += 1.1 * np.minimum(owed / income, 1) - 0.012 * (born - 40) + 0.06 * (unemployment[region] - 7)
    risk += 0.45 * (employment == "temporary") + 0.5 * online * era + 0.3 * np.exp(-(((era - 0.25) / 0.08) ** 2))
    probabilities = 1 / (1 + np.exp(-risk))
    defaulted = random.rand(rows) < probabilities

    loan = np.repeat(np.arange(len(owner)), terms)
    month = np.arange(len(loan)) - np.repeat(np.cumsum(terms) - terms, terms) + 1
    payer, due = owner[loan], opened[loan] + 30 * month
    # Once a borrower is in default here, their payments elsewhere collapse: the events that a careless join would use.
    collapsed_from = np.full(people, np.inf)
    np.minimum.at(collapsed_from, who[defaulted], applied[defaulted] + 20)
    recency = np.clip(1 + (due - last_applied[payer]) / 365, 0, 1)
    pressure = -1.8 + 1.1 * habit[payer] + 1.2 * strain[payer] * recency + 3.0 * (due > collapsed_from[payer])
    late = random.rand(len(loan)) < 1 / (1 + np.exp(-pressure))
    days_late = late * random.geometric(0.09, size=len(loan))
    instalment = np.round(limit[loan] / terms[loan], 2)
    paid_share = np.where(late & (random.rand(len(loan)) < 0.4), random.uniform(0.2, 0.9, size=len(loan)), 1)
    written_off = np.bincount(loan, late, len(owner)) / terms > 0.5

    applications = pl.DataFrame(
        {
            "application_id": 100_000 + np.arange(rows),
            "customer_id": 1 + who,
            "applied_at": _day(applied),
            "first_due_date": _day(applied + 30),
            "channel": np.where(online, "online", "branch"),
            "region": [f"R{number + 1:02d}" for number in region],
            "sex": random.choice(["F", "M"], size=people)[who],
            "age": (born + 6 * era).astype(int),
            "employment": employment,
            "income": np.where(random.rand(rows) < 0.04, -1, income).astype(int),
            "amount": amount.astype(int),
            "term_months": term,
            "bureau_score": np.round(660 - 25 * habit[who] + random.normal(0, 45, size=rows) + 15 * era).astype(int),
            "collection_calls": np.where(defaulted, 2 + random.poisson(4, size=rows), random.poisson(0.15, size=rows)),
            "defaulted": defaulted.astype(int),
        }
    )
    bureau = {
        "loan_id": 1 + np.arange(len(owner)),
        "customer_id": 1 + owner,
        "opened_at": _day(opened),
        "kind": random.choice(["card", "personal", "car"], size=len(owner), p=[0.5, 0.35, 0.15]),
        "credit_limit": limit.astype(int),
        "closed_at": _day(opened + 30 * terms + 60),
        "final_status": np.where(written_off, "written off", "repaid"),
    }
    payments = {
        "loan_id": 1 + loan,
        "paid_at": _day(due + days_late),
        "amount_due": instalment,
        "amount_paid": np.round(instalment * paid_share, 2),
        "days_late": days_late,
    }
    regions = {"region": [f"R{number + 1:02d}" for number in range(12)], "unemployment": unemployment}
    for number in range(columns):  # One in five says a little about habit, and the rest nothing.
        values = random.normal(size=rows) + 0.15 * habit[who] * (number % 5 == 0)
        applications = applications.with_columns(pl.Series(f"fact_{number + 1}", values.round(3)))
    return LoanBook(applications, pl.DataFrame(bureau), pl.DataFrame(payments), pl.DataFrame(regions), probabilities)


def fill_folder(source: str, folder: Path) -> None:
    options = {key: int(value) for key, value in parse_qsl(source.partition("?")[2])}
    if options.get("rows", DEFAULT_ROWS) < 100:
        raise ContractError(("data", "source"), "the loan book needs at least 100 rows.")
    if not 6 <= options.get("months", 18) <= 120 or options.get("columns", 0) > 1000:
        raise ContractError(("data", "source"), "the loan book takes 6 to 120 `months`, and up to 1000 `columns`.")
    book = simulate(**options)
    is_test = book.applications["applied_at"] >= _TEST_FROM
    test = book.applications.filter(is_test).drop("defaulted")
    files = {
        "train": book.applications.filter(~is_test),
        "test": test,
        "sample_submission": test.select("application_id", defaulted=pl.lit(0.1)),
        "bureau": book.bureau,
        "payments": book.payments,
        "regions": book.regions,
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place, so that a half-written folder is never taken for the data.
    with tempfile.TemporaryDirectory(prefix=".loan-book-", dir=folder.parent) as scratch:
        partial = Path(scratch) / "files"
        partial.mkdir()
        for name, frame in files.items():
            frame.write_csv(partial / f"{name}.csv")
        (partial / "description.md").write_text(_DESCRIPTION, encoding="utf-8")
        partial.replace(folder)
