"""Reading the user's files, cutting related tables in time, and splitting the rows.

`dataset.load_dataset` shows the whole order. The main steps are:

- `sources` finds the files, and `files` reads any format into a table of cells.
- `columns` decides what the cells mean, and `layout` stores that for later files.
- `population` chooses the labelled rows, and `frames` gives every table its keys.
- `point_in_time` cuts a related table to what each row could know when it was decided.
- `splits` sets aside the holdout and fixes the folds.
"""
