"""Snapshots that SQL gives: a query on a database or over files, or a table in a database file.

`runner.py` is the place to start.
"""
