"""Demand traces: read from exports, or generated."""
