"""Makes a recipe comply with the contract, which may have been amended, and with what has been hidden since."""

from runner.contract import editions
from runner.contract.schema import Contract
from runner.evaluation.directions.columns import as_input_sees
from runner.families import scorecard
from runner.families.registry import FAMILIES, usable_families
from runner.leaks.visibility import Visibility
from runner.records.recipe import Model, Recipe, ScorecardTerms
from runner.referee import scope


def permitted_recipe(recipe: Recipe, visibility: Visibility) -> Recipe:
    """Return the recipe without hidden columns, with the contract's directions and terms, and only models it allows."""
    contract = visibility.contract
    original_members = len(recipe.members)
    recipe = _with_directions(recipe.withholding(visibility.hidden_kinds()), visibility)
    directed = bool(recipe.monotone)
    if recipe.members:
        recipe = _with_allowed_members(recipe, original_members, contract, directed)
    is_python_without_inputs = recipe.model.python and not recipe.inputs
    if is_python_without_inputs or not scope.allows_family(recipe.model.family, contract.scope, directed):
        recipe = recipe.with_model(first_permitted_model(visibility, directed))
    return with_scorecard_terms(recipe, visibility)


def with_scorecard_terms(recipe: Recipe, visibility: Visibility) -> Recipe:
    """Return the recipe with the contract's terms in each of its scorecards, and in no other model."""
    if visibility.contract.edition < editions.SIGNED_SCORECARDS:
        return recipe
    terms = _scorecard_terms(recipe, visibility) if scorecard.FAMILY.name in recipe.families else None

    def with_terms(model: Model, inputs: tuple[str, ...]) -> Model:
        own = terms.on(inputs) if terms and model.family == scorecard.FAMILY.name else None
        return model.model_copy(update={"scorecard": own})

    members = tuple(one.model_copy(update={"model": with_terms(one.model, one.inputs)}) for one in recipe.members)
    model = with_terms(recipe.model, members[0].inputs if members else recipe.inputs)
    return recipe.model_copy(update={"model": model, "members": members})


def first_permitted_model(visibility: Visibility, directed: bool) -> Model:
    """Return a model of the baseline's family, which also takes the place of one that the contract no longer allows.

    `directed` says that some input must keep a direction, so a family that can keep one is preferred.
    """
    contract = visibility.contract
    families = usable_families(contract.scope.models, directed) or usable_families(contract.scope.models, False)
    training_rows = round(visibility.labelled_rows * (1 - contract.evaluation.holdout))
    return Model(family=families[0], params=FAMILIES[families[0]].defaults(training_rows))


def _scorecard_terms(recipe: Recipe, visibility: Visibility) -> ScorecardTerms:
    """Return the contract's terms, with the bins that name an input of the recipe and suit its kind."""
    contract = visibility.contract
    section = contract.scorecard
    bins = {}
    for name, kind in visibility.kinds_in(recipe).items():
        if (stated := section.bins_for(name)) and stated.suits(kind):
            bins[name] = stated
    return ScorecardTerms.model_validate(dict(section) | {"bins": bins, "adverse": contract.audit.adverse})


def _with_directions(recipe: Recipe, visibility: Visibility) -> Recipe:
    contract = visibility.contract
    kinds = visibility.kinds_in(recipe)
    required = scope.directions(contract.scope, tuple(name for name, kind in kinds.items() if kind != "text"))
    if contract.edition >= editions.DIRECTIONS_BIND_SOURCES:
        required = {name: as_input_sees(direction, kinds[name], contract.data) for name, direction in required.items()}
    return recipe.model_copy(update={"monotone": recipe.monotone | required})


def _with_allowed_members(ensemble: Recipe, original_members: int, contract: Contract, directed: bool) -> Recipe:
    """Keep the heaviest members whose families are allowed, as many as the contract lets an ensemble have."""
    most_members = contract.simplicity.max_models if "ensemble" in contract.scope.actions else 1
    allowed = [
        member for member in ensemble.members if scope.allows_family(member.model.family, contract.scope, directed)
    ]
    kept = allowed[:most_members]
    if len(kept) == original_members:
        return ensemble
    # A stack's weights mean nothing once a member has gone, so what is left of it is a blend.
    return ensemble.model_copy(update={"intercept": ()}).with_members(kept)
