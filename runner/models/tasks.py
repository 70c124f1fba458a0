"""What a model worker does. It is given the labels of the rows it trains on, and no others."""

import time

import pyarrow as pa

from runner.models import boosting
from runner.workers.messages import Message


def fit(task: Message) -> Message:
    began = time.monotonic()
    outcomes, spec = task.tables["outcomes"], task.values
    stops = [outcomes[name].to_numpy() for name in outcomes.column_names if name.startswith("stop")]
    fitted = boosting.fit(
        task.tables["train"], outcomes["label"].to_numpy(), outcomes["weight"].to_numpy(), stops, spec
    )
    predictions = fitted.predict(task.tables["scored"], spec["scored"])
    values = {
        "importances": fitted.importances(),
        "state": fitted.as_json() if spec["keep"] else None,
        "seconds": time.monotonic() - began,
    }
    return Message(values, {"predictions": pa.table({str(i): column for i, column in enumerate(predictions.T)})})
