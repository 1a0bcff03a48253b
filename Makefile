# ONNX Runtime and h5py have no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test gpu lint generated schema install

demo: install
	$(BIN)/wmmd-solve --solver prototxt/quickstart/solver.prototxt

test: install
	$(BIN)/pytest $(PYTEST_FLAGS)

# Without a GPU, try it with GPU_FLAGS="--device cpu --brief".
gpu: install
	$(BIN)/python benchmarks/gpu.py $(GPU_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

generated: install
	$(BIN)/python scripts/write_recipes.py
	$(BIN)/python scripts/write_layer_reference.py

# An older compiler, because its output also loads on newer protobuf runtimes and not the reverse.
schema:
	$(PYTHON) -m venv build/protoc
	build/protoc/bin/python -m pip install --quiet grpcio-tools==1.76.0
	build/protoc/bin/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. \
		wmmd_caffe_compat/formats/caffe.proto
