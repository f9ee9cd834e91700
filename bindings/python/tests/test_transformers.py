"""rnnkit.transformers on small random models, against the same models without it."""

import importlib
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from agreement import assert_near
from transformers.models.mamba import modeling_mamba

import rnnkit
from rnnkit.torch.scans import _calls

SMALL = {
    "vocab_size": 50, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.1,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
}  # fmt: skip
MAMBA2 = {
    "mamba_n_heads": 4,
    "mamba_d_head": 16,
    "mamba_n_groups": 2,
    "mamba_d_state": 8,
    "mamba_chunk_size": 4,
}
DELTA = {
    "layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2,
    "linear_num_value_heads": 4, "linear_key_head_dim": 8, "linear_value_head_dim": 12,
}  # fmt: skip
FAMILIES = {
    "mamba": {},
    "falcon_mamba": {},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "num_experts_per_tok": 1},
    "mamba2": {"num_heads": 8, "n_groups": 2, "state_size": 8, "chunk_size": 4},
    "bamba": MAMBA2 | {"attn_layer_indices": [1]},
    "falcon_h1": MAMBA2 | {"mamba_d_ssm": 64},
    "qwen3_5_text": DELTA,
    "olmo_hybrid": DELTA,
    "kimi_linear": {"layer_types": ["linear_attention", "full_attention"], "linear_num_heads": 2, "linear_head_dim": 8,
                    "mlp_layer_types": ["dense"] * 2, "num_key_value_heads": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}  # fmt: skip


@pytest.fixture(autouse=True)
def unregistered():
    yield
    rnnkit.transformers.unregister()


@pytest.fixture
def calls(monkeypatch):
    """The kernels that have run."""
    seen, start = [], _calls.Job.__init__
    monkeypatch.setattr(
        _calls.Job, "__init__", lambda job, *a: (seen.append(a[0]), start(job, *a))[1]
    )
    return seen


def small(family):
    config = transformers.AutoConfig.for_model(family, **SMALL | FAMILIES[family])
    return transformers.AutoModelForCausalLM.from_config(config)


def left_padded():
    mask = torch.arange(11) >= torch.tensor([[0], [4]])
    return {"input_ids": torch.randint(3, 50, (2, 11)) * mask, "attention_mask": mask.long()}


def behaviour(model, batch):
    results = {}
    model.train().zero_grad()
    results["loss"] = model(**batch, labels=batch["input_ids"], use_cache=False).loss
    results["loss"].backward()
    results |= {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
    with torch.no_grad():
        written = model.eval().generate(**batch, max_new_tokens=5, min_new_tokens=5, do_sample=False,
                                        output_logits=True, return_dict_in_generate=True)  # fmt: skip
        results |= {"text": written.sequences, "logits": torch.stack(written.logits)}
        first = model(batch["input_ids"][:, :6], use_cache=True)
        [name] = [name for name in first if name != "logits"]
        results["continued"] = model(
            batch["input_ids"][:, 6:], **{name: first[name]}, use_cache=True
        ).logits
    return results


@pytest.mark.parametrize("family", FAMILIES)
def test_training_and_generation_match(family, calls):
    model, batch = small(family), left_padded()
    expected = behaviour(model, batch)
    replaced = rnnkit.transformers.register(model)
    assert len(replaced) == (2 if family == "lfm2" else 4)
    assert all(name.startswith(type(model).__module__) for name in replaced)
    assert rnnkit.transformers.register(model) == replaced
    calls.clear()
    found = behaviour(model, batch)
    assert len(set(calls)) >= len(replaced) // 2 and len(calls) >= 8 * len(replaced) // 2
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert_near(found[name], tensor, 2e-4, name)

    rnnkit.transformers.unregister()
    calls.clear()
    model(**batch)
    assert not calls


def test_every_family_with_these_functions_is_known():
    folder, count = inspect.getfile(transformers).removesuffix("__init__.py"), 0
    for path in sorted(Path(folder).glob("models/*/modeling_*.py")):
        if 'fallback("causal_conv1d_fn"' in path.read_text("utf-8"):
            module = importlib.import_module(f"transformers.models.{path.parent.name}.{path.stem}")
            layer = type("Layer", (torch.nn.Module,), {"__module__": module.__name__})
            assert len(rnnkit.transformers.register(layer())) in (2, 4)
            count += 1
    assert count >= 20


@pytest.mark.parametrize("family", ["mamba", "mamba2", "qwen3_5_text"])
def test_bfloat16_checkpointing_and_compile(family, calls):
    model, batch = small(family), left_padded()
    expected = behaviour(model, batch)
    with torch.no_grad():
        logits = model(**batch).logits
    rnnkit.transformers.register(model)
    with torch.no_grad():  # PyTorch 2.10 cannot compile the hook that checkpointing adds.
        calls.clear()
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        assert_near(compiled(**batch, use_cache=False).logits, logits, 2e-4)
        assert calls
    model.gradient_checkpointing_enable()
    for name, tensor in behaviour(model, batch).items():
        assert_near(tensor, expected[name], 2e-4, name)
    with torch.no_grad():
        halved = model.bfloat16()
        assert_near(halved(**batch).logits, logits, 5e-2)
        assert halved.generate(**batch, max_new_tokens=2, min_new_tokens=2).shape == (2, 13)


def test_pickles_open_with_and_without_it(calls):
    model, batch = small("mamba"), left_padded()
    before, expected = pickle.dumps(model), model(**batch).logits
    rnnkit.transformers.register(model)
    during = pickle.dumps(model)
    calls.clear()
    assert_near(pickle.loads(before)(**batch).logits, expected)
    assert calls
    rnnkit.transformers.unregister()
    assert torch.equal(pickle.loads(during)(**batch).logits, expected)


def test_without_the_package_kernels():
    program = """if True:
        import sys
        sys.modules["kernels"] = None
        import torch, transformers, rnnkit.transformers
        model = transformers.MambaModel(transformers.MambaConfig(vocab_size=20, num_hidden_layers=1))
        assert len(rnnkit.transformers.register(model)) == 4
        with torch.profiler.profile() as profile:
            model(torch.ones(1, 5, dtype=torch.long))
        assert "rnnkit::selective_scan" in {event.key for event in profile.key_averages()}
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_stays_with_transformers(calls):
    model = small("mamba")
    original = rnnkit.transformers._marked(type(modeling_mamba.causal_conv1d_fn).forward)[1]
    rnnkit.transformers.register(model)
    calls.clear()
    x, weight = torch.randn(1, 3, 9), torch.randn(3, 2)
    for options in ({"dilation": 2}, {"activation": "gelu"}):
        assert torch.equal(
            modeling_mamba.causal_conv1d_fn(x, weight, **options), original(x, weight, **options)
        )
    assert modeling_mamba.causal_conv1d_fn(x.to("meta"), weight.to("meta")).is_meta
    torch.func.jacfwd(modeling_mamba.causal_conv1d_fn)(x, weight)
    with pytest.raises(ValueError, match="packed sequences"):
        modeling_mamba.causal_conv1d_fn(x, weight, seq_idx=torch.zeros(1, 9, dtype=torch.int32))
    program = torch.export.export(model.backbone.layers[0].mixer.eval(), (torch.randn(1, 3, 32),))
    assert "rnnkit" not in str(program.graph) and not calls


def test_refusals(monkeypatch):
    with pytest.raises(ValueError, match="Linear has no function that rnnkit can replace"):
        rnnkit.transformers.register(torch.nn.Linear(2, 2))
    model, conv = small("mamba"), type(modeling_mamba.causal_conv1d_fn).forward
    mark = transformers.integrations.use_kernel_func_from_hub_with_fallback(
        "selective_scan_fn", "mamba_ssm"
    )
    _, own = rnnkit.transformers._marked(type(modeling_mamba.mamba_selective_scan).forward)

    def with_more(hidden_states, dt, A, B, C, initial_state=None, **kwargs): ...

    def with_other_equations(hidden_states, dt, A, B, C, **kwargs):
        return own(hidden_states, dt, 2 * A, B, C, **kwargs)

    with_other_equations.__signature__ = inspect.signature(own)
    for function, message in (
        (with_more, "unknown argument, initial_state"),
        (with_other_equations, "other results"),
    ):
        monkeypatch.setattr(modeling_mamba, "mamba_selective_scan", mark(function))
        with pytest.raises(RuntimeError, match=f"mamba_selective_scan: .*{message}"):
            rnnkit.transformers.register(model)
        assert type(modeling_mamba.causal_conv1d_fn).forward is conv
