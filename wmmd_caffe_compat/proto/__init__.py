"""pycaffe's name for the schema: `proto.caffe_pb2`."""

import sys

from wmmd_caffe_compat.formats import caffe_pb2

__all__ = ["caffe_pb2"]
sys.modules[f"{__name__}.caffe_pb2"] = caffe_pb2
