"""Replays policies on traces, and compares and tunes them. The results are plain data."""
