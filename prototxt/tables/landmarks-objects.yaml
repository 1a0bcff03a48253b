title: "Landmarks Table 1: Office-Caltech SURF"
tasks:
  - {name: A→C, source: amazon_SURF_L10.mat, target: Caltech10_SURF_L10.mat}
  - {name: A→D, source: amazon_SURF_L10.mat, target: dslr_SURF_L10.mat}
  - {name: A→W, source: amazon_SURF_L10.mat, target: webcam_SURF_L10.mat, dimension: 10}
  - {name: C→A, source: Caltech10_SURF_L10.mat, target: amazon_SURF_L10.mat}
  - {name: C→D, source: Caltech10_SURF_L10.mat, target: dslr_SURF_L10.mat, dimension: 10}
  - {name: C→W, source: Caltech10_SURF_L10.mat, target: webcam_SURF_L10.mat}
  - {name: W→A, source: webcam_SURF_L10.mat, target: amazon_SURF_L10.mat, dimension: 10}
  - {name: W→C, source: webcam_SURF_L10.mat, target: Caltech10_SURF_L10.mat}
  - {name: W→D, source: webcam_SURF_L10.mat, target: dslr_SURF_L10.mat, dimension: 10}
rows:
  - name: No adaptation (linear SVM)
    published: [41.7, 41.4, 34.2, 51.8, 54.1, 46.8, 31.1, 31.5, 70.7]
    classifier: linear-svm
  - name: GFK 1-NN
    published: [42.2, 42.7, 40.7, 44.5, 43.3, 44.7, 31.8, 30.8, 75.6]
    classifier: gfk-1nn
  - name: GFK SVM
    published: [38.8, 43.3, 37.3, 50.2, 40.1, 45.1, 39.1, 34.5, 67.5]
    classifier: gfk-svm
  - name: KMM
    published: [42.2, 42.7, 42.4, 48.3, 53.5, 45.8, 31.9, 29.0, 72.0]
  - name: Landmarks, the paper's setting
    published: [45.5, 47.1, 46.1, 56.7, 57.3, 49.5, 40.2, 35.4, 75.2]
    classifier: landmarks-paper
  - name: Landmarks, default
    published: [45.5, 47.1, 46.1, 56.7, 57.3, 49.5, 40.2, 35.4, 75.2]
    classifier: landmarks
checks:
  - {row: "Landmarks, default", at_least: 50}
departures:
  - The paper's setting is one subspace size, learned kernel weights, and C chosen on the other source rows.
  - The default pools the sizes 10 and 20, averages the kernels, and has C = 1024.
