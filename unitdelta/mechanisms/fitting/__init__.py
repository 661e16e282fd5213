"""Mechanisms that unitdelta fits itself, one per snapshot.

`base.py` has the protocol, and `boosted.py` and `linear.py` have the two fitters. A linear fit
goes from its terms (`formula.py`, `design.py`) through blocks of rows (`design_matrix.py`) to
their moments (`moments.py`), is solved from those (`least_squares.py`), and is then judged
(`diagnosis.py`, `stability.py`).
"""
