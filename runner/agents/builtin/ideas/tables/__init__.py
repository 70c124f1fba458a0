"""Ideas about related tables. `aggregates` are proposed as they are, and `pools` go through a screen first."""
