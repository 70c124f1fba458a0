# The contract for a run on a SIMULATED lender. No row describes a real person or loan.
#
#     runner check --rules rules/credit.yaml     what runner understands of it
#     runner start --rules rules/credit.yaml     run it, in about three minutes
#
# Only name, data.train, data.target and evaluation.metric are required. `data` and `evaluation` are frozen
# once the run starts. Edit any other section at any time: it takes effect at the next round.
# docs/contract.md lists every key.

name: credit                          # names the journal, the cache and experiments/credit/
goal: Predict, on the day of application, who defaults within a year. The data is simulated.

data:
  dir: ../data/loan-book              # relative to this file
  source: example:loan-book           # fills dir if it is missing; example:loan-book?rows=300000&seed=1 for others
  train: train.csv                    # one row for each decision, with its outcome
  test: test.csv                      # rows to score when the run ends
  sample_submission: sample_submission.csv   # the columns and the row order of those scores
  description: description.md         # shown to agents
  id: application_id                  # hidden from features, since it tells the order of the file
  target: defaulted                   # 0 or 1; other labels need `positive`
  time: applied_at                    # when each decision was made. Nothing later reaches a feature
  as_of: 2025-06-30                   # the date of the extract: rows whose outcome was not yet due are left out
  group: customer_id                  # one customer's rows are not independent evidence
  scheduled: [first_due_date]         # later than the decision but known in advance, so no leak
  missing_values: {income: [-1]}      # codes that mean "not given"
  tables:                             # each says when its rows became known; silence is an error
    bureau:                           # loans at other lenders
      path: bureau.csv
      key: customer_id
      time: opened_at
      lag: 30d                        # the bureau reports a month late; its child table inherits this
      max_age: 1825d                  # older loans are out of sight
      known_at: {final_status: closed_at}    # both are NULL until the loan has closed
    payments: {path: payments.csv, parent: bureau, key: loan_id, time: paid_at}
    regions: {path: regions.csv, key: region, timeless: true}   # taken on trust, and reported as unverified

scope:                                # what a proposal may do
  actions: [add_features, drop_features, clean, set_model, tune, ensemble]
  languages: [sql, python]            # Python runs in a sandbox
  models: [lightgbm, linear, scorecard, additive]   # left out, every installed family
  forbidden_columns: [sex]            # absent from all that agents and models see
  monotone: {bureau_score: decreasing}       # a better score never raises the predicted risk

integrity:
  # train.csv holds one leak on purpose, collection_calls, which the supervisor finds and quarantines.
  # Listing a column or a feature here releases it.
  trusted: []

evaluation:
  metric: auc
  cv: time                            # each fold is a later period than the rows it trains on
  folds: 5
  holdout: 0.2                        # the latest fifth of the rows, sealed until the run ends
  label_delay: 12mo                   # an outcome takes a year, so no fold trains on one that was not yet known
  refit: true                         # the final model trains on every row; false ships the one the holdout measured
  seed: 0

promotion:                            # a challenger must beat the champion, row by row on the same folds
  min_gain: 0.03%                     # of the champion's score; a bare number is absolute
  confidence: 0.95                    # one-sided

simplicity:
  tolerance: 0.02%                    # fewer features or models win if they come this close to the best score
  max_features: 300
  max_models: 12                      # 1 forbids ensembles

logging:
  keep_predictions: true              # false keeps only the champion's out-of-fold predictions

resources:                            # a proposal that overruns these costs one failed round
  workers: null                       # as many as the cores that the process may use
  memory: null                        # 70% of what it may use; or a size such as 8GB
  experiment_timeout: 1m
  cluster: null                       # or a Dask scheduler, such as tcp://10.0.0.5:8786

stopping:                             # whichever comes first. Raise a limit and start again to extend the run
  # max_rounds: 500                   # no limit unless you set one
  max_time: 150s                      # the final model included. For a night, 8h
  # patience: 40                      # rounds without a promotion; a nudge resets it
  on_plateau: stop                    # or `wait` for the inbox until max_time
  target: null                        # a score that is good enough

agent:
  kind: builtin                       # needs no key and no network; `files` takes only what the inbox brings
  # kind: claude                      # needs ANTHROPIC_API_KEY, and spends up to resources.max_cost_usd (20)
  # privacy: aggregates               # no row, and no value that fewer than 20 rows hold, is sent
