title: "The quick start"
tasks:
  - {name: MNIST→optical skew A, source: mnist5k, target: optdigits@skew-a}
rows:
  - name: Source only
    solver: prototxt/quickstart/solver.prototxt
    set: [method=source, distort.include.stage=never]
  - name: Source only, augmented
    solver: prototxt/quickstart/solver.prototxt
    set: [method=source]
  - name: wdan-plus
    solver: prototxt/quickstart/solver.prototxt
    set: [method=wdan]
    show_prior_error: true
checks:
  - {row: wdan-plus, at_least: 88}
  - {row: wdan-plus, above: Source only, by: 5}
  - {row: wdan-plus, above: "Source only, augmented", by: 5}
