"""A backbone's ONNX graph: making it from a torch module, and finding it in a saved model."""

import io
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.errors import InputError, require

from .base import Request, Runtime, register
from .images import ImageBackbone

if TYPE_CHECKING:
    from onnx import ModelProto

MODEL_FILE, INPUT, OUTPUT = "model.onnx", "data", "rows"
TRACED_OPSET = 20  # the newest that torch's tracing exporter writes
TOLERANCE = 1e-3


class Normalized(torch.nn.Module):
    """`backbone` with the mean and scale built in, and one row for each input."""

    def __init__(self, backbone: torch.nn.Module, preprocessing: Preprocessing | None) -> None:
        super().__init__()
        self.backbone, self.mean, self.gain = backbone, torch.zeros(()), torch.ones(())
        if preprocessing and (preprocessing.mean or preprocessing.std or preprocessing.scale != 1):
            shape = 1, 1 if preprocessing.form.color is False else 3, 1, 1
            self.mean = torch.tensor(preprocessing.mean_at(shape)).float()
            self.gain = torch.tensor(preprocessing.gain_at(shape)).float()
        self.eval()

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        found = self.backbone((data - self.mean.to(data.device)) * self.gain.to(data.device))
        found = found if isinstance(found, torch.Tensor) else found[0]
        if found.ndim == 4:  # a map for each channel
            return found.float().mean((2, 3))
        return (
            found.float().mean(1) if found.ndim == 3 else found.float().reshape(found.shape[0], -1)
        )


def traced(module: torch.nn.Module, shape: tuple[int, ...]) -> ModelProto:
    """For inputs of (N, *shape). The weights keep their names, and the result is checked."""
    import onnx

    from wmmd_caffe_compat.net.onnx.graph import IR_VERSION, OPSET
    from wmmd_caffe_compat.net.onnx.runtime import onnx_session

    device = next(module.parameters(), torch.zeros(())).device
    data = 255 * torch.rand(3, *shape, generator=torch.Generator().manual_seed(0)).to(device)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            # Tracing takes a second, where the exporter that follows torch.export takes many.
            torch.onnx.export(
                module,
                (data[:2],),
                file := io.BytesIO(),  # type: ignore[arg-type]
                dynamo=False,
                opset_version=TRACED_OPSET,
                do_constant_folding=False,
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_axes={INPUT: {0: "batch"}, OUTPUT: {0: "batch"}},
            )
            expected = module(data).cpu().numpy()
        model = onnx.version_converter.convert_version(
            onnx.load_from_string(file.getvalue()), OPSET
        )
        model.ir_version = IR_VERSION
        model.graph.ClearField("value_info")
        model.graph.output[0].CopyFrom(rows_info(expected.shape[1]))
        (found,) = onnx_session(model.SerializeToString()).run(None, {INPUT: data.cpu().numpy()})
        error = np.abs(found - expected).max() / (np.abs(expected).max() or 1)
    except Exception as fault:  # the exporter's and ONNX Runtime's errors share no narrower base
        raise InputError(f"the backbone has no form in ONNX ({str(fault)[:200]})") from fault
    require(error < TOLERANCE, f"the backbone's form in ONNX is off by {error:.2g}")
    return model


def rows_info(width: int) -> Any:
    import onnx

    return onnx.helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, ["batch", width])


def read_graph(path: Path) -> ModelProto:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load(path, load_external_data=False)
    except (OSError, DecodeError) as error:
        raise InputError(f"{path}: holds the backbone, and cannot be read ({error})") from None


class Session:
    """Runs the part of a saved graph that makes the rows."""

    def __init__(self, path: Path, width: int, runtime: Runtime) -> None:
        import onnx

        model = read_graph(path)
        require(any(OUTPUT in x.output for x in model.graph.node), f"{path}: lacks the backbone")
        model.graph.value_info.append(rows_info(width))
        self.model = onnx.utils.Extractor(model).extract_model([INPUT], [OUTPUT])
        self._is_gpu = runtime.options.device.type == "cuda"

    @cached_property
    def _session(self) -> Any:
        from wmmd_caffe_compat.net.onnx.runtime import onnx_session

        return onnx_session(self.model.SerializeToString(), self._is_gpu)

    def __getstate__(self) -> dict[str, Any]:
        """ONNX Runtime's session cannot be pickled, and is made again."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __call__(self, data: torch.Tensor) -> np.ndarray:
        return self._session.run(None, {INPUT: data.contiguous().numpy()})[0]


@register
class SavedGraph(ImageBackbone):
    """What an image backbone that cannot be built again comes back as: its part of model.onnx."""

    kind = "graph"

    def __init__(self, description: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._description, width = description, description["width"]
        preprocessing = Preprocessing.from_dict(description["preprocessing"])
        super().__init__(preprocessing, (width,), runtime, description["identity"])
        self._session = Session(folder / MODEL_FILE, width, runtime)

    @classmethod
    def fit(cls, request: Request) -> None:
        return None

    @classmethod
    def load(cls, description: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        return cls(description, folder, runtime)

    @staticmethod
    def settings_of(backbone: ImageBackbone, identity: str) -> dict[str, Any]:
        return {
            "kind": SavedGraph.kind,
            "width": len(backbone.columns),
            "preprocessing": backbone.preprocessing.to_dict(),
            "identity": identity,
            "notes": backbone.notes(),
        }

    def settings(self) -> dict[str, Any]:
        return dict(self._description)

    def _encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return self._session(self._as_input(pixels))

    def notes(self) -> list[str]:
        return list(self._description["notes"])

    def onnx(self) -> ModelProto:
        return self._session.model
