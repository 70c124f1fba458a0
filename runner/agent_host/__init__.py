"""What agents are given: the brief, the tools, the limits of privacy, and the drivers that ask them for proposals."""
