"""What the commands that start no run do: `check`, `verify`, `status`, `predict`, and those of an outside agent."""
