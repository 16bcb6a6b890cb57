"""Signed models for a group of devices, and a view of them all, through the user's own broker."""
