"""Caffe's schema, its text and binary files, and their older and forked forms. No torch."""
