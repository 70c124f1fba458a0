"""Whether a run's reports speak a lender's language. Two classes alone do not make one of them "bad"."""

import re

from runner.contract.lending import Audit, Calibration, Strategy
from runner.contract.schema import Contract
from runner.contract.scorecard_section import ScorecardSection

_WORD_OF_LENDING = re.compile(
    r"\b(credit|loans?|lend\w*|borrow\w*|default\w*|delinq\w*|arrears|mortgages?|repay\w*|charge[d ]*off)\b"
)
_KEYS_OF_ANY_AUDIT = {"lending", "segments", "meanings"}


def is_about_lending(contract: Contract) -> bool:
    """Return `audit.lending` or, without it, whether the contract uses a lender's keys or a lender's words."""
    if contract.audit.lending is not None:
        return contract.audit.lending
    of_a_lender = contract.audit.model_dump(exclude=_KEYS_OF_ANY_AUDIT) != Audit().model_dump(
        exclude=_KEYS_OF_ANY_AUDIT
    )
    sections = (contract.scorecard, contract.strategy, contract.calibration.grades)
    if of_a_lender or sections != (ScorecardSection(), Strategy(), Calibration().grades):
        return True
    if contract.calibration.long_run_rate or contract.scope.models == ("scorecard",):
        return True
    target = _as_words(*contract.data.targets)
    return "bad" in target.split() or bool(_WORD_OF_LENDING.search(_as_words(contract.name, contract.goal, target)))


def _as_words(*texts: str) -> str:
    return re.sub(r"[\W_]", " ", " ".join(texts).lower())
