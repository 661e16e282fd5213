"""Join what two chunks or two machines found."""

from collections import Counter
from typing import Any

import pandas as pd


def merged(first: Any, second: Any) -> Any:
    """Numbers and arrays add up, frames stack, and containers merge entry by entry.

    None stands for nothing found. Any other kind of value brings its own `merge`.
    """
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    if hasattr(first, "merge"):
        return first.merge(second)
    if isinstance(first, dict) and not isinstance(first, Counter):
        return first | {key: merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list | tuple):
        entries = [merged(a, b) for a, b in zip(first, second, strict=True)]
        return getattr(first, "_make", type(first))(entries)
    return first + second
