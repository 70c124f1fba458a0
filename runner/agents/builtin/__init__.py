"""A search that needs no key and no network. It keeps no state: each proposal follows from the brief alone."""
