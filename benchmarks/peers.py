"""DoWhy's unit_change, the paper's reference implementation."""

import numpy as np
from dowhy.gcm import config
from dowhy.gcm.ml import SklearnRegressionModel
from dowhy.gcm.shapley import ShapleyConfig
from dowhy.gcm.unit_change import unit_change


class _OnArrays(SklearnRegressionModel):
    """Counts the rows that DoWhy asks for."""

    rows = 0

    def predict(self, X):
        self.rows += len(X)
        return self.sklearn_model.predict(np.asarray(X)).reshape(-1, 1)


def dowhy_default(bg, fg, models):
    """Its contributions, the mechanism's last, and its evaluations per unit."""
    config.disable_progress_bars()
    np.random.seed(0)
    old, new = map(_OnArrays, models)
    table = unit_change(bg, fg, list(bg), old, new, ShapleyConfig(n_jobs=1))
    return table[[*bg, "f"]].to_numpy(), (old.rows + new.rows) / len(bg)
