"""The area under the ROC curve: the chance that a positive row is ranked above a negative one."""

from functools import partial

from runner.metrics.classes import area_under_roc, each_against_the_rest
from runner.metrics.metric import BuiltinMetric

METRIC = BuiltinMetric(
    name="auc",
    title="AUC",
    better="higher",
    task="classes",
    predictions="probabilities",
    score_target=partial(each_against_the_rest, area_under_roc),
    stray_label_share=0.05,
    mentioned_as=r"auc|auroc|roc[-_ ]auc|area under (the )?(roc|receiver|curve)",
)
