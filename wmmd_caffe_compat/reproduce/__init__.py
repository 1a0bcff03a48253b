"""Many runs: the published tables and figures, and sweeps."""
