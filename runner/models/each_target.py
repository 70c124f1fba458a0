"""Several targets for a family that learns one at a time."""

from typing import Any

import numpy as np

from runner.families.registry import (
    FAMILIES,
)
from runner.families.training import Floats, Matrix, State, Training


def is_needed(family: str, training: Training) -> bool:
    is_shared = FAMILIES[family].learns_targets_together and training.problem == "binary" and not any(training.monotone)
    return training.labels.ndim > 1 and not is_shared


def fit(module: Any, training: Training) -> State:
    each = [module.fit(own) if np.ptp(own.labels) else {"constant": own.labels[0]} for own in training.each_target()]
    gains = [np.array(own["gains"]) / max(sum(own["gains"]), 1e-300) for own in each if "gains" in own]
    state = {f"{number}/{name}": value for number, own in enumerate(each) for name, value in own.items()}
    return state | {"targets": len(each)} | ({"gains": np.sum(gains, axis=0).tolist()} if gains else {})


def states(state: State) -> list[State]:
    prefixes = (f"{number}/" for number in range(state["targets"]))
    return [{name.removeprefix(own): v for name, v in state.items() if name.startswith(own)} for own in prefixes]


def predict(module: Any, state: State, matrix: Matrix) -> Floats:
    return np.column_stack(
        [
            np.full(len(matrix), own["constant"]) if "constant" in own else module.predict(own, matrix)
            for own in states(state)
        ]
    )
