"""--fit bins: an additive fit with a term for each input's levels, or for its ranges.

levelling.py      chooses each input's levels, and rare_levels.py joins the rare ones
level_rows.py     rows as the levels that they have, and the sums over those
equations.py      solves the least-squares problem from such sums
fit.py            the fit of both snapshots
row_noise.py      how noisy the rows are around that fit
explainer.py      the effects and their variances
matching.py       thins both snapshots to the same mix
leftovers.py      what neither the mix nor a change for all rows explains
unevenness.py     along which inputs the rate changed unevenly
"""
