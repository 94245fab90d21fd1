"""Demand traces: read from exports, fetched from Prometheus or generated."""

from .arguments import add_trace_arguments, trace_from_arguments

__all__ = ["add_trace_arguments", "trace_from_arguments"]
