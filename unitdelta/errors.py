"""The error that users can act on, and helpers for wording it."""

import difflib
import importlib
import os
import re
from collections.abc import Iterable
from itertools import islice
from types import ModuleType

_ELLIPSIS = "..."
_LONGEST_ITEM = 60  # characters of one item in a listing
_LONGEST_DESCRIPTION = 240  # characters of someone else's exception
_MOST_CHOICES = 12

_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING")
_SHORTEST_SECRET = 6  # a shorter value would also match ordinary text
# In each, the first group is what comes before the password.
_PASSWORD_IN_URL = re.compile(r"(://[^\s:/@]*:)\S+(?=@)")
_PASSWORD_PARAMETER = re.compile(r"(?i)(?<!_)(password\s*=\s*'*)[^\s&'\"]+")


class UnitdeltaError(Exception):
    """Bad usage, data or model. The message gives the cause, then the fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        message = f"{cause}\n{fix}" if fix else cause
        super().__init__(without_passwords(message))


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first `most` items, comma-separated, and "..." if there are more."""
    one_too_many = islice(items, most + 1)
    shown = [shorten(str(item), _LONGEST_ITEM) for item in one_too_many]
    if len(shown) > most:
        shown[-1] = _ELLIPSIS
    return ", ".join(shown)


def shorten(text: str, most: int) -> str:
    """The text in at most `most` characters, which end in "..." if it was cut."""
    if len(text) <= most:
        return text
    return text[: most - len(_ELLIPSIS)] + _ELLIPSIS


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" and "1,200 rows"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    names = list(known)
    close_matches = difflib.get_close_matches(name, names, n=1)
    if close_matches:
        return f"Did you mean {close_matches[0]}?"
    return f"Choose from: {listing(names, _MOST_CHOICES)}."


def describe(error: BaseException) -> str:
    """Someone else's exception, in one line."""
    one_line = " ".join(str(error).split())
    message = without_secrets(one_line)  # a store's client may quote its credentials
    return shorten(f"{type(error).__name__}: {message}", _LONGEST_DESCRIPTION)


def without_secrets(text: str) -> str:
    """Mask passwords, and the value of each environment variable that is named as a secret."""
    text = without_passwords(text)
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "***")
    return text


def without_passwords(text: str) -> str:
    """Mask the passwords in postgresql://user:password@host and in password=secret."""
    text = _PASSWORD_IN_URL.sub(r"\1***", text)
    return _PASSWORD_PARAMETER.sub(r"\1***", text)


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that the base install lacks, or say which extra would install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(error, extra) from error


def missing_extra(error: ImportError, extra: str) -> UnitdeltaError:
    """The error for a failed import that this extra of unitdelta's would mend."""
    return UnitdeltaError(
        f"This needs unitdelta's {extra} extra ({describe(error)}).",
        f"In unitdelta's folder, run: pip install '.[{extra}]'",
    )
