"""What a model worker does. It is given the labels of the rows it trains on, and no others."""

import time

import numpy as np
import pyarrow as pa

from runner.families import lightgbm_trees
from runner.families.training import Training
from runner.models import fitted as fitting
from runner.models import sifting
from runner.models.encoding import Encoding
from runner.workers.messages import Message, labels_in

lightgbm_trees.load_library()

UNWANTED = ()
"""Once LightGBM has loaded without them, other families may import scikit-learn and pandas."""


def fit(task: Message) -> Message:
    began = time.monotonic()
    outcomes, spec = task.tables["outcomes"], task.values
    stops = [outcomes[name].to_numpy() for name in outcomes.column_names if name.startswith("stop")]
    fitted = fitting.fit(task.tables["train"], labels_in(outcomes), outcomes["weight"].to_numpy(), stops, spec)
    predictions = fitted.predict(task.tables["scored"], spec["scored"])
    values = {
        "importances": fitted.importances(),
        "state": fitted.as_json() if spec["keep"] else None,
        "seconds": time.monotonic() - began,
    }
    return Message(values, {"predictions": pa.table({str(i): column for i, column in enumerate(predictions.T)})})


def sift(task: Message) -> Message:
    inputs, outcomes, spec = task.tables["inputs"], task.tables["outcomes"], task.values
    encoding, weights = Encoding.learn(inputs), outcomes["weight"].to_numpy()
    training = Training(
        matrix=encoding.matrix(inputs, inputs.num_rows),
        categorical=encoding.categorical,
        labels=labels_in(outcomes),
        weights=weights / weights.mean(),
        stops=[],
        absolute=False,
        params={},
        monotone=[],
        **{name: spec[name] for name in ("problem", "outputs", "seed")},
    )
    predictions = np.column_stack([column.to_numpy() for column in task.tables["predictions"].columns])
    return Message({"chosen": sifting.sift(training, spec["known"], predictions, spec["keep"])})
