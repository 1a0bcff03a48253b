"""The layers of WDAN and wdan-plus."""
