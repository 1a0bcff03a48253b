title: "WDAN Table 4: Office-31"
set: [snapshot_after_train=false, classifier.inner_product_param.num_output=31]
tasks:
  - {name: A→W, source: office31/amazon, target: office31/webcam}
  - {name: D→W, source: office31/dslr, target: office31/webcam}
  - {name: W→D, source: office31/webcam, target: office31/dslr}
  - {name: A→D, source: office31/amazon, target: office31/dslr}
  - {name: D→A, source: office31/dslr, target: office31/amazon}
  - {name: W→A, source: office31/webcam, target: office31/amazon}
rows:
  - name: AlexNet source only
    published: [60.4, 94.0, 92.2, 58.6, 46.0, 49.0]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=source]
  - name: AlexNet DAN
    published: [66.0, 94.3, 95.2, 63.2, 50.0, 51.1]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=dan]
  - name: AlexNet WDAN
    published: [66.8, 95.9, 98.7, 64.5, 53.8, 52.7]
    solver: prototxt/photos/solver.prototxt
    weights: caffenet
    set: [net=caffenet.prototxt, method=wdan]
  - name: ResNet-18 source only
    solver: prototxt/photos/frozen_solver.prototxt
    weights: resnet18
    set: [net=resnet18.prototxt, method=source]
  - name: ResNet-18 DAN
    solver: prototxt/photos/frozen_solver.prototxt
    weights: resnet18
    set: [net=resnet18.prototxt, method=dan]
  - name: ResNet-18 WDAN
    solver: prototxt/photos/frozen_solver.prototxt
    weights: resnet18
    set: [net=resnet18.prototxt, method=wdan]
checks:
  - {row: AlexNet WDAN, at_least: 72.1}
  - {row: ResNet-18 WDAN, above: ResNet-18 source only}
departures:
  - ResNet-18 (timm/resnet18.a1_in1k) is not in the paper, and its rows do not compare with AlexNet's.
  - In it, all layers but the classifier are frozen and run without dropout; MMD acts on the classifier.
  - Images are resized to 224x224, with no crop or mirroring.
  - The paper does not give its lambda and gamma. One setting serves all tasks here.
  - 3 seeds by default, not 10.
