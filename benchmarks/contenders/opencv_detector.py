"""Answers each line of `clock calls folder` with the seconds of one pass of that folder's net."""

import sys
import time
from functools import cache

import cv2
import numpy as np


@cache
def loaded(folder: str) -> tuple[cv2.dnn.Net, np.ndarray, list[str]]:
    net = cv2.dnn.readNetFromCaffe(f"{folder}/net.prototxt", f"{folder}/weights.caffemodel")
    return net, np.load(f"{folder}/input.npy"), net.getUnconnectedOutLayersNames()


cv2.setNumThreads(int(sys.argv[1]))
for line in sys.stdin:
    name, calls, folder = line.rstrip("\n").split(" ", 2)
    (net, batch, outputs), clock = loaded(folder), getattr(time, name)
    start = clock()
    for _ in range(int(calls)):
        net.setInput(batch)
        net.forward(outputs)
    print((clock() - start) / int(calls), flush=True)
