"""Metrics, logs and spans, each made from the one event stream."""
