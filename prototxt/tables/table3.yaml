title: "WDAN Table 3: digits"
seeds: 5
tasks:
  - {name: M→S, source: mnist, target: svhn}
  - {name: S→M, source: svhn, target: mnist}
  - {name: M→U, source: mnist, target: usps}
  - {name: U→M, source: usps, target: mnist}
rows:
  - name: LeNet source only
    published: [17.2, 56.8, 61.5, 46.5]
    solver: prototxt/digits/solver.prototxt
    set: [method=source]
  - name: SA
    published: [21.1, 59.3, 55.0, 51.6]
    solver: prototxt/digits/solver.prototxt
    set: [method=source]
    classifier: subspace-alignment
  - name: DDC
    solver: prototxt/digits/solver.prototxt
    set: [method=ddc]
  - name: DAN
    published: [19.3, 65.2, 69.1, 60.5]
    solver: prototxt/digits/solver.prototxt
    set: [method=dan]
  - name: WDAN
    published: [23.4, 67.4, 72.6, 65.4]
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan]
  - name: WDAN by the vote
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan, cem_param.estimator=NEIGHBOURS]
  - name: WDAN*
    solver: prototxt/digits/solver.prototxt
    set: [method=wdan]
    given_prior: true
checks:
  - {row: WDAN, task: M→U, at_least: 72.6}
  - {row: WDAN, task: U→M, at_least: 65.4}
  - {row: WDAN by the vote, task: M→U, above: DAN, by: 3.5}  # the paper's margin
departures:
  - All digits are grey and resized to 28x28. There is no augmentation.
  - MMD uses the quadratic estimator, and lambda ramps up over the first 500 of 1,500 steps.
  - Alpha is first estimated at step 750, then every 50 steps from the next 1,600 target rows.
  - The row "by the vote" takes pseudo-labels and proportions from the neighbour vote, which is not in the paper.
  - SA uses 20 dimensions of the source-only net's ip1 and one nearest neighbour.
  - The paper does not give its lambda and gamma. Here they are 2 and 0.1 for all tasks.
  - 5 seeds by default, not 10.
