"""What a model worker does. It is given the labels of the rows it trains on, and no others."""

import time

import numpy as np

from runner.families import lightgbm_trees
from runner.families.registry import FAMILIES
from runner.families.training import Training
from runner.models import sifting
from runner.models.encoding import Encoding
from runner.models.learning import fit_model
from runner.models.task_messages import FitReply, FitTask, SiftReply, SiftTask
from runner.records.clock import awake_time
from runner.workers.messages import Message

# A worker loads LightGBM as it starts, while scikit-learn and pandas are still hidden from it.
lightgbm_trees.load_library()

_ROWS_TO_TRY_A_GPU = 200
_LONGEST_FAULT = 200

UNWANTED = ()
"""The libraries that stay hidden afterwards. There are none, since other families may import those two."""


def fit(message: Message) -> Message:
    """Answer a `FitTask` with a `FitReply`."""
    began = awake_time()
    processor_began = time.process_time()
    task = FitTask.from_message(message)
    train_inputs = task.shared.completing(task.train_inputs, slice(len(task.labels)))
    fitted = fit_model(task.spec, train_inputs, task.labels, task.weights, task.validation_sets)
    del train_inputs
    scored_inputs = task.shared.completing(task.scored_inputs, slice(len(task.labels), None))
    reply = FitReply(
        predictions=fitted.predict(scored_inputs, task.scored_rows),
        importances=fitted.importances(),
        state=fitted.as_json() if task.keep else None,
        # With several threads, this is what it would have taken with one.
        seconds=max(awake_time() - began, time.process_time() - processor_began),
    )
    return reply.as_message()


def try_gpu(message: Message) -> Message:
    """Fit a `family` on a few made-up rows with a GPU, and reply with the `fault`, which is empty if that worked."""
    family = FAMILIES[message.values["family"]]
    matrix = np.random.RandomState(0).rand(_ROWS_TO_TRY_A_GPU, 2).astype(np.float32)
    training = Training(
        matrix=matrix,
        categorical=[],
        labels=matrix[:, 0].round().astype(float),
        weights=np.ones(len(matrix)),
        validation_sets=[],
        problem="binary",
        outputs=1,
        absolute=False,
        params=family.defaults(len(matrix)) | {"num_iterations": 2},
        monotone=[0, 0],
        seed=0,
        device="gpu",
    )
    try:
        family.learner().fit(training)
    except Exception as error:
        return Message({"fault": " ".join(str(error).split())[:_LONGEST_FAULT] or type(error).__name__})
    return Message({"fault": ""})


def sift(message: Message) -> Message:
    """Answer a `SiftTask` with a `SiftReply`."""
    task = SiftTask.from_message(message)
    encoding = Encoding.learn(task.inputs)
    matrix = encoding.matrix(task.inputs, task.inputs.num_rows)
    training = Training(
        # Flags of special values would be taken for candidates. What they tell is in the predictions already.
        matrix=matrix[:, : task.inputs.num_columns],
        categorical=encoding.categorical,
        labels=task.labels,
        weights=task.weights / task.weights.mean(),
        validation_sets=[],
        problem=task.problem,
        outputs=task.outputs,
        absolute=False,
        params={},
        monotone=[],
        seed=task.seed,
    )
    return SiftReply(sifting.sift(training, task.model_inputs, task.predictions, task.periods, task.keep)).as_message()
