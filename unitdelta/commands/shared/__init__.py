"""The pieces that commands are put together from."""
