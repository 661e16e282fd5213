"""Match column names as people type them: any case, stray spaces, either form of an accent."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_ROW_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|rownames|__index_level_\d+__|__null_dask_index__")


def tidy(text: str) -> str:
    """Compose the text's accents, make its no-break spaces plain, and trim it."""
    composed = unicodedata.normalize("NFC", text)
    return composed.replace("\N{NO-BREAK SPACE}", " ").strip()


def fold(text: str) -> str:
    """The form in which two names are compared: tidy, and without letter case."""
    return tidy(text).casefold()


def find(name: str, names: Iterable[str]) -> str | None:
    """The entry of `names` that `name` means: the exact one, or the only one in another case."""
    matches = _spellings(tuple(names)).get(fold(name), [])
    exact = tidy(name)
    if exact in matches:
        return exact
    return matches[0] if len(matches) == 1 else None


@lru_cache(maxsize=16)  # a wide header may be searched once for each of its columns
def _spellings(names: tuple[str, ...]) -> dict[str, list[str]]:
    """The distinct names, by their folded form."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        spellings.setdefault(fold(name), []).append(name)
    return spellings


def is_row_index(name: str) -> bool:
    """Whether this is what pandas or R call a row index that was saved along with the data."""
    return bool(_ROW_INDEX.fullmatch(fold(name)))
