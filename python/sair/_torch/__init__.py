"""The backend of `torch.compile`, which PyTorch finds through the package's entry point.

Dynamo's graph ─AOTAutograd→ ATen ops without mutation ─partition→ parts ─translate→ ONNX models ─→ kernels

AOTAutograd also replays what the function does to its inputs, and makes the outputs that are views of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.exc import RestartAnalysis
from torch._functorch.aot_autograd import aot_module_simplified, make_boxed_func

from sair._native import Error
from sair._torch import gradients
from sair._torch.builder import Unsupported
from sair._torch.partition import Partition, log
from sair._torch.translate import decompositions

_Function = Callable[..., Any]


def backend(
    module: fx.GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, **_: object
) -> _Function:
    """Of the settings of `torch.compile`, `mode` and `name` mean nothing here."""
    options = dict(options or {})
    if options not in ({}, {"fp": "relaxed"}, {"fp": "strict"}):
        raise Error(f"options is {options!r}; expected only 'fp', as 'relaxed' or 'strict'")
    if not gradients.are_recorded(module):
        return _lower(module, inputs, options)[0]
    if gradients.outputs_share_memory(module):
        return _left_to_pytorch(module, "an output that needs gradients shares its memory")
    original = gradients.detach_inputs(module)
    compiled, is_repeatable = _lower(module, inputs, options)
    if not is_repeatable:
        return _left_to_pytorch(original, "it needs gradients and has effects, as in training")
    return gradients.Differentiable(compiled, original)


def _lower(module: fx.GraphModule, inputs: Sequence[Any], options: dict[str, Any]) -> tuple[_Function, bool]:
    """Returns the compiled graph, and whether a second run of it would give the same results and change nothing."""
    is_repeatable = False

    def for_inference(aten: fx.GraphModule, _: object) -> Any:
        nonlocal is_repeatable
        facts = torch._guards.TracingContext.get().fw_metadata
        written = {i for i, each in enumerate(facts.input_info) if each.mutates_data or each.mutates_metadata}
        partition = Partition(aten, set(facts.static_input_indices) - written, options)
        is_repeatable = not written and partition.is_repeatable
        return make_boxed_func(partition.run)

    def for_training(aten: fx.GraphModule, _: object) -> Any:
        return make_boxed_func(_left_to_pytorch(aten, "it computes gradients"))

    try:
        compiled = aot_module_simplified(
            module, inputs, for_training, inference_compiler=for_inference, decompositions=decompositions()
        )
    except RestartAnalysis:  # Dynamo traces again, with a float as a constant.
        raise
    except (AssertionError, RuntimeError, Unsupported) as error:  # AOTAutograd refuses some graphs by assertions.
        return _left_to_pytorch(module, str(error)), False
    return compiled, is_repeatable


def _left_to_pytorch(module: fx.GraphModule, reason: str) -> _Function:
    log.warning("sair leaves a graph to PyTorch: %s", reason)
    forward: _Function = module.forward
    return forward
