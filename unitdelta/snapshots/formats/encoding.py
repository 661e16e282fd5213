"""Text files, whatever encoding they were saved in."""

import charset_normalizer

from unitdelta.errors import UnitdeltaError, describe

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CHECKED_CHARACTERS = 2**20


def as_utf8(data: bytes, name: str, encoding: str | None) -> bytes:
    """The same text in UTF-8, with no byte-order mark. `encoding` is the user's --encoding."""
    if encoding:
        text = _decoded_as(encoding, data, name)
    else:
        text = _decoded(data, name)
    return data if len(text) == len(data) and data.isascii() else text.encode()


def _decoded_as(encoding: str, data: bytes, name: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise UnitdeltaError(
            f"{name} cannot be read as {encoding} ({describe(error)}).", "Check --encoding."
        ) from error


def _decoded(data: bytes, name: str) -> str:
    # With no text to weigh, validity decides. Weighed, cp1252 can beat valid UTF-8.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, steps=1, chunk_size=1
    ).best()
    if match is None or "\0" in str(match)[:_CHECKED_CHARACTERS]:
        raise UnitdeltaError(
            f"{name} is neither Parquet nor text in UTF-8, UTF-16 or cp1252.",
            "Save it as CSV or Parquet, or name its --encoding.",
        )
    return str(match)
