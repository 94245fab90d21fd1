"""Calibrates, checks and tunes each autoscaled service of a cluster."""
