"""The classes and functions of pycaffe, which the package exports under their own names."""
