"""Divide the change in a figure between two populations, whose rows are different ones.

Start at `comparison.py`, which is what the findings ask, and then read `decomposition.py`.

The rows:
    rows.py             some rows of one snapshot, with their values and weights
    populations.py      both snapshots' rows in blocks, on one machine or on a cluster
    row_set.py          those with their totals, and a sample
    draws.py            what counts as one independent draw: a row, or one of its weight
    default_inputs.py   leaves ids and dates out of the inputs

The effects:
    effects.py          what an `Explainer` is asked, and what it answers
    bins/               --fit bins, which also gives the levels and the drivers
    models/             loaded models, and the other fits
    outcomes/           how well loaded models predict
    decomposition.py    from the effects to the bridge and the intervals
    segments.py         the same for each segment
    cautions.py         warns of few rows, and of inputs that cannot be told apart

Where the change is:
    hotspots/           the search for groups that moved differently

docs/compare-methods.md has the maths.
"""
