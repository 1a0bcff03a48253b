title: "WDAN Figure 5: the target's class scores on D→C, by t-SNE"
figure: tsne
seeds: 1
set: [snapshot_after_train=false]
tasks:
  - {name: D→C, source: office-caltech/dslr, target: office-caltech/caltech}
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
  - The net is the frozen VGG-16 of Table 1 with the paper's estimator.
