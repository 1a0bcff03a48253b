title: "wdan-plus on digits"
tasks:
  - {name: M→U, source: mnist, target: usps}
  - {name: U→M, source: usps, target: mnist}
rows:
  - name: Source only, augmented
    solver: prototxt/digits/plus_solver.prototxt
    set: [method=source]
  - name: wdan-plus
    solver: prototxt/digits/plus_solver.prototxt
    set: [method=wdan]
    show_prior_error: true
  - name: True alpha in wdan-plus
    solver: prototxt/digits/plus_solver.prototxt
    set: [method=wdan]
    given_prior: true
checks:
  - {row: wdan-plus, task: M→U, at_least: 98.0}
  - {row: wdan-plus, task: U→M, at_least: 97.5}
