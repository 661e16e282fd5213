"""The effects of two models, which are the mean Shapley values over all pairs of rows.

loaded.py        the user's own models
fitted.py        --fit ols, logit and gbm
two_ways.py      the two models' game, forwards and backwards, and the choice of a route
summarised.py    the exact route, for sums of terms or of trees
pairs.py         the route for all other models, which solves pairs of rows
pair_layout.py   which rows are paired
pair_solvers.py  how one batch of pairs is solved
"""
