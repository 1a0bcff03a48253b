"""What a user's layer needs to add its own ONNX form."""

from wmmd_caffe_compat.net.onnx.layers import EMITTERS, Site, emits

__all__ = ["EMITTERS", "Site", "emits"]
