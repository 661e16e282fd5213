"""How well loaded models predict the target, before and after.

finding.py    the finding, and how `compare` and the other commands each get its rows
scores.py     gathers the rows' outputs and outcomes on one machine
measuring.py  from those to the figures and the tables
figures.py    those figures, as run.json stores them
showing.py    what the views say of them
"""
