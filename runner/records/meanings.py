"""Puts a feature's name into words, for reasons and for the model card.

A file of SAS, Stata or SPSS may label its columns. Beyond that, a name is all that a feature says of itself, so this
reads it as the built-in agent writes it: `income_per_debt`, or `payments_amount_mean_90d`.
"""

import re
from collections.abc import Mapping

from pydantic import Field

from runner.contract.codes import identity_of
from runner.contract.data_section import BASE
from runner.contract.schema import Contract
from runner.records.recipe import FeatureSet, Recipe, Value, qualified

_WORDS_FOR_STATISTIC = {
    "mean": "average",
    "min": "lowest",
    "max": "highest",
    "sum": "total",
    "std": "variation in",
    "last": "latest",
    "slope": "trend in",
    "change": "recent change in",
    "kinds": "number of different",
    "faded": "recent average",
    "lately": "recent average",
    "median": "median",
    "share": "share of",
    "blank": "share of blank",
}
_WORDS_FOR_OPERATION = {"per": "divided by", "times": "multiplied by", "minus": "less", "plus": "plus"}
_OPERATION_IN_NAME = f"_({'|'.join(_WORDS_FOR_OPERATION)})_"


class ColumnMeaning(Value):
    """What a file's labels say of one of its columns."""

    words: str = ""
    values: dict[str, str] = Field(default_factory=dict)
    """The words for each value that has any, by the value as text."""

    def of_value(self, value: object) -> str | None:
        """Return the words for a value or a code, however it is spelled, or None if it has none."""
        wanted = identity_of(str(value))
        return next((words for code, words in self.values.items() if identity_of(code) == wanted), None)


def meaning(name: str, recipe: Recipe, contract: Contract, labelled: Mapping[str, ColumnMeaning] | None = None) -> str:
    """Return an input in words: those of `audit.meanings`, or of its file's labels, or those that its name suggests.

    `labelled` has the columns that their files label, by the names that the contract would use for them.
    """
    labelled = labelled or {}
    stated = {key.lower(): words for key, words in contract.audit.meanings.items()}
    if words := stated.get(name.lower()):
        return words
    computed = recipe.computed()
    if name not in computed:
        return _column_in_words(BASE, name, labelled)
    feature_set, feature = computed[name]
    for statistic in feature_set.statistics:
        if statistic.name == feature.output:
            return statistic.in_words({read: meaning(read, recipe, contract, labelled) for read in statistic.reads})
    sources = {source: labelled[source] for source in feature.sources if source in labelled}
    return _as_operation(name, feature_set, recipe, contract, labelled) or _as_statistic(name, contract, sources)


def _column_in_words(table: str, name: str, labelled: Mapping[str, ColumnMeaning]) -> str:
    """Return a column's label, or else its name with spaces. A feature's name may spell the column in another case."""
    wanted = qualified(table, name).lower()
    label = next((column.words for known, column in labelled.items() if known.lower() == wanted), "")
    return label or name.replace("_", " ")


def _as_operation(
    name: str, feature_set: FeatureSet, recipe: Recipe, contract: Contract, labelled: Mapping[str, ColumnMeaning]
) -> str | None:
    """Return a name such as `income_per_debt` in words, if its code really reads the columns on both sides."""
    columns_read = {column for columns in feature_set.reads.values() for column in columns}
    for match in re.finditer(_OPERATION_IN_NAME, name):
        left = name[: match.start()]
        right = name[match.end() :]
        if left in columns_read and right in columns_read:
            operation = _WORDS_FOR_OPERATION[match[1]]
            first, second = (meaning(side, recipe, contract, labelled) for side in (left, right))
            return f"{first}, {operation} {second}"
    return None


def _as_statistic(name: str, contract: Contract, labelled: Mapping[str, ColumnMeaning]) -> str:
    """Return a name of the form `table_column_statistic_90d` in words. Any of its parts may be absent."""
    tables = [table for table in contract.data.tables if name.startswith(f"{table}_")]
    table = max(tables, key=len, default="")
    if table:
        name = name.removeprefix(f"{table}_")
    words = name.split("_")

    window = ""
    if len(words) > 1 and (days := re.fullmatch(r"(\d+)d", words[-1])):
        words = words[:-1]
        window = f" over the last {days[1]} days"
    if table and words == ["count"]:
        return f"number of {table} records{window}"
    if table and words in (["days", "since", "first"], ["days", "since", "last"]):
        return f"days since the {words[-1]} record in {table}{window}"
    if len(words) > 1 and words[-1] in _WORDS_FOR_STATISTIC:
        words = [_WORDS_FOR_STATISTIC[words[-1]], _column_in_words(table or BASE, "_".join(words[:-1]), labelled)]
    if table:
        words += ["in", table]
    return " ".join(words) + window
