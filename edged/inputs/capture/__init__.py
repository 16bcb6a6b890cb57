"""Audio input: a child process reads the source and writes PCM to a pipe, and `Source` watches it.

The child imports this package too, so nothing is imported here.
"""
