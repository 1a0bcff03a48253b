"""Random nets, run through the same pycaffe calls here and in real Caffe."""
