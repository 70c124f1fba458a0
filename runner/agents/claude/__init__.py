"""Claude as a researcher, in five roles that read, plan, write code, review it and draw lessons.

`researcher` runs the roles. Each role holds a `conversation`, whose calls `client` pays for and `transport` sends.
"""
