"""What the commands that start no run do: `check`, `verify`, `status`, `predict` and an outside agent's."""
