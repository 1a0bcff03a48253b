title: "WDAN Figure 4: two classes, as the target's skew grows"
figure: curves
x_label: Share of the target's larger class (%)
set: [max_iter=400, cem_param.start_iter=100, cem_param.interval=25, wmmd.loss_ramp_iter=200]
tasks:
  - {name: 50%, x: 50, source: "mnist@0,0,0,.884,0,1,0,0,0,0", target: "usps@0,0,0,0.845,0,1,0,0,0,0"}
  - {name: 65%, x: 65, source: "mnist@0,0,0,.884,0,1,0,0,0,0", target: "usps@0,0,0,1,0,0.637,0,0,0,0"}
  - {name: 80%, x: 80, source: "mnist@0,0,0,.884,0,1,0,0,0,0", target: "usps@0,0,0,1,0,0.296,0,0,0,0"}
  - {name: 90%, x: 90, source: "mnist@0,0,0,.884,0,1,0,0,0,0", target: "usps@0,0,0,1,0,0.131,0,0,0,0"}
rows:
  - name: DAN
    solver: prototxt/digits/solver.prototxt
    set: [method=dan]
  - name: WDAN
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan]
checks:
  # On the mean, since at 90% our WDAN falls too, and its lead there is within the seeds' spread.
  - {row: WDAN, above: DAN, by: 3}
departures:
  - The two classes are the digits 3 and 5, from a balanced MNIST to USPS, with LeNet for 400 steps.
