title: "Two small families of the real shifts"
suite: shifts
families: [gas_drift, heart_hospital]
checks:
  auto: {accuracy: 72, harmed: 0.25}
  auto with 30 labels: {accuracy: 88}
