"""Fits the fleet model to a service's own history."""
