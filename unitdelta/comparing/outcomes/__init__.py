"""Why a model's performance changed between two populations.

Besides the inputs and the model, there is a third kind of cause: the outcome may now follow the
inputs differently. So each snapshot gets an *outcome model*, which says what outcomes to expect at
any row. It starts from the loaded model's output, and corrects that by a term for each input.

explainer.py    puts the effects together; start here
models.py       the outcome models, for classes and for numbers
ridge.py        fits one sum of terms
expectation.py  a row's expected contribution to the metric, as a model for pairs of rows
drift.py        the effect of the outcome, and its parts
refits.py       the noise in the outcome models
"""
