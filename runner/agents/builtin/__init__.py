"""A search that needs no key and no network. It keeps no state: each proposal follows from the brief alone.

The modules of `ideas/` say what could be tried, `stages` puts that in order, `budget` says what there is time for,
and `proposing` turns the first idea that is still untried into a proposal.
"""
