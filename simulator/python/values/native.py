"""The functions of simulator/machine/values.cpp."""

import ctypes

_library = ctypes.PyDLL("libgpumemtrace_machine.so")

wrap_kernel = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
    ("gpumemtrace_simulator_wrap_kernel", _library)
)
expect_count = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(("gpumemtrace_simulator_expect_count", _library))
foreign_launches = ctypes.PYFUNCTYPE(ctypes.c_uint64)(("gpumemtrace_simulator_foreign_launches", _library))
