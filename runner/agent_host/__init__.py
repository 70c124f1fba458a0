"""All that an agent may see of a run, and the drivers that ask it for proposals.

Agents import nothing that reads data, so whatever they know comes through one of these modules:

- `briefing` makes the brief, the one filtered view of a run that every agent gets. `brief_text` puts it in words.
- `discovery_tools` runs an agent's own experiments (profile, dry run and screen), on discovery rows alone.
- `lookup` shows the older rounds, for which the brief has no room.
- `run_service` is all that Claude may call: the above, its queue of proposals and its budget.
- `disclosure` holds the levels of `agent.privacy`, which limit what any of these may say of a column's values.

`drivers` goes the other way: through it the supervisor's loop asks an agent for its next proposal.
"""
