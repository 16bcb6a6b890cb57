"""Which place this is."""
