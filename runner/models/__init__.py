"""One model of any family: cleaning and encoding its inputs, fitting and storing it, and the tasks of its workers."""
