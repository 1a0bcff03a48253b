title: "What estimating alpha costs where it is not needed"
set: [snapshot_after_train=false]
tasks:
  - {name: M→U, source: mnist, target: usps}
  - {name: U→M, source: usps, target: mnist}
rows:
  - name: DAN
    solver: prototxt/digits/solver.prototxt
    set: [method=dan]
  - name: Estimated alpha alone
    solver: prototxt/digits/solver.prototxt
    set: [pseudo_loss.loss_weight=0, cem_param.estimator=NEIGHBOURS, cem_param.damping=0.5,
          cem_param.start_iter=150, cem_param.interval=75, cem_param.max_rows=3200]
    show_prior_error: true
checks:
  - {row: Estimated alpha alone, above: DAN, by: -1}
