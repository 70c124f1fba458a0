"""The end of a run: the holdout, the figures of the model card, and the submission. No round reads sealed labels."""
