"""Keeps autograd working, so that `model(x)` runs compiled outside `torch.no_grad()` too.

The compiled code records nothing. Should gradients be asked for after all, PyTorch runs the graph again from the saved
inputs, as it does for a checkpoint. That is training, so from then on PyTorch runs this graph alone.
"""

import collections
import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from sair._torch.partition import log


def _examples(nodes: Any) -> list[Any]:
    return [node.meta.get("example_value") if isinstance(node, fx.Node) else node for node in nodes]


def _outputs(module: fx.GraphModule) -> list[Any]:
    return _examples(module.graph.output_node().args[0])


def _needs_gradient(value: object) -> bool:
    return bool(getattr(value, "requires_grad", False))


def are_recorded(module: fx.GraphModule) -> bool:
    """Whether autograd records any op of the graph."""
    computed = _examples(node for node in module.graph.nodes if node.op != "placeholder")
    return any(getattr(value, "grad_fn", None) for value in tree_leaves(computed))


def outputs_share_memory(module: fx.GraphModule) -> bool:
    """Whether an output that needs gradients aliases another value. A write to it would change that value's history."""
    outputs = _outputs(module)
    values = outputs + _examples(module.graph.find_nodes(op="placeholder"))
    dense = [value for value in values if getattr(value, "layout", None) == torch.strided]
    users = collections.Counter(value.untyped_storage() for value in dense)
    return any(
        value.layout != torch.strided or users[value.untyped_storage()] > 1
        for value in filter(_needs_gradient, outputs)
    )


def detach_inputs(module: fx.GraphModule) -> fx.GraphModule:
    """Makes the module compute without gradients, and returns a copy of it from before."""
    original = fx.GraphModule(module, copy.deepcopy(module.graph))
    inputs = module.graph.find_nodes(op="placeholder")
    for node, example in zip(inputs, _examples(inputs)):
        if _needs_gradient(example):
            with module.graph.inserting_after(inputs[-1]):
                detached = module.graph.call_method("detach", (node,))
            node.replace_all_uses_with(detached)
            detached.args = (node,)
    module.recompile()
    return original


class Differentiable:
    """Runs the compiled graph, and attaches the original graph to its outputs as their backward function."""

    def __init__(self, compiled: Callable[..., Any], original: fx.GraphModule) -> None:
        self.compiled, self.original = compiled, original
        self.places = [i for i, output in enumerate(_outputs(original)) if _needs_gradient(output)]
        self.is_training = False
        # Dynamo guards on these states, so they hold at every call of this graph. A backward pass must restore them.
        self.is_grad_enabled = torch.is_grad_enabled()
        self.autocast = {"enabled": torch.is_autocast_enabled("cpu"), "dtype": torch.get_autocast_dtype("cpu")}

    def __call__(self, *inputs: Any) -> Any:
        if self.is_training:
            return self.original.forward(*inputs)
        outputs = list(self.compiled(*inputs))
        if self.places:
            with torch.enable_grad():
                recorded = _Repeated.apply(self, [outputs[i] for i in self.places], *inputs)
            for i, output in zip(self.places, recorded):
                outputs[i] = output
        return outputs

    def gradients(self, inputs: Sequence[Any], of_outputs: Sequence[Any]) -> list[Any]:
        if not self.is_training:
            log.warning("sair leaves a graph to PyTorch from now on: its gradients are used")
            self.is_training = True
        with torch.enable_grad():
            # Fresh views make each input a separate source of gradients, also if one was computed from another.
            inputs = [each.view_as(each) if _needs_gradient(each) else each for each in inputs]
        with torch.set_grad_enabled(self.is_grad_enabled), torch.autocast("cpu", **self.autocast):
            outputs = self.original.forward(*inputs)
        used, weights = zip(*[(outputs[i], each) for i, each in zip(self.places, of_outputs) if each is not None])
        sources = list(filter(_needs_gradient, inputs))
        found = iter(
            torch.autograd.grad(used, sources, weights, allow_unused=True, create_graph=torch.is_grad_enabled())
        )
        return [next(found) if _needs_gradient(each) else None for each in inputs]


class _Repeated(torch.autograd.Function):
    """Gives outputs that are already computed a history, whose backward pass runs the graph again."""

    @staticmethod
    def forward(context: Any, graph: Differentiable, outputs: list[Any], *inputs: Any) -> tuple[Any, ...]:
        context.graph = graph
        context.set_materialize_grads(False)
        is_saved = [isinstance(each, torch.Tensor) and not each.is_inference() for each in inputs]
        context.save_for_backward(*[each if saved else None for each, saved in zip(inputs, is_saved)])
        context.others = [None if saved else each for each, saved in zip(inputs, is_saved)]
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(context: Any, *of_outputs: Any) -> tuple[Any, ...]:
        inputs = [other if saved is None else saved for saved, other in zip(context.saved_tensors, context.others)]
        if all(each is None for each in of_outputs):
            return (None,) * (2 + len(inputs))
        return None, None, *context.graph.gradients(inputs, of_outputs)
