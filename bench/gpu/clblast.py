"""CLBlast's float32 GEMM, through its C interface. It needs libclblast and pyopencl."""

import ctypes
import ctypes.util
from ctypes import c_char_p, c_float, c_size_t, c_void_p
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl

Matrix = npt.NDArray[np.float32]
ROW_MAJOR, NO_TRANSPOSE, SINGLE = 101, 111, 32


def is_installed() -> bool:
    return ctypes.util.find_library("clblast") is not None


class Gemm:
    """`a @ b`, with both on the device."""

    def __init__(self, device: Any, a: Matrix, b: Matrix) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("clblast"))
        self._device = device
        self._context = context = cl.Context([device])  # Some drivers would not keep it for the queue.
        self._queue = cl.CommandQueue(context)
        self._sizes = (a.shape[0], b.shape[1], a.shape[1])
        self._result = np.zeros(self._sizes[:2], np.float32)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._buffers = [cl.Buffer(context, flags, hostbuf=matrix) for matrix in (a, b, self._result)]

    def override(self, kernel: str, settings: dict[str, int]) -> None:
        names = (c_char_p * len(settings))(*(name.encode() for name in settings))
        values = (c_size_t * len(settings))(*settings.values())
        device = c_void_p(self._device.int_ptr)
        self._check(
            self._library.CLBlastOverrideParameters(
                device, kernel.encode(), SINGLE, c_size_t(len(settings)), names, values
            )
        )

    def run(self, times: int = 1) -> None:
        rows, columns, depth = map(c_size_t, self._sizes)
        a, b, c = ((c_void_p(buffer.int_ptr), c_size_t(0)) for buffer in self._buffers)
        queue = c_void_p(self._queue.int_ptr)
        operands = (c_float(1), *a, depth, *b, columns, c_float(0), *c, columns, ctypes.byref(queue), None)
        for _ in range(times):
            self._check(
                self._library.CLBlastSgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, rows, columns, depth, *operands)
            )
        self._queue.finish()

    def result(self) -> Matrix:
        cl.enqueue_copy(self._queue, self._result, self._buffers[2])
        return self._result

    @staticmethod
    def _check(status: int) -> None:
        if status != 0:
            raise RuntimeError(f"CLBlast failed with status {status}")
