"""The command line. It parses flags and prints, and leaves the work to the packages below it.

Each command imports what it needs when it runs, so that `--help` and `status` answer at once. The slow imports come
after the contract is read or the run is found, so that a mistake in either is reported at once too.
"""
