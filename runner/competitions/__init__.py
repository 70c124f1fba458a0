"""Competition folders: drafting a contract for one, grading a submission, and comparing many runs.

- `runner init` is `drafting`. `data_folder` tells which file is which, `typed_table` reads one, each `guess_` module
  guesses a part of the contract, and `contract_draft` writes the guesses as YAML.
- `runner grade` is `grading`. `submission_checker` checks and scores a submission, `grader_scripts` runs a folder's
  own grader, and `medals` places the score on a leaderboard.
- `runner summary` is `summary`.
"""
