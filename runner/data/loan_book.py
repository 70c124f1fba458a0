"""`example:loan-book`: a simulated lender. No row describes a real person or loan.

Every step draws from one random stream, so adding, removing or moving a draw changes all the rows after it.
Days are counted from `_FIRST_DAY`.
"""

import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import polars as pl
from numpy.random import RandomState
from numpy.typing import NDArray

from runner.data.labels import Floats, Rows
from runner.errors import ContractError

_Integers = NDArray[np.int64]
_Flags = NDArray[np.bool_]

DEFAULT_ROWS = 30_000
_FEWEST_ROWS = 100
_DEFAULT_MONTHS = 18
_FEWEST_MONTHS = 6
_MOST_MONTHS = 120
_MOST_COLUMNS = 1000

_FIRST_DAY = date(2019, 1, 1)
_FIRST_TEST_DAY = date(2024, 7, 1)
_YEARS = 6
_DAYS = _YEARS * 365
_DAYS_PER_MONTH = 30
_CUSTOMERS_PER_APPLICATION = 0.8
_REGIONS = 12
_EMPLOYMENT_SHARES = {"employed": 0.65, "self-employed": 0.15, "temporary": 0.12, "retired": 0.08}
_LOAN_KIND_SHARES = {"card": 0.5, "personal": 0.35, "car": 0.15}
_UNKNOWN_INCOME = -1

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
    """The simulated tables, and the truth behind them."""

    applications: pl.DataFrame
    bureau: pl.DataFrame
    payments: pl.DataFrame
    regions: pl.DataFrame
    probabilities: Floats
    """Each application's true chance of default. No honest model ranks better, but for luck."""


@dataclass(frozen=True)
class _Customers:
    """Two traits of each customer, which no table records."""

    habit: Floats
    """It shows in how late a customer pays elsewhere."""
    strain: Floats
    """It shows in whether that is getting worse."""

    @property
    def count(self) -> int:
        return len(self.habit)


@dataclass(frozen=True)
class _Applications:
    """The applications, in the order of their days."""

    customer: Rows
    day: Floats
    era: Floats
    """The share of the book's years that had passed."""
    region: Rows
    age_at_start: Floats
    income: Floats
    amount: Floats
    term: _Integers
    is_online: _Flags
    employment: NDArray[np.str_]


@dataclass(frozen=True)
class _BureauLoans:
    """The customers' loans at other lenders."""

    customer: Rows
    last_application: Floats
    """The day on which the loan's customer last applied here."""
    opened: Floats
    months: _Integers
    limit: Floats


@dataclass(frozen=True)
class _Payments:
    """The monthly payments on the loans at other lenders."""

    loan: Rows
    due: Floats
    days_late: _Integers
    instalment: Floats
    paid_share: Floats


def fill_folder(source: str, folder: Path) -> None:
    """Write the loan book that a `source` such as `example:loan-book?rows=5000` asks for."""
    book = simulate(**_read_options(source))
    is_test = book.applications["applied_at"] >= _FIRST_TEST_DAY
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


def _read_options(source: str) -> dict[str, int]:
    options = {key: int(value) for key, value in parse_qsl(source.partition("?")[2])}
    if options.get("rows", DEFAULT_ROWS) < _FEWEST_ROWS:
        raise ContractError(("data", "source"), f"the loan book needs at least {_FEWEST_ROWS} rows.")
    months = options.get("months", _DEFAULT_MONTHS)
    if not _FEWEST_MONTHS <= months <= _MOST_MONTHS or options.get("columns", 0) > _MOST_COLUMNS:
        raise ContractError(
            ("data", "source"),
            f"the loan book takes {_FEWEST_MONTHS} to {_MOST_MONTHS} `months`, and up to {_MOST_COLUMNS} `columns`.",
        )
    return options


def simulate(rows: int = DEFAULT_ROWS, seed: int = 0, columns: int = 0, months: int = _DEFAULT_MONTHS) -> LoanBook:
    """Simulate `rows` applications with `columns` more facts each, and up to `months` payments on a loan elsewhere."""
    random = RandomState(seed)
    customer_count = int(rows * _CUSTOMERS_PER_APPLICATION)
    customers = _Customers(habit=random.normal(size=customer_count), strain=random.normal(size=customer_count))
    applicant, day = _draw_applicants(random, customer_count, rows)
    unemployment = np.round(random.uniform(3, 11, size=_REGIONS), 1)
    applications = _draw_applications(random, customer_count, applicant, day)
    loans = _draw_bureau_loans(random, customers, applications, months)
    probabilities = _default_probabilities(customers, applications, loans, unemployment)
    defaulted = random.rand(rows) < probabilities
    payments = _draw_payments(random, customers, loans, _collapse_days(customers, applications, defaulted))

    applications_table = _applications_table(random, customers, applications, defaulted)
    bureau_table = _bureau_table(random, loans, payments)
    facts = _draw_facts(random, customers.habit[applicant], columns)
    return LoanBook(
        applications=applications_table.with_columns(facts),
        bureau=bureau_table,
        payments=_payments_table(payments),
        regions=pl.DataFrame({"region": _region_names(np.arange(_REGIONS)), "unemployment": unemployment}),
        probabilities=probabilities,
    )


def _draw_applicants(random: RandomState, customer_count: int, rows: int) -> tuple[Rows, Floats]:
    """Return the customer and the day of each application, sorted by day. Every customer applies at least once."""
    returning = random.randint(customer_count, size=rows - customer_count)
    customer = np.concatenate([np.arange(customer_count), returning])
    day = random.randint(_DAYS, size=rows).astype(float)
    order = np.argsort(day, kind="stable")
    return customer[order], day[order]


def _draw_applications(random: RandomState, customer_count: int, customer: Rows, day: Floats) -> _Applications:
    """Draw what each application states. Incomes rise over the years, and ever more people apply online."""
    rows = len(customer)
    era = day / _DAYS
    region = random.randint(_REGIONS, size=customer_count)[customer]
    age_at_start = random.uniform(20, 65, size=customer_count)[customer]
    income_at_start = np.exp(random.normal(10.5, 0.45, size=customer_count))[customer]
    income = np.round(income_at_start * (1 + 0.2 * era), -2)
    amount = np.round(income * np.exp(random.normal(-1.3, 0.6, size=rows)) + 500, -2)
    term = random.choice([12, 24, 36, 48, 60], size=rows)
    is_online = random.rand(rows) < 0.25 + 0.5 * era
    employment = _draw_names(random, _EMPLOYMENT_SHARES, rows)
    return _Applications(customer, day, era, region, age_at_start, income, amount, term, is_online, employment)


def _draw_bureau_loans(
    random: RandomState, customers: _Customers, applications: _Applications, most_months: int
) -> _BureauLoans:
    """Draw at least one loan elsewhere for each customer, and more under strain. A few open after the application."""
    loan_counts = 1 + random.poisson(1.2 * np.exp(0.15 * customers.strain))
    customer = np.repeat(np.arange(customers.count), loan_counts)
    last_application = _last_application_days(customers, applications)[customer]
    opened = last_application + random.randint(-800, 100, size=len(customer))
    months = random.randint(_FEWEST_MONTHS, most_months + 1, size=len(customer))
    limit = np.exp(random.normal(8.3, 0.7, size=len(customer))).round(-1)
    return _BureauLoans(customer, last_application, opened, months, limit)


def _last_application_days(customers: _Customers, applications: _Applications) -> Floats:
    last_days = np.zeros(customers.count)
    np.maximum.at(last_days, applications.customer, applications.day)
    return last_days


def _debts_elsewhere(customers: _Customers, applications: _Applications, loans: _BureauLoans) -> Floats:
    """Return the credit that weighs on each application. It counts only at a customer's last one."""
    open_limits = np.where(loans.opened < loans.last_application, loans.limit, 0.0)
    debts = np.bincount(loans.customer, open_limits, customers.count)
    is_last = applications.day == _last_application_days(customers, applications)[applications.customer]
    return np.where(is_last, debts[applications.customer], 0.0)


def _default_probabilities(
    customers: _Customers, applications: _Applications, loans: _BureauLoans, unemployment: Floats
) -> Floats:
    """Return each application's true chance of default."""
    habit = customers.habit[applications.customer]
    strain = customers.strain[applications.customer]
    burden = np.log(applications.amount / applications.income / applications.term * 36 / 0.27)
    log_odds = -3.1 + 0.9 * habit + 0.5 * strain + 0.9 * burden

    debt_to_income = np.minimum(_debts_elsewhere(customers, applications, loans) / applications.income, 1)
    local_unemployment = unemployment[applications.region]
    log_odds += 1.1 * debt_to_income - 0.012 * (applications.age_at_start - 40) + 0.06 * (local_unemployment - 7)

    temporary_work = np.where(applications.employment == "temporary", 0.45, 0.0)
    online_drift = np.where(applications.is_online, 0.5 * applications.era, 0.0)
    downturn = 0.3 * np.exp(-(((applications.era - 0.25) / 0.08) ** 2))
    log_odds += temporary_work + online_drift + downturn
    return _probability(log_odds)


def _collapse_days(customers: _Customers, applications: _Applications, defaulted: _Flags) -> Floats:
    """Return the day from which each customer's payments elsewhere collapse, which is infinite if they never do.

    That follows a default here, so these are the events that a careless join would use.
    """
    days = np.full(customers.count, np.inf)
    np.minimum.at(days, applications.customer[defaulted], applications.day[defaulted] + 20)
    return days


def _draw_payments(random: RandomState, customers: _Customers, loans: _BureauLoans, collapse_days: Floats) -> _Payments:
    """Draw a payment for each month of each loan. Strain shows more and more in the year before an application."""
    loan = np.repeat(np.arange(len(loans.customer)), loans.months)
    count = len(loan)
    first_payments = np.cumsum(loans.months) - loans.months
    month = np.arange(count) - first_payments[loan] + 1
    due = loans.opened[loan] + _DAYS_PER_MONTH * month

    payer = loans.customer[loan]
    recency = np.clip(1 + (due - loans.last_application[loan]) / 365, 0, 1)
    collapse = np.where(due > collapse_days[payer], 3.0, 0.0)
    log_odds = -1.8 + 1.1 * customers.habit[payer] + 1.2 * customers.strain[payer] * recency + collapse
    is_late = random.rand(count) < _probability(log_odds)
    days_late = np.where(is_late, random.geometric(0.09, size=count), 0)
    is_partial = is_late & (random.rand(count) < 0.4)
    paid_share = np.where(is_partial, random.uniform(0.2, 0.9, size=count), 1)
    instalment = np.round(loans.limit[loan] / loans.months[loan], 2)
    return _Payments(loan, due, days_late, instalment, paid_share)


def _applications_table(
    random: RandomState, customers: _Customers, applications: _Applications, defaulted: _Flags
) -> pl.DataFrame:
    """Return the applications as the lender records them, with the columns that cause no default."""
    rows = len(defaulted)
    sex = random.choice(["F", "M"], size=customers.count)[applications.customer]
    is_income_unknown = random.rand(rows) < 0.04
    habit = customers.habit[applications.customer]
    bureau_score = np.round(660 - 25 * habit + random.normal(0, 45, size=rows) + 15 * applications.era)
    collection_calls = np.where(defaulted, 2 + random.poisson(4, size=rows), random.poisson(0.15, size=rows))
    return pl.DataFrame(
        {
            "application_id": 100_000 + np.arange(rows),
            "customer_id": 1 + applications.customer,
            "applied_at": _as_dates(applications.day),
            "first_due_date": _as_dates(applications.day + _DAYS_PER_MONTH),
            "channel": np.where(applications.is_online, "online", "branch"),
            "region": _region_names(applications.region),
            "sex": sex,
            "age": (applications.age_at_start + _YEARS * applications.era).astype(int),
            "employment": applications.employment,
            "income": np.where(is_income_unknown, _UNKNOWN_INCOME, applications.income).astype(int),
            "amount": applications.amount.astype(int),
            "term_months": applications.term,
            "bureau_score": bureau_score.astype(int),
            "collection_calls": collection_calls,
            "defaulted": defaulted.astype(int),
        }
    )


def _bureau_table(random: RandomState, loans: _BureauLoans, payments: _Payments) -> pl.DataFrame:
    count = len(loans.customer)
    late_share = np.bincount(payments.loan, payments.days_late > 0, count) / loans.months
    return pl.DataFrame(
        {
            "loan_id": 1 + np.arange(count),
            "customer_id": 1 + loans.customer,
            "opened_at": _as_dates(loans.opened),
            "kind": _draw_names(random, _LOAN_KIND_SHARES, count),
            "credit_limit": loans.limit.astype(int),
            "closed_at": _as_dates(loans.opened + _DAYS_PER_MONTH * loans.months + 60),
            "final_status": np.where(late_share > 0.5, "written off", "repaid"),
        }
    )


def _payments_table(payments: _Payments) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "loan_id": 1 + payments.loan,
            "paid_at": _as_dates(payments.due + payments.days_late),
            "amount_due": payments.instalment,
            "amount_paid": np.round(payments.instalment * payments.paid_share, 2),
            "days_late": payments.days_late,
        }
    )


def _draw_facts(random: RandomState, habit: Floats, count: int) -> list[pl.Series]:
    """Draw more columns for the applications. One in five says a little about habit, and the rest say nothing."""
    facts = []
    for number in range(count):
        values = random.normal(size=len(habit))
        if number % 5 == 0:
            values += 0.15 * habit
        facts.append(pl.Series(f"fact_{number + 1}", values.round(3)))
    return facts


def _draw_names(random: RandomState, shares: dict[str, float], count: int) -> NDArray[np.str_]:
    return random.choice(list(shares), size=count, p=list(shares.values()))


def _probability(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def _region_names(regions: Rows) -> list[str]:
    return [f"R{region + 1:02d}" for region in regions]


def _as_dates(days: Floats) -> pl.Series:
    days_since_epoch = pl.Series(days.astype(np.int32)) + (_FIRST_DAY - date(1970, 1, 1)).days
    return days_since_epoch.cast(pl.Date)
