"""The editions of the contract's meaning. A new run takes the latest, and a stored run keeps the one it began under.

A rule whose change would move a stored run's data, folds or verdicts is named here, with the first edition that has it.
Code asks `contract.edition >= editions.WHOLE_COHORTS`, or the same of a `Layout`. A new warning needs no edition.
"""

FIRST = 1
LATEST = 2

DIRECTIONS_BIND_SOURCES = 2
"""A direction binds the model's response to a column, through every feature that is derived from it."""
INPUTS_KNOWN_BY_DEFINITION = 2
"""Whatever a challenger adds, under any name, must pass the promotion test."""
WHOLE_COHORTS = 2
"""Random folds and their holdout keep together a cohort, and other rows that are not independent."""
WIDER_LEAK_SCREEN = 2
"""The screen for leaks knows dates however they are spelled, and columns that settle only some rows or classes."""
TIMES_HAVE_PRECISION = 2
"""A time is known only to its own precision, be that a year, a quarter or an hour."""
STRICTER_READING = 2
"""The reader knows lettered missing values, rows of units and times that are counted from 1970."""
TAMED_LABELS = 2
"""A few labels that dwarf the rest do not carry a model's predictions with them."""
MADE_UP_CLOCK = 2
"""An agent's Python is told a made-up time, so that nothing it returns can depend on the real one."""
NO_NEGATIVE_AMOUNTS = 2
"""No model predicts a negative amount where no label is negative."""
OWN_METRIC_SETS_THE_LOSS = 2
"""Models train for a quantile where the user's own metric is best served by one."""
RUNS_LAST_THE_NIGHT = 2
"""Unless the contract sets them, there is no limit on rounds and none on rounds without a promotion."""
SEARCH_JOINS_CLAUDE = 2
"""Unless the contract says otherwise or limits the rounds, the built-in search works while Claude thinks."""
VARIANTS_RAISE_THE_BAR = 2
"""Where experiments and templates had to use the scored rows, the promotion test allows for their number."""
WORKERS_CUT_TABLES = 2
"""A query that is blind to order takes its events as the join makes them, which may move a sum's last digits."""

LARGE_TABLES_STAY_ON_DISK = 2
"""A large related table is never read whole, so its columns' types come from a sample."""

RESOURCES_OF_THE_MACHINE = 2
"""Unless the contract sets them, the workers and the memory are what the process may use."""

LATER_DISCOVERY_ROWS = 2
"""Under time CV, some of the discovery rows come from every period."""

ONE_MODEL_FOR_DRIFT = 2
"""A score breaks `max_psi` only if one model's scores do, on earlier and on later rows."""

SIGNED_SCORECARDS = 2
"""A scorecard has optimal bins and whole points, leaves out weak inputs, and obeys the `scorecard` section."""
