"""BayCon (Romashov, 2022): Bayesian optimisation of F."""
