title: "WDAN Figure 3: accuracy against lambda on W→C"
figure: curves
x_label: λ
set: [snapshot_after_train=false]
tasks:
  - {name: "0", x: 0, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0]}
  - {name: "0.1", x: 0.1, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0.1]}
  - {name: "0.4", x: 0.4, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0.4]}
  - {name: "1", x: 1, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=1]}
  - {name: "2", x: 2, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=2]}
rows:
  - name: VGG-16 DAN
    solver: prototxt/photos/frozen_solver.prototxt
    weights: vgg16
    set: [net=vgg16.prototxt, method=dan]
  - name: VGG-16 WDAN
    solver: prototxt/photos/frozen_solver.prototxt
    weights: vgg16
    set: [net=vgg16.prototxt, method=wdan]
departures:
  - The net is the frozen VGG-16 of Table 1, and the grid has 5 of the 10 values.
