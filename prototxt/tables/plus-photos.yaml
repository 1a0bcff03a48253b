title: "wdan-plus on Office-Caltech, with a frozen ResNet-50"
set: [snapshot_after_train=false]
tasks:
  - {name: A→C, source: office-caltech/amazon, target: office-caltech/caltech}
  - {name: W→C, source: office-caltech/webcam, target: office-caltech/caltech}
  - {name: D→C, source: office-caltech/dslr, target: office-caltech/caltech}
  - {name: C→A, source: office-caltech/caltech, target: office-caltech/amazon}
  - {name: C→W, source: office-caltech/caltech, target: office-caltech/webcam}
  - {name: C→D, source: office-caltech/caltech, target: office-caltech/dslr}
rows:
  - name: Source only, with the same dropout
    solver: prototxt/photos/frozen_plus_solver.prototxt
    weights: resnet50
    set: [net=resnet50.prototxt, method=source]
  - name: wdan-plus
    solver: prototxt/photos/frozen_plus_solver.prototxt
    weights: resnet50
    set: [net=resnet50.prototxt, method=wdan]
checks:
  - {row: wdan-plus, at_least: 95}
