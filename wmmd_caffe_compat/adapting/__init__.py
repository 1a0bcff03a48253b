"""A user's task: read, encode, fit, and a saved model."""
