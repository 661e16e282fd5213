"""The attribution as tables: mergeable summaries, gates and the run folder."""
