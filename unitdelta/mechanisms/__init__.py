"""Fitted or loaded models, behind one protocol.

The rest of the program sees only a `Mechanism` (base.py), which scores rows and may offer its
structure, and calls it through a `GuardedModel` (guard.py). A run gets there in two steps:

1. `assign_roles` (roles.py) runs before any row is read. It loads the user's models, and decides
   from them, the options and the headers which columns are the ids, the inputs and the target.
2. `fit_or_load` (snapshot_models.py) runs on the typed rows. It fits a mechanism to each snapshot,
   or binds each loaded model to the columns.

Loading, from a spec such as model.pkl, file.py:name or expr:a*b to a `LoadedModel`:
    loading.py            tells the kinds of spec apart, and loads each model once
    fetching.py           finds or downloads a model's file
    files.py              reads it, whichever library wrote it
    scripts.py            runs a script or module
    load_errors.py        says why a model cannot be loaded
    libraries/            an adapter for each library, which gives an `Estimator`
    output.py             which of a model's scores is explained
    provenance.py         hashes and versions for run.json

Choosing the columns:
    model_columns.py      matches a model's input names to the headers
    codes.py              which of Stata's labelled columns are read by their codes
    target.py             the observed output, on the models' scale

Binding, from a `LoadedModel` to a mechanism that gets each column as it was trained on it:
    binding.py            the steps, in order
    tryout.py             tries a model whose file does not say what its outputs mean
    spelling.py           finds by trial whether a model knows 007 or 7
    input_order.py        finds by trial whether it reads its inputs by position
    placing.py            finds the columns of LightGBM's unnamed level lists
    levels.py             matches a column's values to a model's levels
    input_checks.py       warns where a model may still misread a column
    output_checks.py      checks that the models' outputs can be compared

The mechanisms:
    trained.py            a library's model
    function.py           a Python function
    expression.py         arithmetic, with expression_types.py and expression_values.py
    fitting/              least squares, a logit or boosted trees, fitted to a snapshot
    offset.py             wraps one, to add --offset and --exposure to its margin
    isolated.py           wraps one, to keep the modules that it ships apart
"""
