"""Raising a loss's weight gently, so that it does not act on untrained features."""

import math

RAMP_STEEPNESS = 5  # the ramp of the forks' GradientScaler at its default alpha


def ramp(step: int, length: int, start: int = 0) -> float:
    """0 before step `start`, then tanh(5 · steps / length). A length of 0 jumps to 1."""
    if length < 0:
        raise ValueError(f"the ramp's length must not be negative, and is {length}")
    steps = step - start
    if steps < 0 or not length:
        return float(steps >= 0)
    return math.tanh(RAMP_STEEPNESS * steps / length)
