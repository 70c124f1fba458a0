"""Proposals that stand for many features, of which the supervisor sends the best set to the gate.

`choices` fills placeholders, `expansion` lists the candidates and writes the code of any set of them, `seeds` grows
candidates from expressions, and `narrowing` screens them on discovery rows.
"""
