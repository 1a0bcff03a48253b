"""The layers of BVLC Caffe that compute."""
