import sys

from caffe_script import main

import wmmd_caffe_compat as caffe

main(caffe, *sys.argv[1:])
