"""The method `auto`, on arrays: opinions about a target, their weights, and the doubt left."""
