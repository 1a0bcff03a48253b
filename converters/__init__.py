"""To and from ONNX and PyTorch, and between Caffe's own formats."""
