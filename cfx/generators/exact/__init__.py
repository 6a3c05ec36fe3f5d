"""Proved answers for tree ensembles and linear models, by branch and bound.

`sets` chooses which features change, and `boxes` finds the closest values for one such set.
"""
