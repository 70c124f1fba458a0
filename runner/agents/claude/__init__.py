"""Claude as a researcher: five roles that read, plan, write code, review it and draw lessons."""
