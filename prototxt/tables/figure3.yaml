title: "WDAN Figure 3: accuracy against lambda on W→C"
figure: curves
x_label: λ
set: [snapshot_after_train=false]
tasks:
  - {name: "0", x: 0, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0]}
  - {name: "0.1", x: 0.1, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0.1]}
  - {name: "0.4", x: 0.4, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=0.4]}
  - {name: "2", x: 2, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=2]}
  - {name: "5", x: 5, source: office-caltech/webcam, target: office-caltech/caltech, set: [wmmd.loss_weight=5]}
rows:
  - name: VGG-16 DAN
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=dan]
  - name: VGG-16 WDAN
    solver: prototxt/photos/vgg16_solver.prototxt
    weights: vgg16
    set: [method=wdan, cem_param.estimator=COUNTS, cem_param.start_iter=200, cem_param.interval=20]
departures:
  - The net is the frozen VGG-16 of Table 1 with the paper's estimator, and the grid has four of the paper's values and one beyond them.
