"""ONNX Runtime's exceptions, each of which is also a ferrule.Error."""

from typing import NoReturn

from ferrule import Error


class Fail(Error): ...


class InvalidArgument(Error): ...


class NoSuchFile(Error): ...


class NoModel(Error): ...


class EngineError(Error): ...


class RuntimeException(Error): ...


class InvalidProtobuf(Error): ...


class ModelLoaded(Error): ...


class NotImplemented(Error): ...


class InvalidGraph(Error): ...


class EPFail(Error): ...


class ModelLoadCanceled(Error): ...


class ModelRequiresCompilation(Error): ...


class NotFound(Error): ...


class DeviceReset(Error): ...


# Which exception ONNX Runtime raises for a node depends on the node's kernel. These two are all of the candidates, so
# that whichever a program expects, it catches them.
class ModelRefused(Fail, InvalidGraph, NotImplemented): ...


class RunFailed(Fail, InvalidArgument, RuntimeException): ...


class MissingInputs(InvalidArgument, ValueError): ...


def refuse(feature: str) -> NoReturn:
    raise NotImplemented(f"ferrule does not support {feature}")  # noqa: F901
