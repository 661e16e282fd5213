"""Text files, whatever encoding they were saved in."""

import charset_normalizer

from unitdelta.errors import UnitdeltaError, describe

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CHECKED_CHARACTERS = 2**20


def as_utf8(data: bytes, name: str, encoding: str | None) -> bytes:
    """The same text in UTF-8, with no byte-order mark. `encoding` is the user's --encoding."""
    if encoding:
        text = _decoded_as(encoding, data, name)
    elif data.isascii():  # it is UTF-8 already, so only its start is decoded, to refuse binary data
        _decoded(data[:_CHECKED_CHARACTERS], name)
        return data
    else:
        text = _decoded(data, name)
    is_plain_ascii = len(text) == len(data) and data.isascii()
    return data if is_plain_ascii else text.encode()  # which spares a copy


def _decoded_as(encoding: str, data: bytes, name: str) -> str:
    """Decode the text in the encoding that the user named."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise UnitdeltaError(
            f"{name} cannot be read as {encoding} ({describe(error)}).", "Check --encoding."
        ) from error


def _decoded(data: bytes, name: str) -> str:
    """Decode the text in whichever of the usual encodings fits it."""
    # These settings give the library next to no text to judge for plausibility, so it goes by which
    # encoding decodes without error. Judged on their text, some valid UTF-8 files would be read as
    # cp1252.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, steps=1, chunk_size=1
    ).best()
    # A NUL character gives away a binary file that happens to decode.
    if match is None or "\0" in str(match)[:_CHECKED_CHARACTERS]:
        raise UnitdeltaError(
            f"{name} is neither Parquet nor text in UTF-8, UTF-16 or cp1252.",
            "Save it as CSV or Parquet, or name its --encoding.",
        )
    return str(match)
