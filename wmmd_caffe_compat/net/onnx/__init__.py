"""A net as an ONNX graph, for converting it and for running it fast."""
