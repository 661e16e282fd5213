"""Games say what switching a player means, and so what a coalition is worth."""
