title: "Adapter's default on real shifts of tables, texts, sensors and photographs"
suite: shifts
checks:
  auto: {accuracy: 76, harmed: 0.1, coverage: 0.85}
  auto with 30 labels: {accuracy: 84}
goals:
  auto: {accuracy: 78.5, harmed: 0.05, proportion_error: 0.12, calibration_error: 0.08}
  auto with 30 labels: {proportion_error: 0.045}
