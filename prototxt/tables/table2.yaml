title: "WDAN Table 2: ImageCLEF"
set: [snapshot_after_train=false, classifier.inner_product_param.num_output=12]
tasks:
  - {name: P→C, source: imageclef/pascal, target: imageclef/caltech}
  - {name: B→C, source: imageclef/bing, target: imageclef/caltech}
  - {name: C→B, source: imageclef/caltech, target: imageclef/bing}
  - {name: P→B, source: imageclef/pascal, target: imageclef/bing}
  - {name: C→P, source: imageclef/caltech, target: imageclef/pascal}
  - {name: B→P, source: imageclef/bing, target: imageclef/pascal}
rows:
  - name: GoogLeNet source only
    published: [91.0, 92.4, 61.2, 55.3, 61.2, 58.1]
    solver: prototxt/photos/solver.prototxt
    weights: googlenet
    set: [net=googlenet.prototxt, method=source]
  - name: GoogLeNet DDC
    published: [91.2, 92.6, 62.0, 54.3, 61.7, 58.6]
    solver: prototxt/photos/solver.prototxt
    weights: googlenet
    set: [net=googlenet.prototxt, method=ddc]
  - name: GoogLeNet DAN
    published: [91.4, 93.0, 62.5, 54.5, 62.2, 59.0]
    solver: prototxt/photos/solver.prototxt
    weights: googlenet
    set: [net=googlenet.prototxt, method=dan]
  - name: GoogLeNet WDAN
    published: [91.4, 93.8, 62.9, 55.2, 65.0, 59.5]
    solver: prototxt/photos/solver.prototxt
    weights: googlenet
    set: [net=googlenet.prototxt, method=wdan]
  - name: GoogLeNet WDAN*
    solver: prototxt/photos/solver.prototxt
    weights: googlenet
    set: [net=googlenet.prototxt, method=wdan]
    given_prior: true
checks:
  - {row: GoogLeNet WDAN, at_least: 71.3}
departures:
  - The auxiliary classifiers of GoogLeNet are left out.
  - Lambda and gamma are untuned, and there are 3 seeds by default, not 10.
