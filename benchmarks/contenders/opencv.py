import sys

import cv2
import numpy as np
from serving import serve

count, *shape = map(int, sys.argv[1:])
net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
batch = np.random.default_rng(0).standard_normal(shape, np.float32)
serve(lambda: (net.setInput(batch), net.forward()), count)
