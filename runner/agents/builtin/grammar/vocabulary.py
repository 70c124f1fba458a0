"""What the grammar builds features from: the columns of `base` and of one-to-one tables, features, and seeds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.agents.builtin.ideas.idea import is_amount, is_date, is_identifier, name_from
from runner.agents.builtin.ideas.pairs import JOIN_WITH_FEATURES
from runner.agents.builtin.parent_round import ParentRound
from runner.records.brief import ColumnProfile, TableProfile
from runner.records.candidates import JOINS, Output
from runner.records.recipe import Feature, Kind, qualified
from runner.records.text import sql_name

SOURCE = f"FROM base{JOINS}"
"""What follows the select list in a query over terms."""

_WEIGHT_OF_ALL_ALIKE = 0.5
"""Terms are drawn by their importance, which sums to 1. So that none is left out, they share this much besides."""
_WEIGHT_OF_A_SEED = 0.05
_MOST_SEEDS = 32
_FEWEST_VALUES_OF_AN_AMOUNT = 3
_MOST_VALUES_OF_A_CATEGORY = 30
_MOST_TEXTS_FOR_A_TREE = 100
_MOST_DISTINCT_SHARE_OF_A_KEY = 0.8
_MOST_DISTINCT_SHARE_OF_A_NUMBER_AS_A_KEY = 0.3
_KEY_WEIGHT_OF_A_CODE = 3.0
_KEY_WEIGHT_OF_AN_AMOUNT = 0.25


@dataclass(frozen=True)
class Term:
    """A value that each row has."""

    name: str
    sql: str
    kind: Kind
    sources: tuple[str, ...]
    """The raw columns behind it."""
    weight: float = 1.0
    """How likely it is to be drawn, beside others."""
    profile: ColumnProfile | None = None
    """The column that it is, if it is one."""
    joins: tuple[str, ...] = ()
    is_stored: bool = False
    """Whether `base` or `features` has it under its name. If not, a statistic needs a query to compute it."""

    @property
    def scale(self) -> float:
        """Its median size, or 0 where that is not known."""
        return self.profile.scale if self.profile else 0.0

    @property
    def is_code(self) -> bool:
        """Whether it names things, of which there are too many for a tree to learn each apart."""
        profile = self.profile
        if profile is None or profile.distinct <= _MOST_VALUES_OF_A_CATEGORY:
            return False
        if profile.kind == "text":
            return profile.distinct > _MOST_TEXTS_FOR_A_TREE
        return profile.is_code or (profile.kind == "integer" and is_identifier(profile))

    def as_output(self) -> Output:
        return Output(self.name, self.sql, self.sources, joins=self.joins)


def built_from(name: str, sql: str, *terms: Term, kind: Kind = "number") -> Term:
    """Return the term that this SQL computes from other terms."""
    sources = tuple(dict.fromkeys(source for term in terms for source in term.sources))
    joins = tuple(dict.fromkeys(join for term in terms for join in term.joins))
    return Term(name, sql, kind, sources, min(term.weight for term in terms), joins=joins)


class FeatureVocabulary:
    """The terms that features may be built from on one round, by what can be done with them. The heaviest are first."""

    def __init__(self, parent: ParentRound) -> None:
        self.parent = parent
        self._importances = parent.importances_of_sources
        terms = [*self._base_columns(), *self._features(), *self._facts(), *self._seeds()]
        floor = _WEIGHT_OF_ALL_ALIKE / max(len(terms), 1)
        weighed = [replace(term, weight=term.weight + floor) for term in terms]
        self.terms = _heaviest_first([term for term in weighed if parent.suspects.isdisjoint(term.sources)])
        self.amounts = [term for term in self.terms if _is_amount(term)]
        self.dates = [term for term in self.terms if term.kind in ("date", "datetime")]
        # A statistic reads other rows, so it can keep no direction.
        undirected = [term for term in self.terms if not parent.derives_from_directed(term.sources)]
        self.measured = [term for term in undirected if _is_amount(term)]
        """The amounts that a statistic may measure."""
        keys = [replace(term, weight=term.weight * self._worth_as_a_key(term)) for term in undirected]
        self.keys = _heaviest_first([key for key in [*keys, *self._starts()] if key.weight])
        """What rows may be grouped by."""

    def _base_columns(self) -> Iterator[Term]:
        for column in self.parent.columns:
            if column.kind != "tensor" and column.distinct > 1 and not column.is_prose:
                sql = f"base.{sql_name(column.name)}"
                weight = self._importances[column.name]
                yield Term(column.name, sql, column.kind, (column.name,), weight, column, is_stored=True)

    def _features(self) -> Iterator[Term]:
        joins = (f"LEFT JOIN {JOIN_WITH_FEATURES} (_row)",)
        for name, feature in self.parent.recipe.row_features().items():
            sql = f"features.{sql_name(name)}"
            weight = self.parent.importance(name)
            yield Term(name, sql, feature.kind, feature.sources, weight, self._as_fact(feature), joins, is_stored=True)

    def _facts(self) -> Iterator[Term]:
        """Yield the columns of one-to-one tables that are no features yet."""
        inputs = self.parent.recipe.row_features()
        for table, column in self._columns_of_one_to_one_tables():
            name = name_from(table.name, column.name)
            if name not in inputs:
                alias = sql_name(f"of_{name}")
                cells = f"SELECT _row, min({sql_name(column.name)}) AS cell FROM {sql_name(table.name)} GROUP BY _row"
                joins = (f"LEFT JOIN ({cells}) AS {alias} USING (_row)",)
                yield Term(name, f"{alias}.cell", column.kind, (qualified(table.name, column.name),), 0, column, joins)

    def _seeds(self) -> Iterator[Term]:
        """Yield the latest expressions that proposals gave as seeds, unless they are inputs already or may leak."""
        parent = self.parent
        rounds = [round_ for round_ in parent.brief.rounds if not (round_.held or round_.suspect)]
        seeds = {seed.name: seed for round_ in rounds for seed in round_.seeds}
        # A seed names its columns without their table, so a feature of such a name would make it ambiguous.
        features = {name.lower() for name in parent.recipe.row_features()}
        usable = {column.name for column in parent.columns if column.name.lower() not in features}
        for seed in list(seeds.values())[-_MOST_SEEDS:]:
            if seed.name.lower() not in parent.taken_names and usable.issuperset(seed.sources):
                yield Term(seed.name, seed.sql, seed.kind, seed.sources, _WEIGHT_OF_A_SEED)

    def _as_fact(self, feature: Feature) -> ColumnProfile | None:
        """Return the column of a one-to-one table that a feature merely looks up, if it does."""
        for table, column in self._columns_of_one_to_one_tables():
            if feature.name == name_from(table.name, column.name):
                return column
        return None

    def _columns_of_one_to_one_tables(self) -> Iterator[tuple[TableProfile, ColumnProfile]]:
        for table in self.parent.tables:
            for column in table.columns if table.most_rows == 1 else ():
                if not column.is_key and column.distinct > 1 and column.kind != "tensor" and not column.is_prose:
                    yield table, column

    def _starts(self) -> Iterator[Term]:
        """Yield the day on which each count of days began. With a code, it tells apart those who share that code."""
        time = self.parent.brief.contract.data.time
        for term in self.measured:
            if time and term.profile and term.profile.counts_days:
                sql = f"floor(epoch(base.{sql_name(time)}::TIMESTAMP) / 86400) - {term.sql}"
                yield built_from(name_from(term.name, "start"), sql, term)

    def _worth_as_a_key(self, term: Term) -> float:
        """Return what a term's weight is multiplied by where it is drawn as a key, which is 0 if it is none."""
        brief = self.parent.brief
        profile = term.profile
        if profile is None:
            return {"text": 1.0, "boolean": 1.0, "integer": _KEY_WEIGHT_OF_AN_AMOUNT}.get(term.kind, 0)
        # Only over time can a group that stays together have rows on both sides of a fold.
        data = brief.contract.data
        is_kept_whole = brief.contract.cv != "time" and term.name in (data.group, data.cohort)
        if is_date(profile) or is_kept_whole or profile.distinct > _MOST_DISTINCT_SHARE_OF_A_KEY * brief.rows:
            return 0
        if term.is_code:
            return _KEY_WEIGHT_OF_A_CODE
        if profile.distinct <= _MOST_VALUES_OF_A_CATEGORY or profile.kind == "text":
            return 1
        recurs = profile.distinct < _MOST_DISTINCT_SHARE_OF_A_NUMBER_AS_A_KEY * brief.rows
        return _KEY_WEIGHT_OF_AN_AMOUNT if recurs else 0


def _is_amount(term: Term) -> bool:
    if term.profile is None:
        return term.kind in ("integer", "number")
    profile = term.profile
    return is_amount(profile) and not profile.is_code and profile.distinct >= _FEWEST_VALUES_OF_AN_AMOUNT


def _heaviest_first(terms: list[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: -term.weight)
