"""The model file, the backbone, and the store that decides which model runs."""
