"""Warn where the rows say less than the effects and their intervals seem to."""

from unitdelta.comparing.decomposition import Decomposition
from unitdelta.errors import listing
from unitdelta.games.players import Players
from unitdelta.notes import Notes

_FEW_DRAWS = 10
_ENTANGLED = 2  # times the width of the whole change's interval


def warn_of_weak_evidence(decomposition: Decomposition, players: Players, notes: Notes) -> None:
    """Warn of a snapshot with very few rows, or of inputs that the rows cannot tell apart."""
    if decomposition.rows.usable.restated.effective_draws.min() < _FEW_DRAWS:
        notes.warn(
            f"A snapshot has fewer than {_FEW_DRAWS} rows, or most of its weight in so few. "
            "The intervals, and what is said of chance, are then only rough."
        )
        return
    if "outcome" in decomposition.estimates:
        _warn_if_much_is_unexplained(decomposition, notes)
    if not decomposition.effects.fits:  # a loaded model's terms are given, and so have no noise
        return

    widths = {name: each.high - each.low for name, each in decomposition.estimates.items()}
    most_usual = _ENTANGLED * max(widths["delta"], widths["inputs"])
    entangled = [cause.columns for cause in players.causes if widths[cause.name] > most_usual]
    if len(entangled) > 1:
        names = [name for columns in entangled for name in columns]
        notes.warn(
            f"The inputs {listing(names)} move together, so their sum is far surer than each "
            "one's effect. Join them with --group, or leave one out."
        )


def _warn_if_much_is_unexplained(decomposition: Decomposition, notes: Notes) -> None:
    """Warn if the causes of a change in performance miss more of it than they account for."""
    estimates = decomposition.estimates
    explained = sum(abs(estimates[name].effect) for name in ("mechanism", "inputs", "outcome"))
    delta = estimates["delta"]
    noise = (delta.high - delta.low) / 4  # about a standard error
    if abs(estimates["unexplained"].effect) > max(explained, noise / 2):
        notes.warn(
            "Most of the change is unexplained. Look for a few rows with wild errors, such as a "
            "mistyped target, or for a change in how two inputs act together."
        )
