"""Training: Caffe's solvers, with the classification EM of WDAN."""
