"""Solve a step: from its plan, through chunks of attributed units, to its findings."""
