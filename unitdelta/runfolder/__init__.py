"""The run folder: staging it, committing it, and reading it back in any released format."""
