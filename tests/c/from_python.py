"""Calls the shared library through ctypes alone. Takes its path."""

import ctypes as c
import math
import sys


class Memory(c.Structure):
    _fields_ = (("data", c.c_void_p), ("bytes", c.c_size_t))


class Error(c.Structure):
    _fields_ = (("error_number", c.c_int32), ("message", c.c_char * 252))


def memory(array):
    return Memory(c.addressof(array), c.sizeof(array))


library, error = c.CDLL(sys.argv[1]), Error()


def call(name, *arguments):
    if getattr(library, f"rnnkit_{name}")(*arguments, c.byref(error)) != 0:
        raise ValueError(error.message.decode())


DOUBLE, ONE = 2, c.c_int64(1)
config, stream = c.c_void_p(), c.c_void_p()
w_ih, w_hh, b_ih, b_hh = params = (c.c_double * 4)(0.5, -0.75, 0.125, 0.25)
call("config_create", DOUBLE, b"rnn_tanh", ONE, ONE, c.byref(config))
call("stream_open", config, memory(params), None, c.byref(stream))
library.rnnkit_config_free(config)

x, y = (c.c_double * 3)(1, -2, 3), (c.c_double * 3)()
call("stream_process", stream, c.c_int64(3), memory(x), memory(y), None, c.c_size_t(0))
h = 0.0
for value, result in zip(x, y):
    h = math.tanh(w_ih * value + b_ih + w_hh * h + b_hh)
    assert math.isclose(result, h, rel_tol=1e-14), (result, h)

try:
    call("stream_process", stream, c.c_int64(4), memory(x), memory(y), None, c.c_size_t(0))
    raise AssertionError("a short x was taken")
except ValueError as refusal:
    assert str(refusal) == "x has 24 bytes, but needs 32", refusal
library.rnnkit_stream_free(stream)
