"""Finding the scenes in recordings that have no labels."""
