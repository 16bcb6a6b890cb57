"""Teaching the running daemon: lessons, their store, and the models trained from it."""
