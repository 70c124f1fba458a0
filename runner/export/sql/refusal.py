"""The error for a part of a model that a query cannot hold."""


class Inexpressible(Exception):
    """The message says what has no form in SQL. Each caller that knows whose it is puts that before it."""

    def __init__(self, message: str, output: str | None = None) -> None:
        super().__init__(message)
        self.output = output
        """The column of a query that is at fault, if it is only one."""
