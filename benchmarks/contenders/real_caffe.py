import sys

import caffe
import numpy as np
from serving import serve

caffe.set_mode_cpu()
if sys.argv[1] == "load":
    serve(lambda: caffe.Net("net.prototxt", caffe.TEST, weights="net.caffemodel"))
else:
    solver = caffe.get_solver("solver.prototxt")
    data, label = (solver.net.blobs[name].data for name in ("data", "label"))
    data[...], label[...] = np.random.normal(size=data.shape), np.random.randint(10, size=len(data))
    serve(lambda: solver.step(1), int(sys.argv[2]))
