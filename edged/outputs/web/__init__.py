"""The live page and Prometheus metrics."""
