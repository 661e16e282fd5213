"""Match column names as people type them: any case, stray spaces, either form of an accent."""

import re
import unicodedata
from collections.abc import Iterable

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
    distinct = dict.fromkeys(names)
    matches = [candidate for candidate in distinct if fold(candidate) == fold(name)]
    exact = tidy(name)
    if exact in matches:
        return exact
    return matches[0] if len(matches) == 1 else None


def is_row_index(name: str) -> bool:
    """Whether this is what pandas or R call a row index that was saved along with the data."""
    return bool(_ROW_INDEX.fullmatch(fold(name)))
