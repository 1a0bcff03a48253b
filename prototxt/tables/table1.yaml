title: "WDAN Table 1: Office-Caltech"
set: [snapshot_after_train=false]
tasks:
  - {name: A→C, source: office-caltech/amazon, target: office-caltech/caltech}
  - {name: W→C, source: office-caltech/webcam, target: office-caltech/caltech}
  - {name: D→C, source: office-caltech/dslr, target: office-caltech/caltech}
  - {name: C→A, source: office-caltech/caltech, target: office-caltech/amazon}
  - {name: C→W, source: office-caltech/caltech, target: office-caltech/webcam}
  - {name: C→D, source: office-caltech/caltech, target: office-caltech/dslr}
rows:
  - name: AlexNet source only
    published: [84.0, 77.9, 81.0, 91.3, 83.2, 89.1]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=source]
  - name: AlexNet LapCNN
    published: [83.6, 77.8, 80.6, 92.1, 81.6, 87.8]
  - name: AlexNet DDC
    published: [84.3, 76.9, 80.5, 91.3, 85.5, 89.1]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=ddc]
  - name: AlexNet DAN
    published: [86.0, 81.5, 82.0, 92.0, 92.6, 90.5]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=dan]
  - name: AlexNet WDAN
    published: [86.9, 84.1, 83.9, 93.1, 93.6, 93.4]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=wdan]
  - name: AlexNet WDAN*
    published: [87.1, 85.1, 85.2, 93.2, 93.5, 94.5]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=wdan]
    given_prior: true
  - name: GoogLeNet source only
    published: [91.3, 88.2, 88.9, 95.2, 92.5, 94.7]
    solver: prototxt/photos/googlenet_top_solver.prototxt
    weights: googlenet
    set: [method=source]
  - name: GoogLeNet DDC
    published: [91.4, 88.7, 89.0, 95.3, 93.0, 94.9]
    solver: prototxt/photos/googlenet_top_solver.prototxt
    weights: googlenet
    set: [method=ddc]
  - name: GoogLeNet DAN
    published: [91.4, 89.7, 89.1, 95.5, 93.1, 95.3]
    solver: prototxt/photos/googlenet_top_solver.prototxt
    weights: googlenet
    set: [method=dan]
  - name: GoogLeNet WDAN
    published: [92.2, 91.0, 89.8, 95.5, 95.4, 95.5]
    solver: prototxt/photos/googlenet_top_solver.prototxt
    weights: googlenet
    set: [method=wdan]
  - name: VGG-16 source only
    published: [89.6, 88.1, 85.4, 93.7, 94.3, 93.7]
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=source]
  - name: VGG-16 DAN
    published: [91.2, 90.6, 87.1, 95.7, 95.3, 94.7]
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=dan]
  - name: VGG-16 WDAN
    published: [91.4, 91.0, 89.0, 95.7, 95.8, 95.9]
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=wdan]
  - name: VGG-16 WDAN by counts
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=wdan, cem_param.estimator=COUNTS, cem_param.start_iter=200, cem_param.interval=20]
  - name: VGG-16 DDC
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=ddc]
  - name: VGG-16 WDAN*
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=wdan]
    given_prior: true
checks:
  - {row: GoogLeNet WDAN, at_least: 93.2}
  - {row: GoogLeNet WDAN, above: GoogLeNet DAN}
  - {row: GoogLeNet WDAN, above: GoogLeNet source only}
  - {row: VGG-16 WDAN, at_least: 93.1}
  - {row: VGG-16 WDAN, above: VGG-16 DAN}
  - {row: VGG-16 DAN, above: VGG-16 source only}
departures:
  - GoogLeNet trains only its last inception block and the classifier, for 200 steps, without side classifiers. MMD acts on that block's pooled output and on the classifier.
  - VGG-16 has torchvision's weights (timm/vgg16.tv_in1k), not Oxford's. Only its classifier trains, without dropout and with strong weight decay, and MMD acts on it.
  - Neither has random crops or mirroring, so that the frozen layers run once. GoogLeNet sees each image resized to 224x224, and VGG-16 the centre of one resized to 256x256. Their classifiers read features that are normalised row by row.
  - Both take pseudo-labels and proportions from the neighbour vote. The row "by counts" takes them from the net's own predictions, as the paper does.
  - The paper does not give its lambda and gamma. Both have 2 and 1.
  - 3 seeds by default, not 10.
