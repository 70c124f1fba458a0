"""A recipe says everything about a model but its rows. A proposal turns one recipe into another.

Recipes are stored and hashed, so their field names and defaults are fixed.
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from runner.contract.data_section import BASE, FEATURES
from runner.contract.schema import Direction
from runner.contract.scorecard_section import ScorecardSection
from runner.records.statistics import Statistic
from runner.records.storage import digest

Kind = Literal["integer", "number", "boolean", "text", "date", "datetime", "tensor"]
"""What a column or a feature holds."""
Param = bool | int | float
"""The value of one of a model's settings."""

Transform = Literal["log", "sqrt"]

_WEIGHT_TOLERANCE = 1e-9
"""A blend's weights are left as they are if their sum is this close to 1."""


def qualified(table: str, column: str) -> str:
    """Return a column's name as the contract spells it: `income`, `bureau.balance`."""
    return column if table == BASE else f"{table}.{column}"


class Value(BaseModel):
    """A frozen value that is stored as JSON, and refuses unknown fields when it is read back."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Feature(Value):
    """One output of a feature set."""

    name: str
    kind: Kind
    sources: tuple[str, ...]
    """Every raw column that its value may depend on. `table.*` stands for the mere presence of a table's rows."""
    renamed_from: str = ""

    @property
    def output(self) -> str:
        """The name that the feature's code gives it, which may differ from its name in the recipe."""
        return self.renamed_from or self.name


class FeatureSet(Value):
    """One query, piece of Python or list of statistics, and those of its outputs that are still needed."""

    definition: str
    """A hash of the query and of the definitions it builds on."""
    name: str
    hypothesis: str
    round: int
    """The round that proposed the set."""
    sql: str = ""
    python: str = ""
    statistics: tuple[Statistic, ...] = ()
    learns: Literal["rows", "labels"] | None = None
    """What the set is fitted on inside each training fold. A set of row features learns nothing."""
    reads: dict[str, tuple[str, ...]]
    """The columns that the code names, by table."""
    oldest: float | None = None
    """The query looks at no event of more days than this, so none is cut for it."""
    withheld: dict[str, Kind] = Field(default_factory=dict)
    """The columns that the query names but may no longer read. It gets NULL in their place."""
    features: tuple[Feature, ...] = ()

    @property
    def identity(self) -> str:
        """A hash that is the same for two sets whose outputs are the same."""
        return digest([self.definition, sorted(self.withheld)])

    @property
    def code(self) -> str:
        """The set as a person reads it: its query, its Python, or a line for each of its statistics."""
        return self.sql or self.python or "\n".join(f"{one.name}: {one.in_words()}" for one in self.statistics)

    @property
    def reads_earlier_rows(self) -> bool:
        """Whether the set holds statistics of the rows that were decided before each row."""
        return bool(self.statistics) and not self.learns

    def keeping(self, features: tuple[Feature, ...]) -> "FeatureSet":
        """Return the set with only these of its features. A set of statistics then reads only what those need."""
        if not self.statistics:
            return self.model_copy(update={"features": features})
        outputs = {feature.output for feature in features}
        statistics = tuple(statistic for statistic in self.statistics if statistic.name in outputs)
        needed = {name for statistic in statistics for name in statistic.reads}
        reads = {table: tuple(name for name in names if name in needed) for table, names in self.reads.items()}
        return self.model_copy(update={"features": features, "statistics": statistics, "reads": reads})

    def joined(self, other: "FeatureSet") -> "FeatureSet":
        """Return the set with the features that another copy of it has kept, too."""
        reads = {table: tuple(dict.fromkeys(names + other.reads[table])) for table, names in self.reads.items()}
        features = tuple(dict.fromkeys(self.features + other.features))
        statistics = tuple(dict.fromkeys(self.statistics + other.statistics))
        return self.model_copy(update={"features": features, "statistics": statistics, "reads": reads})

    def open_reads(self, table: str) -> list[str]:
        """Return the columns of a table that the code names and may still read."""
        return [name for name in self.reads.get(table, ()) if qualified(table, name) not in self.withheld]

    def withholding(self, columns: dict[str, Kind]) -> "FeatureSet":
        """Return the set with NULL in place of any of these columns that its code names."""
        withheld = dict(self.withheld)
        for table, names in self.reads.items():
            for name in names:
                column = qualified(table, name)
                if column in columns:
                    withheld[column] = columns[column]
        return self.model_copy(update={"withheld": withheld})


class ComputedFeature(NamedTuple):
    """A feature, and the set that computes it."""

    feature_set: FeatureSet
    feature: Feature


class Step(Value):
    """A cleaning tool, applied to the model's inputs inside each training fold."""

    tool: str
    columns: tuple[str, ...]
    args: dict[str, float | str] = Field(default_factory=dict)


class ScorecardTerms(ScorecardSection):
    """All that the contract says of a scorecard. Its `bins` are those of the model's inputs, as those are spelled."""

    adverse: Literal["higher", "lower"] = "higher"

    def on(self, inputs: Collection[str]) -> "ScorecardTerms | None":
        """Return the terms for a model of these inputs, or None if they are all at their defaults."""
        terms = self.model_copy(update={"bins": {name: bins for name, bins in self.bins.items() if name in inputs}})
        return terms if terms.model_dump(exclude_defaults=True) else None


class Model(Value):
    """How one model is fitted: its family and settings, or its Python source, and the cleaning that comes first."""

    family: str = "lightgbm"
    params: dict[str, Param] = Field(default_factory=dict)
    python: str = ""
    steps: tuple[Step, ...] = ()
    bag: int = 0
    """The model's number in a bag. Above 0, it has a seed and a random part of the training rows of its own."""
    codes: tuple[str, ...] = ()
    """The inputs that are taken as categories, be they numbers or text, with all their values."""
    train_for: str = ""
    """The metric whose loss it minimises, if not the contract's."""
    transform: Transform | None = None
    """What is done to amounts before they are learned, and undone in its predictions."""
    scorecard: ScorecardTerms | None = Field(default=None, exclude_if=lambda terms: terms is None)
    """The contract's terms for a scorecard, unless they are the defaults. Unset, it is in no key of a stored study."""

    def changed(self, **params: Param) -> "Model":
        """Return the model with these settings changed, and its others as they are."""
        return self.model_copy(update={"params": self.params | params})

    def on(self, inputs: Iterable[str]) -> "Model":
        """Return the model with its cleaning steps narrowed to these inputs. A step that is left with none goes."""
        available = set(inputs)
        steps = []
        for step in self.steps:
            columns = tuple(name for name in step.columns if name in available)
            if columns:
                steps.append(step.model_copy(update={"columns": columns}))
        codes = tuple(name for name in self.codes if name in available)
        scorecard = self.scorecard and self.scorecard.on(available)
        return self.model_copy(update={"steps": tuple(steps), "codes": codes, "scorecard": scorecard})


class Member(Value):
    """One model of an ensemble, with the inputs that it uses and its weight."""

    model: Model
    inputs: tuple[str, ...]
    weight: float

    def without(self, names: Collection[str]) -> "Member":
        """Return the member without these inputs."""
        inputs = tuple(name for name in self.inputs if name not in names)
        return Member(model=self.model.on(inputs), inputs=inputs, weight=self.weight)


class Recipe(Value):
    """The inputs of a model or an ensemble, the code that computes them, and how the models are fitted."""

    columns: tuple[str, ...] = ()
    """The inputs that are taken from `base` as they are."""
    features: tuple[str, ...] = ()
    """The inputs that `sets` compute."""
    sets: tuple[FeatureSet, ...] = ()
    """The feature sets, each after those that it builds on."""
    model: Model = Model()
    """The only model or, in an ensemble, the first member's."""
    members: tuple[Member, ...] = ()
    """An ensemble's members, the heaviest first. A recipe of one model has none."""
    intercept: tuple[float, ...] = ()
    """A stack has an intercept, and sums its members' margins. A blend has none, and averages their predictions."""
    monotone: dict[str, Direction] = Field(default_factory=dict)
    optimism: float = 0.0
    """How much an ensemble's score in the CV gains from its having been chosen on the scored rows. It is taken off."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of all that the models are given: the columns, then the features."""
        return self.columns + self.features

    @property
    def hash(self) -> str:
        """The hash by which the journal knows the recipe."""
        # Defaults are left out, so that a field added later does not change the hash of a stored recipe.
        return digest(self.model_dump(mode="json", exclude_defaults=True))

    @property
    def models(self) -> tuple[Model, ...]:
        """The model of each member, or else the only model."""
        return tuple(member.model for member in self.members) or (self.model,)

    @property
    def families(self) -> tuple[str, ...]:
        """The family of each model."""
        return tuple(model.family for model in self.models)

    def computed(self) -> dict[str, ComputedFeature]:
        """Return every computed feature by name, including those that only serve other features."""
        return {
            feature.name: ComputedFeature(feature_set, feature)
            for feature_set in self.sets
            for feature in feature_set.features
        }

    def definitions(self) -> dict[str, str]:
        """Return for each input a key that says where its values come from, whatever the input is called."""
        of_features = {}
        for feature_set in self.sets:
            identity = feature_set.identity
            for feature in feature_set.features:
                of_features[feature.name] = identity + feature.output
        return {name: f":{name}" for name in self.columns} | {name: of_features[name] for name in self.features}

    def inputs_beyond(self, other: "Recipe") -> tuple[str, ...]:
        """Return the inputs that the other recipe lacks. One that only takes the name of an input there is new."""
        known = set(other.definitions().values())
        return tuple(name for name, definition in self.definitions().items() if definition not in known)

    def row_features(self) -> dict[str, Feature]:
        """Return the computed inputs that learn nothing, which the table `features` offers to build on."""
        computed = self.computed()
        return {name: computed[name].feature for name in self.features if not computed[name].feature_set.learns}

    def fitted_sets(self) -> list[FeatureSet]:
        """Return the sets that are fitted inside each training fold."""
        return [feature_set for feature_set in self.sets if feature_set.learns]

    def fitted_on_labels(self) -> set[str]:
        """Return the names of the features whose sets learn from the labels."""
        sets = [feature_set for feature_set in self.sets if feature_set.learns == "labels"]
        return {feature.name for feature_set in sets for feature in feature_set.features}

    def sources(self) -> dict[str, tuple[str, ...]]:
        """Return the raw columns behind each input."""
        computed = self.computed()
        of_columns = {name: (name,) for name in self.columns}
        of_features = {name: computed[name].feature.sources for name in self.features}
        return of_columns | of_features

    def parts(self) -> list["Recipe"]:
        """Return a recipe of one model for each member, with its inputs in that member's order, or else this recipe."""
        if not self.members:
            return [self]
        parts = []
        for member in self.members:
            part = self.with_model(member.model).without(set(self.inputs) - set(member.inputs))
            columns = tuple(name for name in member.inputs if name in part.columns)
            features = tuple(name for name in member.inputs if name in part.features)
            parts.append(part.model_copy(update={"columns": columns, "features": features}))
        return parts

    def with_model(self, model: Model) -> "Recipe":
        """Return the recipe with this one model on all the inputs, and no ensemble."""
        return self.model_copy(update={"model": model.on(self.inputs), "members": (), "intercept": (), "optimism": 0.0})

    def with_members(self, members: Iterable[Member]) -> "Recipe":
        """Return the ensemble of those of these members that have inputs, without the inputs that none of them uses.

        A blend's weights are scaled to sum to 1. With fewer than two such members, the recipe has one model.
        """
        kept = sorted((member for member in members if member.inputs), key=lambda member: -member.weight)
        if not kept:
            return self.with_model(self.model)
        total_weight = sum(member.weight for member in kept)
        if not self.intercept and abs(total_weight - 1) > _WEIGHT_TOLERANCE:
            kept = [member.model_copy(update={"weight": member.weight / total_weight}) for member in kept]
        heaviest = kept[0].model
        unused_inputs = set(self.inputs).difference(*(member.inputs for member in kept))
        recipe = self.with_model(heaviest).without(unused_inputs)
        if len(kept) == 1:
            return recipe
        ensemble = {"model": heaviest, "members": tuple(kept), "intercept": self.intercept, "optimism": self.optimism}
        return recipe.model_copy(update=ensemble)

    def replacing(self, old: Model, new: Model) -> "Recipe":
        """Return the recipe with a new model in place of its only one, or in every member that has the old one."""
        if not self.members:
            return self.model_copy(update={"model": new})
        members = []
        for member in self.members:
            if member.model == old:
                members.append(member.model_copy(update={"model": new.on(member.inputs)}))
            else:
                members.append(member)
        return self.model_copy(update={"model": members[0].model, "members": tuple(members)})

    def adding(self, feature_set: FeatureSet) -> "Recipe":
        """Return the recipe with this set's features as further inputs of every model."""
        names = tuple(feature.name for feature in feature_set.features)
        members = tuple(member.model_copy(update={"inputs": member.inputs + names}) for member in self.members)
        return self.model_copy(
            update={"sets": (*self.sets, feature_set), "features": self.features + names, "members": members}
        )

    def without(self, names: Iterable[str], still_read: Iterable[str] | None = None) -> "Recipe":
        """Return the recipe without these inputs, and without the sets and outputs that nothing needs any more.

        `still_read` says that a new set is about to be added, and names the features that it builds on. Those are
        still computed, even if they are no longer inputs.
        """
        dropped = set(names)
        features = tuple(name for name in self.features if name not in dropped)
        members = tuple(member.without(dropped) for member in self.members)
        recipe = Recipe(
            columns=tuple(name for name in self.columns if name not in dropped),
            features=features,
            sets=self._sets_needed_for([*features, *(still_read or ())]),
            model=self.model.on(name for name in self.inputs if name not in dropped),
            members=members,
            intercept=self.intercept,
            optimism=self.optimism,
            monotone={name: direction for name, direction in self.monotone.items() if name not in dropped},
        )
        # A member that is left with no input goes, unless new ones are about to take the old ones' place.
        if still_read is None and not all(member.inputs for member in members):
            return recipe.with_members(members)
        return recipe

    def _sets_needed_for(self, features: Iterable[str]) -> tuple[FeatureSet, ...]:
        """Return the sets, narrowed to the outputs that are these features or that these features build on."""
        needed = set(features)
        sets: list[FeatureSet] = []
        for feature_set in reversed(self.sets):
            kept = tuple(feature for feature in feature_set.features if feature.name in needed)
            if kept:
                sets.insert(0, feature_set.keeping(kept))
                needed.update(sets[0].open_reads(FEATURES))
        return tuple(sets)

    def withholding(self, columns: dict[str, Kind]) -> "Recipe":
        """Return the recipe with no way to read these columns. Their features go, and others of the same set stay."""
        withheld = dict(columns)
        dropped = [name for name in self.columns if name in columns]
        for name, (_, feature) in self.computed().items():
            if not columns.keys().isdisjoint(feature.sources):
                withheld[qualified(FEATURES, name)] = feature.kind
                dropped.append(name)
        sets = tuple(feature_set.withholding(withheld) for feature_set in self.sets)
        return self.model_copy(update={"sets": sets}).without(dropped)
