# Pretrained ImageNet models. `net` is the deploy prototxt that each one fits.
# `fetched` says whether this project has downloaded the entry and checked it. BVLC's checksums are
# those on its model pages. Oxford's has not been checked against its publisher's.
caffenet:
  net: prototxt/imagenet/caffenet.prototxt
  url: http://dl.caffe.berkeleyvision.org/bvlc_reference_caffenet.caffemodel
  checksum: sha1:4c8d77deb20ea792f84eb5e6d0a11ca0a8660a46
  licence: unrestricted use (BVLC)
  fetched: false
alexnet:
  net: prototxt/imagenet/alexnet.prototxt
  url: http://dl.caffe.berkeleyvision.org/bvlc_alexnet.caffemodel
  checksum: sha1:9116a64c0fbe4459d18f4bb6b56d647b63920377
  licence: unrestricted use (BVLC)
  fetched: false
googlenet:
  net: prototxt/imagenet/googlenet.prototxt
  url: http://dl.caffe.berkeleyvision.org/bvlc_googlenet.caffemodel
  checksum: sha1:405fc5acd08a3bb12de8ee5e23a96bec22f08204
  licence: unrestricted use (BVLC)
  fetched: false
vgg16-oxford:
  net: prototxt/imagenet/vgg16.prototxt
  url: https://www.robots.ox.ac.uk/~vgg/software/very_deep/caffe/VGG_ILSVRC_16_layers.caffemodel
  checksum: md5:441315b0ff6932dbfde97731be7ca852
  licence: CC BY 4.0 (Visual Geometry Group, Oxford)
  fetched: false
vgg16:
  net: prototxt/imagenet/vgg16.prototxt
  repository: timm/vgg16.tv_in1k
  revision: "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
  checksum: sha256:57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
  source_mean: [0.485, 0.456, 0.406]
  source_std: [0.229, 0.224, 0.225]
  licence: BSD-3-Clause (torchvision)
  fetched: true
resnet18:
  net: prototxt/imagenet/resnet18.prototxt
  repository: timm/resnet18.a1_in1k
  revision: "491b427b45c94c7fb0e78b5474cc919aff584bbf"
  checksum: sha256:80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  source_mean: [0.485, 0.456, 0.406]
  source_std: [0.229, 0.224, 0.225]
  licence: Apache-2.0 (timm)
  fetched: true
resnet50:
  net: prototxt/imagenet/resnet50.prototxt
  repository: timm/resnet50.a1_in1k
  revision: "767268603ca0cb0bfe326fa87277f19c419566ef"
  checksum: sha256:773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb
  source_mean: [0.485, 0.456, 0.406]
  source_std: [0.229, 0.224, 0.225]
  licence: Apache-2.0 (timm)
  fetched: true
