"""PostgreSQL, and the types that its driver does not hand over as a Parquet file would."""

import zoneinfo
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.databases.adbc import Warehouse
from unitdelta.snapshots.databases.base import Converter, UnreadableColumn, needs_a_cast
from unitdelta.snapshots.extensions import unwrapped

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL client_encoding = 'UTF8'"
_ASK_FOR_SETTINGS = """
    SELECT current_setting('TimeZone'),
           to_char(now(), 'TZH:TZM'),
           to_char(now() + interval '6 months', 'TZH:TZM'),
           scale(1::money::numeric)
"""
_TYPE_NAME = b"POSTGRESQL:type"  # the key under which the driver names a column's own type
_SENT_AS_BYTES_OF_TEXT = ("citext", "xml")
_MOST_DIGITS = 38  # of Arrow's decimals


@dataclass(frozen=True)
class _Session:
    """The settings that decide what a session's values mean."""

    zone: str | None  # as Arrow names it, or None if Arrow has no name for it
    money_decimals: int

    @classmethod
    def of(cls, cursor: "Cursor") -> "_Session":
        cursor.execute(_ASK_FOR_SETTINGS)
        ((zone, offset, later_offset, money_decimals),) = cursor.fetchall()
        if not _is_known_zone(zone):
            # Postgres also takes an offset, as in UTC+3, but its sign is the reverse of Arrow's.
            zone = offset if offset == later_offset else None
        return cls(zone, money_decimals)

    def convert(self, field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Give a column the type that the same values would have in a Parquet file."""
        type_name = (field.metadata or {}).get(_TYPE_NAME, b"").decode()
        if type_name == "numeric":
            return _as_decimals(column)
        if type_name == "money":
            return _with_decimal_point(column, self.money_decimals)
        if type_name == "bpchar":  # char(n), which is padded with spaces
            return pc.utf8_rtrim(column, " ")
        if type_name == "timestamptz":
            return self._in_own_zone(column)
        if isinstance(column.type, pa.OpaqueType):
            return _as_text(column)
        return column

    def _in_own_zone(self, times: pa.ChunkedArray) -> pa.ChunkedArray:
        """The same moments in the session's zone. The driver gives them in UTC."""
        if self.zone is None:
            raise UnreadableColumn(
                "counts in a time zone that has no name, so set one such as PGTZ=Europe/Paris"
            )
        return times.cast(pa.timestamp(times.type.unit, self.zone))


def _is_known_zone(name: str) -> bool:
    """Whether this names a zone such as Europe/Paris, and so means the same on both machines."""
    if name == "localtime":
        return False
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        return False
    return True


def _as_decimals(numerics: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read NUMERIC values, which the driver gives as text. NaN is a missing value."""
    text = unwrapped(numerics)
    text = pc.if_else(pc.equal(text, "nan"), None, text)
    decimals = _most_decimals(text)
    longest = pc.max(pc.binary_length(text)).as_py() or 0
    has_infinity = pc.any(pc.ends_with(text, "inf")).as_py()
    if longest + decimals <= _MOST_DIGITS and not has_infinity:
        return text.cast(pa.decimal128(_MOST_DIGITS, decimals))
    if decimals or has_infinity:
        return text.cast(pa.float64())
    # Whole numbers this long may be ids, so they are read as a CSV's digits would be.
    return numerics


def _most_decimals(text: pa.ChunkedArray) -> int:
    """The most digits that any of these numbers has after its point."""
    point = pc.find_substring(text, ".")
    from_point = pc.subtract(pc.binary_length(text), point)
    most_from_point = pc.max(from_point.filter(pc.greater_equal(point, 0))).as_py()
    return most_from_point - 1 if most_from_point else 0


def _with_decimal_point(cents: pa.ChunkedArray, decimals: int) -> pa.ChunkedArray:
    """Turn 1250 into 12.50. The driver gives money as a count of its smallest coin."""
    whole_numbers = cents.cast(pa.decimal128(_MOST_DIGITS, 0))
    amount_type = pa.decimal128(_MOST_DIGITS, decimals)
    amounts = [chunk.view(amount_type) for chunk in whole_numbers.chunks]
    return pa.chunked_array(amounts, amount_type)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read a type that the driver does not know, and so passes on as the server's own bytes."""
    if column.type.type_name not in _SENT_AS_BYTES_OF_TEXT:
        raise needs_a_cast(column.type)
    texts = [chunk.storage.cast(pa.string()) for chunk in column.chunks]
    return pa.chunked_array(texts, pa.string())


def _converter_for(cursor: "Cursor") -> Converter:
    return _Session.of(cursor).convert


POSTGRES = Warehouse("adbc_driver_postgresql.dbapi", "postgres", _BEGIN, _converter_for)
