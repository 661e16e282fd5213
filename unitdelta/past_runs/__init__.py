"""`history`: many finished runs side by side. It reads each one's run.json, and nothing else.

`folders.py` finds the runs, and `entries.py` takes from each what is needed. `subjects.py` says
what a run explained and `times.py` for when, and `timelines.py` puts the runs of each such figure
in order. `table.py` and `showing.py` lay those out, and `history.py` leads through it all.
"""
