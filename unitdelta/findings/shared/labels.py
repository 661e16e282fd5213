"""The names that --label gives to the parts of a run."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from unitdelta.causes import Cause, Causes
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.sections.text import safe
from unitdelta.snapshots.names import fold

# The keys that any run takes, so that one config file can serve a total and a ratio.
_OF_THE_RUN = ("title", "output", "bg", "fg", "units")
_OF_STEPS = ("left", "volume", "mix", "unpriced", "skipped", "entered")
_OF_CAUSES = ("rate", "inputs", "mechanism", "unexplained")
_MOST_KEYS_LISTED = 24


@dataclass(frozen=True)
class Labels:
    """The user's labels, safe to show. A key may be typed in any letter case."""

    _by_key: Mapping[str, str]

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Labels":
        return cls({fold(key): safe(text) for key, text in given.items()})

    def get(self, key: str, default: str = "") -> str:
        return self._by_key.get(fold(key), default)

    def of_cause(self, cause: Cause) -> str:
        """The label for a cause's full name (input_price) or its short one (price), if any.

        An input that is called like a step, such as volume, answers only to its full name.
        """
        short_name_is_taken = fold(cause.label) in (*_OF_THE_RUN, *_OF_STEPS)
        return self.get(cause.name) or ("" if short_name_is_taken else self.get(cause.label))

    def of_input(self, name: str) -> str:
        """What to call an input or a group of inputs: its label, or else its name."""
        return self.of_cause(Cause.named("input", name, columns=())) or safe(name)

    def naming_units(self, phrase: str) -> str:
        """One of our own phrases with the user's word for the units: "products that left"."""
        word = self.get("units", "units")
        if phrase.startswith("Units"):
            return word[0].upper() + word[1:] + phrase.removeprefix("Units")
        return phrase.replace("units", word)


def refuse_unknown_keys(keys: Iterable[str], causes: Causes, columns: Collection[str]) -> None:
    """Raise if a label would name nothing.

    Any of the files' `columns` may have one, since a column can be an input one month and
    constant the next.
    """
    known = [*_OF_THE_RUN, *_OF_STEPS, *_OF_CAUSES, *(cause.label for cause in causes.rows)]
    accepted = {fold(name) for name in (*known, *causes.names, *columns)}
    accepted |= {fold(f"input_{name}") for name in columns}
    for key in keys:
        if fold(key) not in accepted:
            raise UnitdeltaError(
                f"--label has nothing called {key}.",
                f"Choose from: {listing(dict.fromkeys(known), _MOST_KEYS_LISTED)}.",
            )
