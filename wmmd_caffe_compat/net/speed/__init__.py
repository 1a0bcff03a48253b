"""Passes that rewrite a plan to run faster, and their kernels."""
