"""Vertical sizing: requests and limits from usage."""
