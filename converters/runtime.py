"""ONNX Runtime's sessions, for those who run a converted model."""

from wmmd_caffe_compat.net.onnx.runtime import onnx_session

__all__ = ["onnx_session"]
