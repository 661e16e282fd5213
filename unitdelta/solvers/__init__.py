"""Solvers divide a change among players. They see arrays only: no files, frames or models.

Start with game.py, which says what a solver is asked (a `Stage`) and what it returns (a
`Solution`). Then read blackbox/exact.py, which is the Shapley value's definition, and
structured.py with additive.py, the simplest use of a model's structure.

The more is known about the models, the cheaper the solver. `games/routes/` makes the choice.

    The models are                  Solver                            Exact?
    sums of terms                   additive.py, by structured.py     yes
    sums of trees                   tree/, by structured.py           yes
    either, behind a link           headed/                           up to 14 inputs; else sampled
    a causal graph of linear nodes  linear_graph.py                   yes
    anything else                   blackbox/                         within a budget; else sampled

Beside them:

    ordered.py        turns --order into stages, for any solver
    forest.py         the form in which mechanisms hand over their trees
    heads.py          the links and calibrators; exponential.py makes them fast
    polynomials.py    the form in which headed/ gets a margin from additive.py and tree/
    error_scales.py   calibrates the standard errors of both samplers
    compiling.py      numba's decorators, with bits.py for kernels that work on bits

tree/, headed/, exponential.py, compiling.py and bits.py import numba, which is slow to load. Code
outside them imports them inside the function that needs them.

docs/methods.md has the maths, and cites the paper whose equations are named here.
"""
