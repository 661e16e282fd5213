"""Arrow's extension types, in which a database driver wraps what Arrow has no type for."""

import pyarrow as pa

_NUMERIC_NAMES = ("numeric", "decimal", "number")


def holds_numeric_text(arrow_type: pa.DataType) -> bool:
    """Whether this is a database's exact number written as text, as Postgres' NUMERIC is."""
    if not isinstance(arrow_type, pa.OpaqueType):
        return False
    return arrow_type.type_name.lower().startswith(_NUMERIC_NAMES)


def stored_type(arrow_type: pa.DataType) -> pa.DataType:
    """The plain type inside an extension type, if it holds flags, UUIDs, text or numbers.

    Any other type is given back as it is.
    """
    if not isinstance(arrow_type, pa.BaseExtensionType):
        return arrow_type
    if isinstance(arrow_type, pa.Bool8Type):
        return pa.bool_()
    inside = arrow_type.storage_type
    if isinstance(arrow_type, pa.UuidType):
        return inside
    if inside in (pa.string(), pa.large_string(), pa.string_view()):
        return pa.large_string()
    is_number = pa.types.is_integer(inside) or pa.types.is_floating(inside)
    return inside if is_number or pa.types.is_decimal(inside) else arrow_type


def unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in its `stored_type`."""
    plain = stored_type(column.type)
    if plain == column.type:
        return column
    return pa.chunked_array([chunk.storage.cast(plain) for chunk in column.chunks], plain)
