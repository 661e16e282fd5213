"""Solvers divide a change among players. They see arrays only: no files, frames or models."""
