import sys

import caffe
from caffe_script import main

main(caffe, *sys.argv[1:])
