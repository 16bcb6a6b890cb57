"""One SQLite file that holds the history, with delivery to the broker as a cursor on it."""
