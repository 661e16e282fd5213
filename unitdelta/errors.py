"""The error that users can act on, and helpers for wording it."""

import difflib
import importlib
import os
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any


class UnitdeltaError(Exception):
    """Bad usage, data or model. The message gives the cause, then the fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n{fix}" if fix else cause)


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, comma-separated."""
    shown = [shorten(str(item), 60) for item in islice(items, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {listing(names, 12)}."


def describe(error: BaseException) -> str:
    """Someone else's exception, in one line."""
    text = " ".join(str(error).split())
    for name, secret in os.environ.items():  # a store's client may quote its credentials
        if len(secret) > 5 and re.search("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING", name):
            text = text.replace(secret, "***")
    return shorten(f"{type(error).__name__}: {text}", 240)


def optional(module: str, extra: str) -> Any:
    """A library that the base install lacks."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(error, extra) from error


def missing_extra(error: ImportError, extra: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"This needs unitdelta's {extra} extra ({describe(error)}).",
        f"In unitdelta's folder, run: pip install '.[{extra}]'",
    )
