"""ferrule as an `onnx.backend`. It needs the onnx package: `pip install ferrule[onnx]`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ferrule import Error, Session, load


class BackendRep(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [port.name for port in session.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs in order, which also take a name as their index."""
        arrays = self.session.run(inputs)
        return self._outputs(*(arrays[port.name] for port in self.session.outputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Of the keywords, those of `ferrule.load` have an effect."""
        if not cls.supports_device(device):
            raise Error(f"ferrule runs on the CPU, not on {device}")
        options = {
            key: kwargs[key] for key in ("threads", "backends", "states", "custom_ops", "precision") if key in kwargs
        }
        return BackendRep(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The keyword `opset_version` is the onnx package's latest by default."""
        given = inputs if isinstance(inputs, dict) else dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        sources = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        sinks = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = onnx.helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", sources, sinks), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
