title: "A short Table 3, as a regression test"
seeds: 1
set: [max_iter=600, cem_param.start_iter=450]
tasks:
  - {name: U→M, source: usps, target: mnist/test}
rows:
  - name: LeNet source only
    solver: prototxt/digits/solver.prototxt
    set: [method=source]
  - name: WDAN
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan]
checks:
  - {row: WDAN, above: LeNet source only, by: 8}
