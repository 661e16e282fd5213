"""Keys by which rows are drawn into a sample, whatever their order and their partitions."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.snapshots.snapshot import Snapshot

_WORD_BYTES = 8
_BLOCK_ROWS = 2**15
_LONGEST_ID = 200  # letters, from its end; all the ids of a block are padded to the longest


def sampling_keys(snapshot: Snapshot) -> Ints:
    """A number per row that follows from its id or, if it has none, from its values.

    `Snapshot.keys` would do as well, but on text ids it takes ten times as long.
    """
    if snapshot.anonymous:
        return snapshot.content_keys
    keys = np.zeros(len(snapshot.ids), dtype=np.uint64)
    for _, column in snapshot.ids.items():
        keys = pd.util.hash_array(keys) + _numbers_of(column)
    return keys


def _numbers_of(ids: pd.Series) -> Ints:
    """A 64-bit number for each value of an id column, which is the same for the same value."""
    if ids.empty:  # as in a partition without rows, which has no blocks to join
        return np.empty(0, dtype=np.uint64)
    if ids.dtype == np.int64:
        return ids.to_numpy().view(np.uint64)
    text = pa.table({"id": ids})["id"].cast(pa.large_string()).combine_chunks()
    starts = range(0, len(text), _BLOCK_ROWS)
    return np.concatenate([_weighted_words(text.slice(start, _BLOCK_ROWS)) for start in starts])


def _weighted_words(text: pa.Array) -> Ints:
    """Read each text as 8-byte words, and add those up with a pseudo-random weight for each place.

    The zeros that pad the texts to one length add nothing, so no text's sum depends on the others.
    """
    longest = pc.max(pc.binary_length(text)).as_py()
    if longest > _LONGEST_ID:
        text = pc.utf8_slice_codeunits(text, -_LONGEST_ID)
        longest = pc.max(pc.binary_length(text)).as_py()
    word_count = longest // _WORD_BYTES + 1
    padded = pc.ascii_rpad(text, word_count * _WORD_BYTES, "\0")  # counts bytes, and not letters
    _, _, characters = padded.buffers()
    words = np.frombuffer(characters, np.uint64, count=len(text) * word_count)
    weights = pd.util.hash_array(np.arange(word_count)) | np.uint64(1)  # an even one loses bits
    return words.reshape(len(text), word_count) @ weights
