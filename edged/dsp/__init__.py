"""Signal processing that plugins build on: input specs, arithmetic and filter banks."""
