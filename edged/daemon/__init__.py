"""The running process: its config, its loop, and a station for each input."""
