"""Whole tasks built on the solver: predicting, adapting, sweeping and reproducing."""
