"""Capture and decoding."""
