title: "Eight skews of the target, in both directions"
set: [snapshot_after_train=false]
tasks:
  - {name: M→U even step, source: mnist, target: "usps@.2,1,.2,1,.2,1,.2,1,.2,1"}
  - {name: M→U odd step, source: mnist, target: "usps@1,.1,1,.1,1,.1,1,.1,1,.1"}
  - {name: M→U falling tail, source: mnist, target: "usps@1,.72,.51,.37,.26,.19,.14,.1,.07,.05"}
  - {name: M→U shuffled tail, source: mnist, target: "usps@.6,.28,.1,.36,.46,1,.17,.77,.13,.22"}
  - {name: M→U Dirichlet 2, source: mnist, target: "usps@.91,.65,1,.86,.27,.43,.48,.73,.95,.97"}
  - {name: M→U Dirichlet 1, source: mnist, target: "usps@.27,.13,.7,.16,1,.07,.63,.27,.45,.17"}
  - {name: M→U 2 absent, source: mnist, target: "usps@1,1,1,1,0,1,1,1,1,0"}
  - {name: M→U 5 absent, source: mnist, target: "usps@1,0,1,0,1,0,0,0,1,1"}
  - {name: U→M even step, source: usps, target: "mnist@.2,1,.2,1,.2,1,.2,1,.2,1"}
  - {name: U→M odd step, source: usps, target: "mnist@1,.1,1,.1,1,.1,1,.1,1,.1"}
  - {name: U→M falling tail, source: usps, target: "mnist@1,.72,.51,.37,.26,.19,.14,.1,.07,.05"}
  - {name: U→M shuffled tail, source: usps, target: "mnist@.6,.28,.1,.36,.46,1,.17,.77,.13,.22"}
  - {name: U→M Dirichlet 2, source: usps, target: "mnist@.91,.65,1,.86,.27,.43,.48,.73,.95,.97"}
  - {name: U→M Dirichlet 1, source: usps, target: "mnist@.27,.13,.7,.16,1,.07,.63,.27,.45,.17"}
  - {name: U→M 2 absent, source: usps, target: "mnist@1,1,1,1,0,1,1,1,1,0"}
  - {name: U→M 5 absent, source: usps, target: "mnist@1,0,1,0,1,0,0,0,1,1"}
rows:
  - name: DAN
    solver: prototxt/digits/solver.prototxt
    set: [method=dan]
  - name: Estimated alpha alone
    solver: prototxt/digits/solver.prototxt
    set: [pseudo_loss.loss_weight=0, cem_param.estimator=NEIGHBOURS, cem_param.damping=0.5,
          cem_param.start_iter=150, cem_param.interval=75, cem_param.max_rows=3200]
    show_prior_error: true
  - name: True alpha alone
    solver: prototxt/digits/solver.prototxt
    set: [pseudo_loss.loss_weight=0, cem_param.start_iter=1499]
    given_prior: true
  - name: Source only, augmented
    solver: prototxt/digits/plus_solver.prototxt
    set: [method=source]
  - name: wdan-plus
    solver: prototxt/digits/plus_solver.prototxt
    show_prior_error: true
  - name: True alpha in wdan-plus
    solver: prototxt/digits/plus_solver.prototxt
    given_prior: true
checks:
  - {row: wdan-plus, at_least: 93, prior_error: 0.05}
  - {row: wdan-plus, task: M→U 5 absent, above: "Source only, augmented"}
  - {row: wdan-plus, above: DAN, share: 0.5}
  - {row: Estimated alpha alone, above: DAN, share: 0.667, towards: True alpha alone}
