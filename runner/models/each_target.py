"""Several targets for a family that learns one at a time.

The targets' states are stored as one, in which `2/trees` is the `trees` of the third target.
"""

import numpy as np

from runner.families.family import Family, Learner
from runner.families.training import Floats, Matrix, State, Training


def is_needed(family: Family, training: Training) -> bool:
    """Return whether there are several targets, and the family cannot learn them in one fit."""
    if training.labels.ndim == 1:
        return False
    can_share_a_fit = family.learns_targets_together and training.problem == "binary" and not any(training.monotone)
    return not can_share_a_fit


def was_used(state: State) -> bool:
    """Return whether this state holds a model for each target."""
    return "targets" in state


def fit(learner: Learner, training: Training) -> State:
    """Fit a model for each target, or a constant for one that never varies, and return their states as one."""
    target_states = []
    for one_target in training.each_target():
        if np.ptp(one_target.labels):
            target_states.append(learner.fit(one_target))
        else:
            target_states.append({"constant": one_target.labels[0]})
    state: State = {}
    for number, target_state in enumerate(target_states):
        for name, value in target_state.items():
            state[f"{number}/{name}"] = value
    state["targets"] = len(target_states)
    gain_shares = [_shares(target_state["gains"]) for target_state in target_states if "gains" in target_state]
    if gain_shares:
        state["gains"] = np.sum(gain_shares, axis=0).tolist()
    return state


def predict(learner: Learner, state: State, matrix: Matrix) -> Floats:
    """Return the predictions of each target's model, as rows × targets."""
    predictions = []
    for number in range(state["targets"]):
        target_state = _state_of_target(state, number)
        if "constant" in target_state:
            predictions.append(np.full(len(matrix), target_state["constant"]))
        else:
            predictions.append(learner.predict(target_state, matrix))
    return np.column_stack(predictions)


def _shares(gains: list[float]) -> Floats:
    return np.asarray(np.array(gains) / max(sum(gains), 1e-300))


def _state_of_target(state: State, number: int) -> State:
    prefix = f"{number}/"
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
