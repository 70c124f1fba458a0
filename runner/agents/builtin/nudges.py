"""Finds the tables, columns and kinds of idea that a nudge names. It matches words and understands nothing."""

import re

from runner.families.registry import (
    FAMILIES,
)
from runner.records.brief import Brief
from runner.records.recipe import qualified

KINDS = {
    "aggregates": r"aggregat\w*|histor(y|ies)|related tables?",
    "recency": r"recen(t|tly|cy)|latest|lately|windows?",
    "trends": r"trend\w*|slopes?|growing|worsening",
    "categories": r"categor\w*",
    "spread": r"spread|volatil\w*|varian\w*|variab(ility)|erratic",
    "ratios": r"ratios?|relative to|divid\w*",
    "differences": r"differences?|gaps?",
    "products": r"interactions?|multipl(y|ied)|cross(es)?",
    "dates": r"dates?|season\w*|weekdays?|calendar|day of (the )?week",
    "series": r"series|lags?|forecast\w*",
    "text": r"text|strings?|words|n-?grams?",
    "tensors": r"tensors?|images?",
    "blanks": r"missing|blanks?|nulls?",
    "pruning": r"prun\w*|drop\w*|simpl\w*|fewer",
    "tuning": r"tun(e|es|ed|ing)|hyper-?param\w*|regulari[sz]\w*|optuna",
    "sums": r"sums?|totals?",
    "encodings": r"encod\w*",
    "neighbours": r"neighbou?rs?|k-?nn",
    "sequences": r"sequences?|embeddings?",
    "child_model": r"child (models?|rows)",
    "cleaning": r"clean\w*",
    "models": r"(other|another|different) (models?|famil(y|ies))",
    **{name: family.hints.nudged_by for name, family in FAMILIES.items() if family.hints.nudged_by},
    "blends": r"blend\w*|ensembl\w*|bagging",
    "bundles": r"near miss(es)?|bundles?",
}


def topics_in(text: str, brief: Brief) -> tuple[str, ...]:
    text = " ".join(text.split())

    def says(pattern: str) -> bool:
        return re.search(rf"(?<!\w)({pattern})(?!\w)", text, re.IGNORECASE) is not None

    def names(name: str) -> bool:
        if len(name) < 2:
            return name != "a" and re.search(rf"(?<![\w']){re.escape(name)}(?![\w'])", text) is not None
        words = re.split("[_ ]+", name.removesuffix("s") if len(name) > 3 else name)
        return says("[_ ]+".join(map(re.escape, words)) + ("s?" if len(name) > 3 else ""))

    tables = [table for table in brief.tables if names(table.name)]
    columns = [
        (table, c) for table in (brief.base, *brief.tables) for c in table.columns if not c.is_key and names(c.name)
    ]
    # "amount in payments" means that table's column, and not every `amount`.
    narrowed = {column.name for table, column in columns if table in tables}
    return (
        *(f"table {table.name}" for table in tables),
        *(f"column {qualified(t.name, c.name)}" for t, c in columns if t in tables or c.name not in narrowed),
        *(f"idea {kind}" for kind, pattern in KINDS.items() if says(pattern)),
    )
