"""What a model worker does. It is given the labels of the rows it trains on, and no others."""

from runner.families import lightgbm_trees
from runner.families.training import Training
from runner.models import sifting
from runner.models.encoding import Encoding
from runner.models.learning import fit_model
from runner.models.task_messages import FitReply, FitTask, SiftReply, SiftTask
from runner.records.clock import awake_time
from runner.workers.messages import Message

# A worker loads LightGBM as it starts, while scikit-learn and pandas are still hidden from it.
lightgbm_trees.load_library()

UNWANTED = ()
"""The libraries that stay hidden afterwards. There are none, since other families may import those two."""


def fit(message: Message) -> Message:
    """Answer a `FitTask` with a `FitReply`."""
    began = awake_time()
    task = FitTask.from_message(message)
    fitted = fit_model(task.spec, task.train_inputs, task.labels, task.weights, task.validation_sets)
    reply = FitReply(
        predictions=fitted.predict(task.scored_inputs, task.scored_rows),
        importances=fitted.importances(),
        state=fitted.as_json() if task.keep else None,
        seconds=awake_time() - began,
    )
    return reply.as_message()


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
