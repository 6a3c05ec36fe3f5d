"""Generative Link Tree (Wang et al., 2022): features filled from real prototypes, by blocks."""
