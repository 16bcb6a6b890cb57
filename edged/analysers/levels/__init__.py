"""How loud it was, as a sound level meter gives it."""
