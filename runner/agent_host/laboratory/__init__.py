"""The work that an agent may have done on the data without a round.

Its evaluators hold discovery rows and no other row, so no answer can tell of a scored row's label. `discovery_tools`
takes the requests, and `request` is what each is given. What an answer says of a column's values is limited by
`disclosure`.
"""
