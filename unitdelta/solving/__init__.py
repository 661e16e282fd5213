"""From a step's plan to chunks of attributed units."""
