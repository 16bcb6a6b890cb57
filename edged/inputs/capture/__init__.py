"""Audio input: a child process reads the source and sends its PCM, and `Source` watches it.

The child imports this package too, so nothing is imported here.
"""
