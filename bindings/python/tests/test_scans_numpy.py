"""rnnkit.scans against loops in NumPy. The C++ suites cover the kernels' options and edges."""

import numpy as np
import pytest

from rnnkit import scans

T, N = 9, 3
rng = np.random.default_rng(0)


def draw(*shape):
    return rng.uniform(-0.5, 0.5, shape)


def selective_step(s, x, dt, a, b, c, d, z, dt_bias):
    step = np.log1p(np.exp(dt + dt_bias))[:, None]
    s = np.exp(step * a) * s + step * x[:, None] * b.repeat(3, 0)
    return s, ((s * c.repeat(3, 0)).sum(1) + d * x) * z / (1 + np.exp(-z))


def delta_step(s, q, k, v, log_decay, beta):
    q, k = ((u / np.sqrt((u * u).sum(1, keepdims=True) + 0.1)).repeat(2, 0) for u in (q, k))
    s = np.exp(log_decay)[:, :, None] * s
    s = s + k[:, :, None] * (beta[:, None] * (v - np.einsum("hkv,hk->hv", s, k)))[:, None]
    return s, 2 * np.einsum("hkv,hk->hv", s, q)


def conv_step(s, x, weight, bias):
    window = np.column_stack([s, x])
    y = (window * weight).sum(1) + bias
    return window[:, 1:], y / (1 + np.exp(-y))


# The function, one step, the options, the inputs that have steps, the parameters and the state.
CASES = {
    "selective": (
        scans.selective_scan, selective_step, {"softplus": True},
        {"x": (6,), "dt": (6,), "b": (2, 4), "c": (2, 4), "z": (6,)},
        {"a": (6, 4), "d": (6,), "dt_bias": (6,)}, (6, 4)),
    "matrix": (
        scans.matrix_state, delta_step,
        {"delta_rule": True, "unit_norm": True, "eps": 0.1, "scale": 2},
        {"q": (2, 5), "k": (2, 5), "v": (4, 7), "log_decay": (4, 5), "beta": (4,)}, {}, (4, 5, 7)),
    "conv": (
        scans.causal_conv, conv_step, {"silu": True},
        {"x": (6,)}, {"weight": (6, 3), "bias": (6,)}, (6, 2)),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients(case):
    function, step, options, with_steps, params, state = CASES[case]
    inputs = {name: draw(T, N, *shape) for name, shape in with_steps.items()}
    inputs |= {name: draw(*shape) for name, shape in params.items()} | {"state": draw(N, *state)}
    rows = {"lengths": [9, 0, 6], "resets": draw(T, N) > 0.3, "mask": draw(T, N) < 0.3}

    def loop(given):
        y, last = np.zeros_like(given["v" if case == "matrix" else "x"]), given["state"].copy()
        for t, n in np.ndindex(T, N):
            if t < rows["lengths"][n] and rows["mask"][t, n]:
                now = {name: given[name][t, n] for name in with_steps}
                old = last[n] * ~rows["resets"][t, n]
                last[n], y[t, n] = step(old, **now, **{name: given[name] for name in params})
        return y, last

    y, last, reserve = function(**inputs, **options, **rows, training=True)
    for ours, theirs in zip((y, last), loop(inputs)):
        np.testing.assert_allclose(ours, theirs, atol=1e-13)
    dy, dlast = draw(*y.shape), draw(*last.shape)
    grads = scans.backward(reserve, dy, dlast)
    assert grads.keys() == inputs.keys()
    for name, value in inputs.items():
        change = 1e-6 * draw(*value.shape)
        high, low = (loop(inputs | {name: value + sign * change}) for sign in (1, -1))
        expected = sum((grad * (a - b)).sum() for grad, a, b in zip((dy, dlast), high, low)) / 2
        assert (grads[name] * change).sum() == pytest.approx(expected, rel=1e-6)

    def swapped(name, value):
        return value.swapaxes(0, 1) if name in (*with_steps, "resets", "mask") else value

    turned = {name: swapped(name, value) for name, value in (inputs | rows).items()}
    other = function(**turned, **options, batch_first=True, threads=2, training=True)
    assert np.array_equal(other[0].swapaxes(0, 1), y)
    for name, grad in scans.backward(other[2], dy.swapaxes(0, 1), dlast).items():
        assert np.array_equal(swapped(name, grad), grads[name])


def test_any_strides_and_types_are_taken():
    wide = draw(T, N, 2, 10).astype(np.float32)
    q = wide[::-1, :, :, ::2]
    expected = scans.matrix_state(q.copy(), q.copy(), np.ones((T, N, 2, 3), np.float32))[0]
    y = scans.matrix_state(q, q.astype(">f8"), np.broadcast_to(1, (T, N, 2, 3)))[0]
    assert y.dtype == np.float32 and np.array_equal(y, expected)


def test_bad_input_names_the_cause():
    x, q = draw(T, N, 6), draw(T, N, 2, 5)
    for call, message in [
        (
            lambda: scans.causal_conv(x, draw(5, 3)),
            r"weight has the shape \(5, 3\), but needs \(6, 3\)",
        ),
        (
            lambda: scans.causal_conv(x, draw(6, 3), state=draw(N, 6, 3)),
            r"state .* needs \(3, 6, 2\)",
        ),
        (lambda: scans.causal_conv(x[0], draw(6, 3)), "x .* needs the axes T, N, D"),
        (lambda: scans.causal_conv(x, None), "weight is required"),
        (lambda: scans.causal_conv(x.astype(int), draw(6, 3)), "x is int64"),
        (lambda: scans.causal_conv(x, draw(6, 3), lengths=[1, 2, 10]), r"lengths\[2\] is 10"),
        (lambda: scans.causal_conv(x, draw(6, 3), length=[1]), "length"),
        (lambda: scans.matrix_state(q, q, draw(T, N, 3, 5)), "does not divide heads 3"),
        (lambda: scans.matrix_state(q, q, q, a=q), "both a and b"),
        (
            lambda: scans.backward(scans.matrix_state(q, q, q, training=True)[2], x),
            "dy has the shape",
        ),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
