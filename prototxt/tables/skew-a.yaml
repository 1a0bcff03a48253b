title: "MNIST to USPS with 80% of the digits 5 to 9 removed"
tasks:
  - {name: M→U skew A, source: mnist, target: usps@skew-a}
rows:
  - name: DAN
    solver: prototxt/digits/solver.prototxt
    set: [method=dan]
  - name: WDAN
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan]
checks:
  - {row: WDAN, above: DAN, by: 5}
