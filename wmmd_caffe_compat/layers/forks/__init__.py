"""The layers that Caffe's forks add."""
