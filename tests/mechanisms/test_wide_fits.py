"""Fits with many columns, against NumPy on the whole matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import unitdelta
from unitdelta.mechanisms.fitting.reducers import SparseReducer


@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_blocks_keep_the_products_of_full_and_rare_columns(is_weighted):
    rng = np.random.default_rng(0)
    # The first level fills the first block, and is rare in the others.
    levels = np.append(np.zeros(200, dtype=int), rng.integers(0, 30, 400))
    half_empty = rng.normal(size=600) * rng.integers(0, 2, 600)
    matrix = np.column_stack(
        [np.ones(600), rng.normal(5, 1, (600, 3)), np.eye(30)[levels], half_empty]
    )
    root_weights = rng.random(600) if is_weighted else np.ones(600)
    reducer = SparseReducer()
    for rows in np.split(np.arange(600), [200, 597]):
        reducer.add(csr_matrix(matrix[rows]), root_weights[rows] if is_weighted else None)
    (reduced,) = reducer.reduced_rows()
    weighted = matrix * root_weights[:, np.newaxis]
    np.testing.assert_allclose(reduced.T @ reduced, weighted.T @ weighted, atol=1e-9)


def test_a_wide_fit_with_text_predicts_as_numpy_and_names_only_what_is_collinear():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 140))).add_prefix("x").copy()
    frame["total"] = frame["x0"] + frame["x1"]
    frame["shop"] = [f"shop {number}" for number in rng.integers(0, 40, 900)]
    X = pd.get_dummies(frame).to_numpy(dtype=float)
    frame["y"] = X @ rng.normal(size=X.shape[1]) + rng.normal(size=900)
    result = unitdelta.attribute(frame, frame.assign(y=2 * frame["y"]), id="row")
    expected = X @ np.linalg.lstsq(X, frame["y"], rcond=None)[0]
    np.testing.assert_allclose(result.units["prediction_bg"], expected, atol=1e-8)
    assert any("their effect evenly: x0, x1, total." in warning for warning in result.warnings)


@pytest.mark.parametrize("offset", [1e3, 1e4, 1e5, 1e6, 1e8])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_slope_per_level_survives_a_large_offset(offset, weight):
    """With this many levels the design is sparse, and h:b is nearly a multiple of h."""
    rng = np.random.default_rng(0)
    rows = 2000
    spread = rng.normal(size=rows)
    frame = pd.DataFrame({"b": offset + spread, "y": spread + rng.normal(size=rows)})
    frame["g"] = [f"g{level}" for level in rng.integers(150, size=rows)]
    frame["h"] = rng.choice(list("pqr"), rows)
    frame["w"] = rng.uniform(1, 2, rows) if weight else 1.0
    result = unitdelta.attribute(frame, frame, id="row", formula="y ~ g + h + h:b", weight=weight)

    slopes = pd.get_dummies(frame["h"]).to_numpy() * spread[:, None]
    X = np.column_stack([pd.get_dummies(frame[["g", "h"]]), slopes])
    roots = np.sqrt(frame["w"].to_numpy())
    coefficients = np.linalg.lstsq(X * roots[:, None], frame["y"] * roots, rcond=None)[0]
    np.testing.assert_allclose(result.units["prediction_bg"], X @ coefficients, atol=1e-5)
