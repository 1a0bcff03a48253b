"""The mathematics of adaptation, on plain tensors."""
