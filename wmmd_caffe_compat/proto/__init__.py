"""pycaffe's name for the schema: `proto.caffe_pb2`."""

from wmmd_caffe_compat.formats import caffe_pb2

__all__ = ["caffe_pb2"]
