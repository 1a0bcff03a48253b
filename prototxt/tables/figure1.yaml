title: "WDAN Figure 1: class proportions of the digit sets"
figure: priors
tasks:
  - {name: M→U, source: mnist, target: usps}
  - {name: M→S, source: mnist, target: svhn}
