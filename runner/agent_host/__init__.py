"""All that an agent may see of a run, and the drivers that ask it for proposals.

Agents import nothing that reads data, so whatever they know comes through one of these modules:

- `briefing` makes the brief, the one filtered view of a run that every agent gets. `brief_text` puts it in words.
- `laboratory` runs an agent's own experiments and questions, on discovery rows alone.
- `lookup` and `description` show the older rounds and the texts, for which the brief has no room.
- `toolbox` offers those to any agent.
- `run_service` is all that Claude may call: the toolbox, its queue of proposals and its budget.
- `disclosure` holds the levels of `agent.privacy`, which limit what any of these may say of a column's values.

`drivers` goes the other way: through it the supervisor's loop asks an agent for its next proposal.
"""
