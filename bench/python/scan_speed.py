"""Times rnnkit's scans and their peers in turns, after checking that they agree.

kernels   the functions alone, beside transformers', a plain loop and ONNX Runtime's
layers    one layer of transformers, with its projections, before and after register
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import onnx
import onnxruntime
import torch
import transformers
from scan_chart import draw_chart
from timing import median_ratio, take_turns
from torch import Tensor, rand, randn
from torch.nn import functional
from transformers.models.mamba import modeling_mamba
from transformers.models.mamba2 import modeling_mamba2
from transformers.models.qwen3_5 import modeling_qwen3_5

import rnnkit.transformers
from rnnkit.torch import scans
from rnnkit.torch.scans._operators import run

Step = Callable[[], Tensor]
# Its name, its tokens, and its contenders with rnnkit first.
Contest = tuple[str, int, dict[str, Step]]

# PyTorch allocates on every call. This keeps freed memory, which spares it the page faults.
KEEP_FREED_MEMORY = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**40}"


def step_of(function: Callable[..., Any], inputs: list[Tensor], trains: bool) -> Step:
    leaves = [tensor.detach().requires_grad_(trains) for tensor in inputs]

    def step() -> Tensor:
        result = function(*leaves)
        y: Tensor = result[0] if isinstance(result, tuple) else result
        if trains:
            torch.autograd.grad(y, leaves, y.detach())
        return y

    return step


def mamba_loop(
    u: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor, z: Tensor, bias: Tensor
) -> Tensor:
    """Its backward is far quicker than that of transformers' function."""
    steps, state, ys = functional.softplus(dt + bias[:, None]), torch.zeros(()), []
    for x, step, b_t, c_t in zip(
        *(tensor.permute(2, 0, 1).contiguous().unbind() for tensor in (u, steps, b, c))
    ):
        state = (step[..., None] * a).exp() * state + (step * x)[..., None] * b_t[:, None]
        ys.append((state * c_t[:, None]).sum(2))
    return (torch.stack(ys, 2) + d[:, None] * u) * functional.silu(z)


def onnx_step(q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, state: Tensor) -> Step:
    """LinearAttention on buffers that are bound once. It updates the state in place."""
    y = torch.empty_like(v)
    inputs = {
        "q": q.flatten(2),
        "k": k.flatten(2),
        "v": v.flatten(2),
        "past": state,
        "g": g,
        "beta": beta,
    }
    outputs = {"y": y.flatten(2), "present": state}
    helper: Any = onnx.helper
    heads = q.shape[2]
    node = helper.make_node(
        "LinearAttention",
        inputs,
        outputs,
        domain="com.microsoft",
        q_num_heads=heads,
        kv_num_heads=heads,
    )
    ends = (
        [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape)
            for name, x in some.items()
        ]
        for some in (inputs, outputs)
    )
    model = helper.make_model(
        helper.make_graph([node], "scan", *ends),
        opset_imports=[helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    for bind, tensors in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, x in tensors.items():
            bind(name, "cpu", 0, onnx.TensorProto.FLOAT, x.shape, x.data_ptr())

    def step(_kept_alive: object = inputs) -> Tensor:
        session.run_with_iobinding(binding)
        return y

    return step


def delta_inputs(n: int, t: int, heads: int, size: int) -> list[Tensor]:
    q, k = (functional.normalize(randn(n, t, heads, size), dim=3) for _ in "qk")
    return [q, k, randn(n, t, heads, size), -0.2 * rand(n, t, heads), rand(n, t, heads)]


def in_place_steps(n: int, t: int, heads: int, size: int) -> dict[str, Step]:
    """ONNX Runtime leaves the norms of q and k to other nodes, so neither side takes them."""
    inputs, state = delta_inputs(n, t, heads, size), randn(n, heads, size, size)
    ours, options = [*inputs, None, None, state.clone()], (True, size**-0.5, False, 1e-6)
    return {
        "rnnkit": lambda: run("matrix_state", ours, options, updates_state=True)[0],
        "ONNX Runtime": onnx_step(*inputs, state=state),  # type: ignore[misc]
    }


def kernel_contests() -> Iterator[Contest]:
    sizes = (
        ("large", 1, 512, 1536, (24, 64, 128), (16, 128)),
        ("small", 8, 128, 256, (4, 64, 64), (4, 64)),
    )
    for size, n, t, d, (h, p, s), delta in sizes:
        mamba = [
            randn(n, d, t),
            randn(n, d, t) - 3,
            -16 * rand(d, 16),
            randn(n, 16, t),
            randn(n, 16, t),
            randn(d),
            randn(n, d, t),
            randn(d),
        ]
        mamba2 = [
            randn(n, t, h, p),
            0.1 * rand(n, t, h),
            -rand(h),
            randn(n, t, 1, s),
            randn(n, t, 1, s),
        ]
        softplus: dict[str, Any] = {"delta_softplus": True}
        norms: dict[str, Any] = {"use_qk_l2norm_in_kernel": True}
        table: dict[str, tuple[list[Tensor], dict[str, Any]]] = {
            "Selective scan": (mamba, {
                "rnnkit": partial(scans.selective_scan_fn, **softplus),
                "transformers": partial(modeling_mamba.mamba_selective_scan, **softplus),
                "a loop": mamba_loop}),
            "Mamba-2": (mamba2, {
                "rnnkit": partial(scans.mamba_chunk_scan_combined, chunk_size=256),
                "transformers": partial(modeling_mamba2.mamba2_chunk_scan, chunk_size=min(t, 256)),
                "transformers, chunks of 64": partial(modeling_mamba2.mamba2_chunk_scan, chunk_size=64)}),
            "Gated delta rule": (delta_inputs(n, t, *delta), {
                "rnnkit": partial(scans.chunk_gated_delta_rule, **norms),
                "transformers": partial(modeling_qwen3_5.torch_chunk_gated_delta_rule, **norms)}),
        }  # fmt: skip
        for name, (inputs, functions) in table.items():
            for trains in (False, True):
                steps = {who: step_of(f, inputs, trains) for who, f in functions.items()}
                if trains and name == "Selective scan" and size == "large":
                    del steps["transformers"]  # Its time goes as the square of T.
                yield f"{name}, {size}, {'training' if trains else 'forward'}", n * t, steps
        yield f"Gated delta rule, {size}, forward", n * t, in_place_steps(n, t, *delta)
        yield f"Gated delta rule, {size}, one step", n, in_place_steps(n, 1, *delta)


def layer_of(family: str, width: int) -> tuple[Any, Any]:
    """The layer and its config. A width of 768 gives a published model's sizes."""
    is_small = width == 128
    if family == "Mamba":
        config: Any = transformers.MambaConfig(hidden_size=width, num_hidden_layers=1)
        return transformers.MambaModel(config).layers[0].mixer, config
    if family == "Mamba-2":
        sizes: Any = {"state_size": 64, "chunk_size": 64} if is_small else {"state_size": 128}
        config = transformers.Mamba2Config(
            hidden_size=width,
            num_heads=width // 32,
            n_groups=1,
            num_hidden_layers=1,
            vocab_size=8,
            **sizes,
        )
        return transformers.Mamba2Model(config).layers[0].mixer, config
    heads, size = (4, 64) if is_small else (16, 128)
    config = transformers.Qwen3_5TextConfig(
        hidden_size=width if is_small else 1024, num_hidden_layers=1, layer_types=["linear_attention"],
        linear_num_key_heads=heads, linear_num_value_heads=heads, linear_key_head_dim=size, linear_value_head_dim=size,
    )  # fmt: skip
    return modeling_qwen3_5.Qwen3_5GatedDeltaNet(config, 0), config


def layer_step(layer: Any, config: Any, x: Tensor, use: str) -> Step:
    cache = transformers.DynamicCache(config=config) if use == "token" else None

    def step() -> Tensor:
        with torch.set_grad_enabled(use == "training"):
            y: Tensor = layer.train(True)(x) if use == "training" else layer(x, cache)
        if use == "training":
            layer.zero_grad()
            y.square().sum().backward()
        return y

    layer.eval()
    if use == "token":
        step()  # It starts the cache.
    return step


def with_functions(functions: dict[tuple[Any, str], Any], step: Step) -> Tensor:
    """Each side pays the same to swap them in, which is far less than register takes."""
    for place, function in functions.items():
        setattr(*place, function)
    return step()


def layer_contests() -> Iterator[Contest]:
    uses = (
        ("prompt", 768, 1, 512),
        ("training", 128, 8, 128),
        ("token", 768, 1, 1),
        ("token", 128, 1, 1),
    )
    for family in ("Mamba", "Mamba-2", "Qwen3.5"):
        for use, width, n, t in uses:
            layer, config = layer_of(family, width)
            x = randn(n, t, config.hidden_size)
            rnnkit.transformers.register(layer)
            theirs = dict(rnnkit.transformers._replaced)
            ours = {place: getattr(*place) for place in theirs}
            steps: dict[str, Step] = {
                who: partial(with_functions, functions, layer_step(layer, config, x, use))
                for who, functions in (("rnnkit", ours), ("transformers", theirs))
            }
            yield f"{family}, width {config.hidden_size}, {use}", n * t, steps
            rnnkit.transformers.unregister()


def report(contests: Iterator[Contest], rounds: int) -> dict[str, dict[str, float]]:
    """Returns the speed-up in each contest over each peer."""
    print(f"{'':44}{'Peer':28}{'rnnkit, us a token':>20}{'Peer':>10}{'Speed-up':>10}")
    speed_ups: dict[str, dict[str, float]] = {}
    for name, tokens, steps in contests:
        ours, *peers = (step().detach().clone() for step in steps.values())
        for y in peers:
            if (ours - y).norm() > 1e-4 * y.norm():
                sys.exit(f"{name}: the results differ")
        # A step is mostly the call, so each side is credited with that of a state of one value.
        bare = in_place_steps(1, 1, 1, 1) if name.endswith("one step") else {}
        times = take_turns([*steps.values(), *bare.values()], rounds)
        calls = times[len(steps) :] or [[0.0] * rounds] * len(steps)
        own, *others = (
            [(whole - call) * 1e6 / tokens for whole, call in zip(*pair)]
            for pair in zip(times, calls)
        )
        for who, theirs in zip(list(steps)[1:], others):
            ratio = speed_ups.setdefault(name, {})[who] = median_ratio(theirs, own)
            print(
                f"{name:44}{who:28}{median(own):20.2f}{median(theirs):10.2f}{ratio:10.2f}",
                flush=True,
            )
    return speed_ups


def main() -> None:
    if "GLIBC_TUNABLES" not in os.environ:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"GLIBC_TUNABLES": KEEP_FREED_MEMORY})
    parser = argparse.ArgumentParser(
        "./run compare scans",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("what", choices=["kernels", "layers"], nargs="?", default="kernels")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, help="an SVG file for the speed-ups")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    contests = kernel_contests() if options.what == "kernels" else layer_contests()
    speed_ups = report(contests, options.rounds)
    if options.chart:
        draw_chart(speed_ups, options.chart)


if __name__ == "__main__":
    main()
