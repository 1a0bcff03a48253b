import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from serving import serve

count, *shape = map(int, sys.argv[1:])
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.force_spinning_stop", "1")  # it would slow the next one
session = onnxruntime.InferenceSession("net.onnx", options, providers=["CPUExecutionProvider"])
feed = {session.get_inputs()[0].name: np.random.default_rng(0).standard_normal(shape, np.float32)}
serve(lambda: session.run(None, feed), count)
