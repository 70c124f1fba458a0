"""One proposal to one verdict. Begin with `pipeline.py`, which shows the order of the steps."""
