"""From files to typed tables, and from tables to units paired by id."""
