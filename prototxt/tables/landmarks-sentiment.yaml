title: "Landmarks Table 3: sentiment"
tasks:
  - {name: K→D, source: kitchen_400.mat, target: dvd_400.mat}
  - {name: D→B, source: dvd_400.mat, target: books_400.mat}
  - {name: B→E, source: books_400.mat, target: elec_400.mat}
  - {name: E→K, source: elec_400.mat, target: kitchen_400.mat}
rows:
  - name: No adaptation (linear SVM)
    published: [72.7, 73.4, 73.0, 81.4]
    classifier: linear-svm
  - name: GFK SVM
    published: [69.0, 71.3, 68.4, 78.2]
    classifier: gfk-svm
  - name: KMM
    published: [72.2, 78.6, 76.9, 83.5]
  - name: Landmarks, the paper's setting
    published: [75.1, 79.0, 78.5, 83.4]
    classifier: landmarks-paper
  - name: Landmarks, default
    published: [75.1, 79.0, 78.5, 83.4]
    classifier: landmarks
checks:
  - {row: "Landmarks, default", at_least: 78.5}
departures:
  - The paper's setting is one subspace size, learned kernel weights, and C chosen on the other source rows.
  - The default pools the sizes 10 and 20, averages the kernels, and has C = 1024.
  - The features are skada-bench's files, which may not be the authors' own.
