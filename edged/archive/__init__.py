"""Work on recordings that lie on disk."""
