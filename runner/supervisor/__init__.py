"""The loop, the inbox and the brief."""
