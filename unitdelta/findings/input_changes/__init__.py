"""inputs.csv: what happened to each input, with a warning for each break that moved the output.

`finding.py` is the finding, `rows.py` fills in its table from what `unitdelta.drift` sees,
`alerts.py` words its warnings by what `movements.py` says each cause did, and `showing.py` makes
its lines under the causes.
"""
