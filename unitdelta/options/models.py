"""The options that say where the models come from, and which of their outputs is explained."""

from dataclasses import dataclass

from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import (
    WITH_MODELS,
    WITH_UNIT_MODELS,
    OptionGroup,
    in_compare,
    in_review,
    not_in_review,
    option,
)

_WITH_NOISE_MODELS = ("attribute", "explain", "review")
_WITH_TWO_MODELS = (*_WITH_NOISE_MODELS, "compare")


@dataclass(frozen=True)
class ModelOptions(OptionGroup):
    """The models to load, or how to fit them. In Python, a SPEC may be the model itself."""

    panel = "Models"

    model: tuple[object, ...] = option(
        (),
        "Use this model: a file, file.py:name or 'expr:a*b'. module:name imports one. "
        "It serves every snapshot, but series and compare also take one for each.",
        object,
        metavar="SPEC",
        many=True,
        commands=not_in_review(WITH_MODELS),
        common=True,
    )
    bg_model: object = option(
        None,
        "The background's model, when there are two to compare. SPEC is as for --model.",
        object,
        metavar="SPEC",
        commands=_WITH_TWO_MODELS,
        common=True,
        variants=in_review("The old model: a file, file.py:name or 'expr:a*b'."),
    )
    fg_model: object = option(
        None,
        "The foreground's model, when there are two to compare. SPEC is as for --model.",
        object,
        metavar="SPEC",
        commands=_WITH_TWO_MODELS,
        common=True,
        variants=in_review("The new model. SPEC is as for --bg-model."),
    )
    noise_model: tuple[object, ...] = option(
        (),
        "The background's model, trained again in the same way. "
        "It shows how much of a change mere retraining would cause.",
        object,
        metavar="SPEC",
        many=True,
        commands=_WITH_NOISE_MODELS,
        variants=in_review(
            "The old model, trained again in the same way. "
            "It shows how much of a change mere retraining would cause.",
            common=True,
        ),
    )
    fg_noise_model: tuple[object, ...] = option(
        (),
        "The new model, trained again in the same way. It shows how stable that one is.",
        object,
        metavar="SPEC",
        many=True,
        commands=("review",),
        common=True,
    )
    graph: object = option(
        None,
        "What causes what: a DOT file, or edges like 'a -> b -> y'.",
        object,
        metavar="FILE",
        commands=("causal",),
        common=True,
    )
    fit: str | None = option(
        None,
        "With no model given, fit one per snapshot; ols by default. "
        "ols is linear regression, and gbm boosted trees. "
        "logit is logistic regression, which causal does not take.",
        choices=("ols", "logit", "gbm"),
        commands=not_in_review(),
        common=True,
        variants=in_compare(
            "With no model given, fit one per snapshot; bins by default. "
            "bins has a term for each input's levels or ranges. ols is linear regression, "
            "logit logistic regression, and gbm boosted trees.",
            choices=("bins", "ols", "logit", "gbm"),
            common=False,
        ),
    )
    formula: str | None = option(
        None,
        "The regression to fit, as in 'log(y) ~ a + I(a**2)'.",
        metavar="TEXT",
        commands=not_in_review(WITH_MODELS),
    )
    no_intercept: bool = option(
        False, "Fit without a constant term.", bool, commands=not_in_review(WITH_MODELS)
    )
    pooled: bool = option(
        False,
        "Fit each variable's model once, on both snapshots together.",
        bool,
        commands=("causal",),
    )

    @property
    def loads(self) -> bool:
        """Whether the user gives the models, so that nothing is fitted."""
        return bool(self.model) or self.bg_model is not None or self.fg_model is not None

    def check(self) -> None:
        if (self.bg_model is None) != (self.fg_model is None):
            raise UnitdeltaError(
                "--bg-model and --fg-model go together.", "For one model, use --model."
            )
        if self.bg_model is not None and self.model:
            raise UnitdeltaError("--model replaces --bg-model and --fg-model.", "Drop one.")
        shapes_the_fit = self.formula or self.no_intercept
        if self.loads and (self.fit or shapes_the_fit):
            raise UnitdeltaError(
                "--fit, --formula and --no-intercept describe a fit, but a model is given.",
                "Drop them, or the model.",
            )
        if self.fit == "gbm" and shapes_the_fit:
            raise UnitdeltaError(
                "--formula and --no-intercept do not apply to --fit gbm.",
                "Choose its columns with --target and --input.",
            )
        if self.noise_model and not self.loads:
            raise UnitdeltaError(
                "--noise-model is compared with a loaded background model.",
                "Give --bg-model and --fg-model. For a fit, use --bootstrap or p_value(mechanism).",
            )


@dataclass(frozen=True)
class ScoreOptions(OptionGroup):
    """Which of a model's outputs is explained, and on what scale."""

    panel = "The model's output"

    scale: str = option(
        "prediction",
        "Explain the prediction itself, or the margin: the raw score behind it, such as the "
        "log-odds.",
        choices=("prediction", "margin"),
        commands=WITH_MODELS,
    )
    target_class: str | None = option(
        None,
        "The class whose score is explained; of two, the second by default.",
        metavar="LABEL",
        commands=WITH_MODELS,
    )
    score: str | None = option(
        None,
        "The output to explain, where a model has several: a method, a name or a position.",
        metavar="NAME",
        commands=WITH_MODELS,
    )
    offset: str | None = option(
        None,
        "Add this column to each model's margin, its raw score.",
        metavar="COL",
        commands=WITH_MODELS,
    )
    exposure: str | None = option(
        None,
        "Add this column's logarithm to the margin of a model with a log link, such as a Poisson "
        "model.",
        metavar="COL",
        commands=WITH_MODELS,
    )
    logged: str | None = option(
        None,
        "A column of scores that were stored earlier, to check each model against.",
        metavar="COL",
        commands=WITH_UNIT_MODELS,
    )
