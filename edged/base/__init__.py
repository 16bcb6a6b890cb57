"""What every other folder builds on: labels, files, time, text and the message types."""
