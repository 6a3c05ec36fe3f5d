"""Frontier: the closest answers that are also plausible and, on request, robust."""
