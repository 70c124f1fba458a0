"""The live page. It reads a run's journal, and changes a run only by dropping files in the inbox."""
