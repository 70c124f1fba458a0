"""Lets `python -m runner` do what the `runner` command does."""

from runner.cli.main import main

main()
