"""From PCM to windows of features: the pipeline, its plugins and their recipes."""
