"""The scorecard of the contract's first edition, which stored runs keep: greedy bins, every input, no rounding."""

import numpy as np

from runner.families.bins import bins_of
from runner.families.scorecards.bin_limits import BinLimits
from runner.families.scorecards.binning import split_card
from runner.families.scorecards.evidence import tally_of, trend_of, with_evidence_of_means
from runner.families.scorecards.rules import CardRules
from runner.families.scorecards.slopes import InputTerms, fit_slopes
from runner.families.training import State, Training


def fit(training: Training) -> State:
    """Bin each input, weigh each bin's evidence, and regress the targets on the inputs' evidence."""
    targets = training.standard_targets().values
    mean_target = np.average(targets, axis=0, weights=training.weights)
    limits = BinLimits.of(training, CardRules())
    cards = []
    inputs = []
    for position in range(training.matrix.shape[1] - len(training.flagged)):
        card = split_card(training, position, targets, limits)
        tally = tally_of(card, training, position, targets)
        weighed = with_evidence_of_means(card, tally, trend_of(training, position, None), training.problem, mean_target)
        cards.append(card)
        inputs.append(InputTerms(np.array(weighed["evidence"]), bins_of(card, training.matrix, position)))
    slopes = fit_slopes(training, inputs)
    for card, terms, of_input in zip(cards, inputs, slopes.of_inputs, strict=True):
        card["worth"] = (terms.by_bin @ of_input).tolist()
    # By the size of its worth, an input has a gain exactly if it moves a score.
    gains = [float(np.ptp(card["worth"], axis=0).sum()) for card in cards] + [0.0] * len(training.flagged)
    return {"problem": training.problem, "cards": cards, "intercept": slopes.intercept.tolist(), "gains": gains}
