"""Groups of rows, each named by a short rule, whose figure moved differently from the others'.

The search looks at the rows' leftovers (bins/leftovers.py). A change of mix alone leaves nothing
there, and neither does a change that is the same for all.

choices.py     the conditions that a rule may have on one input
search.py      finds the best rules
measuring.py   measures those on all the rows, and says whether each could be chance
"""
