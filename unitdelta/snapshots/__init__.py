"""Turn what the user named into typed tables, and those into units paired by id.

A snapshot takes three forms on its way through this package:

- A `Source` is a file or DataFrame as it is stored. Its columns are read on demand.
- A `Snapshot` holds the columns that a run uses, with the same types as in every other snapshot.
- A `Pair` holds some units with their background and foreground rows side by side.

Start at `reading.py`, which leads from the first form to the second. In the order of a run:

1. Open the files. `formats/` has a reader per format, and each gives a `source.Source`.
2. Reshape the sources. `periods` cuts a `long_file` into snapshots, which `chronology` puts in
   order and `incomplete_periods` checks. `derived` adds the columns of --define, and `unit_sums`
   adds up rows for --sum.
3. Choose the columns. `column_choice` and `ids` supply the defaults, and a `snapshot.Request`
   records the choice.
4. Read them. `id_parsing` reads the ids, `typed_frames` the inputs and the target, and
   `segment_columns` and `bins` the --by columns. `weights` finds the rows that count as absent.
   `columns` settles a column's type, with the help of `text_cells`, `dates`, `notation`, `labels`
   and `value_labels`.
5. Catch rows that are no units. `subtotals` looks for a report's subtotals, and `total_rows` for
   a single row of totals.
6. Share out the units. One machine holds them all in one of the `partitions`. For a cluster,
   `shuffle` spreads them over many, through `stand_ins`, `pieces` and `partition_files`.
7. Pair the rows. `pairing` matches two snapshots by id, and `survey` checks the result.

Three modules stand apart. `graph` reads the causal graph, `conditions` selects rows by a rule, and
`segment_order` sorts them by segment.
"""
