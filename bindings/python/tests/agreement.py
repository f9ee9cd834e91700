"""Holding one PyTorch function to another, in outputs and in every gradient."""

import torch
from torch.utils._pytree import tree_leaves


def tensors_in(result):
    return [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]


def assert_near(ours, theirs, tolerance=2e-5, name=""):
    """Relative in norm."""
    assert ours.shape == theirs.shape, name
    error = (ours.double() - theirs.double()).norm()
    assert error <= tolerance * theirs.double().norm(), name


def outputs_and_gradients(function, inputs):
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in inputs.items()}
    outputs = tensors_in(function(**leaves))
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in outputs]
    grads = torch.autograd.grad(outputs, list(leaves.values()), weights)
    return {f"output {n}": y for n, y in enumerate(outputs)} | dict(zip(leaves, grads))


def assert_agree(ours, theirs, inputs, tolerance=2e-5):
    """Also checks that ours gives the same bits without autograd."""
    found, expected = (outputs_and_gradients(function, inputs) for function in (ours, theirs))
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert found[name].dtype == tensor.dtype, name
        assert_near(found[name], tensor, tolerance, name)
    with torch.no_grad():
        for n, y in enumerate(tensors_in(ours(**inputs))):
            assert torch.equal(y, found[f"output {n}"])
