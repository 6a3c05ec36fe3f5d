"""One run, from its config to a logged Result."""
