"""The pace of the whole product. The capture child reads it too, so nothing is imported here."""

STEP_SECONDS = 2
"""Audio is captured and analysed in steps of this length, so each step wakes the daemon once."""
