"""The HTML pages that describe a run."""
