"""How well loaded models predict the target, before and after.

finding.py     the finding, with its warnings and gates
gathering.py   takes the outputs and outcomes from each piece of the rows
scores.py      joins those pieces on one machine
measuring.py   from those to the figures and the tables
figures.py     those figures, as run.json stores them
showing.py     what the views say of one step
monitoring.py  what they say of many
wording.py     a metric as text
"""
