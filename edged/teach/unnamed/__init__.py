"""Unnamed scenes: the recurring sound that no label fits, found in summaries of the last days."""
