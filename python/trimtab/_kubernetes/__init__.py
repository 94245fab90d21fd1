"""Kubernetes objects as types: their names, what they refer to, their containers and quantities."""
