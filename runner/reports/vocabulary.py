"""Whether a run's reports speak a lender's language. Two classes alone do not make one of them "bad"."""

import re
from collections.abc import Iterable

from runner.contract.lending import Audit, Calibration, Strategy
from runner.contract.schema import Contract
from runner.contract.scorecard_section import ScorecardSection

_WORD_OF_LENDING = re.compile(
    r"\b(credit|loan|lend|borrow|default|delinq|dlq|dpd|past due|arrears|mortgage|repay|charged? ?off|debt|bureau)"
)
_START_OF_A_WORD = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_FEWEST_WORDS_IN_COLUMNS = 3
"""A bank's data on marketing or churn has one or two."""
_KEYS_OF_ANY_AUDIT = {"lending", "segments", "meanings"}


def is_about_lending(contract: Contract, columns: Iterable[str]) -> bool:
    """Return `audit.lending` or, without it, whether the contract or the names of the columns are a lender's."""
    if contract.audit.lending is not None:
        return contract.audit.lending
    target = _as_words(*contract.data.targets)
    return (
        _has_a_lenders_keys(contract)
        or "bad" in target.split()
        or _WORD_OF_LENDING.search(_as_words(contract.name, contract.goal, target)) is not None
        or len(set(_WORD_OF_LENDING.findall(_as_words(*columns)))) >= _FEWEST_WORDS_IN_COLUMNS
    )


def _has_a_lenders_keys(contract: Contract) -> bool:
    return (
        contract.audit.model_dump(exclude=_KEYS_OF_ANY_AUDIT) != Audit().model_dump(exclude=_KEYS_OF_ANY_AUDIT)
        or contract.scorecard != ScorecardSection()
        or contract.strategy != Strategy()
        or contract.calibration.grades != Calibration().grades
        or contract.calibration.long_run_rate is not None
        or contract.scope.models == ("scorecard",)
    )


def _as_words(*texts: str) -> str:
    return _START_OF_A_WORD.sub(" ", " ".join(texts)).lower()
