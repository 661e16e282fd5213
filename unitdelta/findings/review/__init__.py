"""The findings that only `review` has, and its headline.

lead.py           the verdict that every view opens with
metric_causes.py  why the metric changed: performance_causes.csv
dividing.py       the Shapley values behind that
differences.py    how far each input moves the scores from one model to the other
retraining.py     that and the flips, against what retraining either recipe does
"""
