"""Datasets on disk, the order in which their rows are read, and the transformer."""
