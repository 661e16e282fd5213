"""Fitted or loaded models, behind one protocol."""
