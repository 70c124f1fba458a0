"""LightGBM's trees as CASE expressions, from the text in which it stores a model."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.export.sql.dialects import SqlDialect
from runner.export.sql.refusal import Inexpressible

_IS_CATEGORICAL = 1
_BLANK_GOES_LEFT = 2
_MISSING_TYPE_SHIFT = 2
"""With the two above, the bits of a split's `decision_type`."""
_NO_MISSING_TYPE = 0
_NAN_IS_MISSING = 2
_BITS_IN_A_WORD = 32
_LINKS = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "quantile"), "regression"),
    **dict.fromkeys(("poisson", "tweedie"), "exponential"),
    "binary": "binary",
    "multiclass": "multiclass",
}


class BoosterTerms(NamedTuple):
    """A booster as sums."""

    link: str
    """A problem, as `predictions_of` takes it, or `exponential`."""
    terms: list[list[str]]
    """For each output, the value of each of its trees."""


def booster_terms(dialect: SqlDialect, model_text: str, matrix: Sequence[str]) -> BoosterTerms:
    """Return the trees of a stored booster over these columns of its matrix."""
    head, *trees = (_fields(part) for part in model_text.partition("end of trees")[0].split("\nTree="))
    objective, *settings = head["objective"]
    if objective not in _LINKS or any(not setting.startswith(("sigmoid:1", "num_class:")) for setting in settings):
        raise Inexpressible(f'its LightGBM has the objective "{" ".join(head["objective"])}"')
    outputs = int(head["num_tree_per_iteration"][0])
    values = [_Tree(dialect, tree, matrix).sql() for tree in trees]
    return BoosterTerms(_LINKS[objective], [values[output::outputs] for output in range(outputs)])


def _fields(part: str) -> dict[str, list[str]]:
    return {name: values.split() for name, _, values in (line.partition("=") for line in part.splitlines())}


class _Tree:
    """One tree. A node's number is that of a split or, if it is negative, the complement of a leaf's."""

    def __init__(self, dialect: SqlDialect, fields: dict[str, list[str]], matrix: Sequence[str]) -> None:
        self._dialect = dialect
        self._fields = fields
        self._matrix = matrix
        sides = (map(int, fields.get(side, ())) for side in ("left_child", "right_child"))
        self._children = list(zip(*sides, strict=True))
        self._splits_under = [1] * len(self._children)
        for node in reversed(range(len(self._children))):  # A split comes after the one that it is under.
            self._splits_under[node] += sum(map(self._size, self._children[node]))

    def sql(self, node: int | None = None) -> str:
        """Return the value of a node, by default the root.

        The larger side of each split goes on in the same CASE, so that even the deepest tree nests only a few.
        """
        if node is None:
            node = 0 if self._children else ~0
        branches = []
        while node >= 0:
            left, right = self._children[node]
            goes_left, goes_right = self._conditions(node)
            if self._size(left) <= self._size(right):
                branches.append(f"WHEN {goes_left} THEN {self.sql(left)}")
                node = right
            else:
                branches.append(f"WHEN {goes_right} THEN {self.sql(right)}")
                node = left
        leaf = self._dialect.number(float(self._fields["leaf_value"][~node]))
        return f"CASE {' '.join(branches)} ELSE {leaf} END" if branches else leaf

    def _size(self, node: int) -> int:
        return self._splits_under[node] if node >= 0 else 0

    def _conditions(self, node: int) -> tuple[str, str]:
        """Return the conditions under which a row goes left, and right. A blank is NULL."""
        column = self._matrix[int(self._fields["split_feature"][node])]
        threshold = float(self._fields["threshold"][node])
        decision = int(self._fields["decision_type"][node])
        if decision & _IS_CATEGORICAL:
            is_listed = f"{column} IN ({', '.join(map(str, self._categories(int(threshold))))})"
            return is_listed, f"({is_listed}) IS NOT TRUE"
        missing_type = decision >> _MISSING_TYPE_SHIFT
        if missing_type not in (_NO_MISSING_TYPE, _NAN_IS_MISSING):
            raise Inexpressible("its LightGBM takes zero for a blank")
        # A column that had no blank in training takes one for zero.
        blank_goes_left = decision & _BLANK_GOES_LEFT if missing_type == _NAN_IS_MISSING else threshold >= 0
        limit = self._dialect.number(threshold)
        below, above = f"{column} <= {limit}", f"{column} > {limit}"
        return (f"({above}) IS NOT TRUE", above) if blank_goes_left else (below, f"({below}) IS NOT TRUE")

    def _categories(self, number: int) -> list[int]:
        start, end = map(int, self._fields["cat_boundaries"][number : number + 2])
        words = map(int, self._fields["cat_threshold"][start:end])
        bits = sum(word << (_BITS_IN_A_WORD * place) for place, word in enumerate(words))
        return [category for category in range(bits.bit_length()) if bits >> category & 1]
