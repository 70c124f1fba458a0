"""Tables that are too large to hold: read a batch at a time, typed from a sample, and kept on disk in parts."""
