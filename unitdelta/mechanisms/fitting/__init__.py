"""Mechanisms that unitdelta fits itself, one per snapshot."""
