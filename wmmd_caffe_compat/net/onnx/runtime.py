"""ONNX Runtime, with its telemetry off. Everything loads it through this module."""

import os
from pathlib import Path
from typing import Any

import torch

# It reads this as it loads. Without it, it stores a device id and queues events for its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # the switch for Windows' event tracing


def onnx_session(model: Path | bytes, gpu: bool = False, threads: int = 0) -> Any:
    """With `gpu`, on ONNX Runtime's CUDA provider if installed. Threads default to torch's."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures come as exceptions
    options.intra_op_num_threads = threads or torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs
    providers: list[Any] = ["CPUExecutionProvider"]
    if gpu and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
    return onnxruntime.InferenceSession(model, options, providers=providers)
