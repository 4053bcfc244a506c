"""Splits a graph of ATen ops into as few kernels as the ops that stay in PyTorch allow.

Each op gets a stage. PyTorch's ops of a stage run first, in their order, and then its kernel. A view has no stage: a
kernel that reads it indexes its base, and for all other readers PyTorch takes the view of that base. So tensors that
share memory in eager PyTorch share it here.

    a = relu(x); b = sort(a); c = a.t(); return b + 1, c
    →  a = kernel0(x); b = sort(a); d = kernel1(b); return d, a.t()
"""

import collections
import logging
import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx

from sair._native import Error
from sair._torch.builder import Unsupported, require
from sair._torch.kernels import Kernels
from sair._torch.translate import Translation, addresses_storage, copies_storage, is_size, is_view, operands

log = logging.getLogger("sair.torch")


def _is_check(node: fx.Node) -> bool:
    """An assertion. A kernel may compute its condition, but PyTorch raises the error."""
    return node.target in (torch.ops.aten._assert_async.msg, torch.ops.aten._assert_scalar.default)


def _is_bookkeeping(node: fx.Node) -> bool:
    """Arithmetic on Python's numbers, which runs wherever it is needed."""
    is_number = isinstance(node.meta.get("val"), torch.types.py_sym_types)
    return is_number and node.target is not torch.ops.aten._local_scalar_dense.default


class Partition:
    def __init__(self, module: fx.GraphModule, weights: set[int], options: dict[str, Any]) -> None:
        """`weights` has the positions of the inputs that seldom change."""
        self._module, self._options = module, options
        inputs = module.graph.find_nodes(op="placeholder")
        self._weights = {node for i, node in enumerate(inputs) if i in weights}
        self._weights.update(module.graph.find_nodes(op="get_attr"))
        self._symbols = {node.meta["val"].node.expr: node for node in inputs if is_size(node)}
        self._reasons: dict[fx.Node, str] = {}  # For the ops that stay in PyTorch.
        self._stages: dict[fx.Node, int] = {}  # For the compiled ones.
        self._views: set[fx.Node] = set()
        self._assign_stages()
        self._split = self._build()
        self._is_reported = False

    @property
    def is_repeatable(self) -> bool:
        """Whether a second run gives the same results: no op draws random numbers or has unknown effects."""
        return all(
            node.target is operator.getitem
            or (
                getattr(node.target, "namespace", None) in ("aten", "prims")
                and torch.Tag.nondeterministic_seeded not in node.target.tags
            )
            for node in self._reasons
        )

    def run(self, *inputs: Any) -> Any:
        if not self._is_reported:
            self._report()
        try:
            return self._split(*inputs)
        except Error as error:
            reason = str(error)
        outputs = self._module.forward(*inputs)  # For an index out of range, this raises what users expect.
        log.warning("sair leaves a graph to PyTorch: %s", reason)
        self._split = self._module.forward
        return outputs

    def _report(self) -> None:
        self._is_reported = True
        left = [(node.target, why) for node, why in self._reasons.items() if node.target is not operator.getitem]
        for (target, reason), count in collections.Counter(left).items():
            name = target if isinstance(target, torch._ops.OpOverload) else target.__name__
            log.warning("sair leaves %s to PyTorch%s: %s", name, f", {count} times" if count > 1 else "", reason)

    def _assign_stages(self) -> None:
        trial = Translation(self._symbols)
        # The first stages in which a kernel and PyTorch can have each value.
        for_kernel: dict[fx.Node, int] = {}
        self._for_pytorch: dict[fx.Node, int] = {}
        latest = 0
        storage_matters = any(map(addresses_storage, self._module.graph.nodes))
        for node in self._module.graph.nodes:
            stage = max((self._for_pytorch[each] for each in node.all_input_nodes), default=0)
            for_kernel[node] = self._for_pytorch[node] = stage
            if node.op != "call_function" or _is_bookkeeping(node) or _is_check(node):
                continue
            try:
                require(not (storage_matters and copies_storage(node)), "an as_strided may read its storage")
                trial.add(node)
            except Unsupported as reason:
                self._reasons[node] = str(reason)
                for_kernel[node] = self._for_pytorch[node] = latest = max(latest, stage)
                continue
            for_kernel[node] = max((for_kernel[each] for each in operands(node)), default=0)
            if is_view(node):
                self._views.add(node)
            else:
                self._stages[node] = for_kernel[node]
                self._for_pytorch[node] = for_kernel[node] + 1

    def _with_ancestors(self, nodes: Iterable[fx.Node], among: set[fx.Node]) -> set[fx.Node]:
        found, pending = set(nodes), list(nodes)
        while pending:
            more = among.intersection(pending.pop().all_input_nodes) - found
            found |= more
            pending += more
        return found

    def _build(self) -> Any:
        nodes = list(self._module.graph.nodes)
        fixed = [node for node in nodes if node in self._reasons or node.op != "call_function" or _is_check(node)]
        members = collections.defaultdict(list)
        for node, stage in self._stages.items():
            members[stage].append(node)
        place = {node: i for i, node in enumerate(nodes)}
        parts = {stage: Translation(self._symbols) for stage in sorted(members)}
        for stage, part in parts.items():
            part.add_all(sorted(self._with_ancestors(members[stage], self._views), key=place.__getitem__))
        needed = [*fixed, *(node for part in parts.values() for node in part.inputs)]
        floating = {node for node in nodes if node not in self._stages}
        in_pytorch = self._with_ancestors([node for node in needed if node in floating], floating)
        read = {each for node in in_pytorch for each in node.all_input_nodes}.union(needed)

        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        steps = [(self._for_pytorch[node], place[node]) for node in in_pytorch if node.op != "output"]
        for stage, i in sorted(steps + [(stage, len(nodes)) for stage in parts]):
            if i < len(nodes):
                copies[nodes[i]] = graph.node_copy(nodes[i], copies.__getitem__)
            elif outputs := [node for node in members[stage] if node in read]:
                part = parts[stage]
                weights = {k for k, node in enumerate(part.inputs) if node in self._weights}
                kernels = Kernels(part.finish(outputs), weights, self._options)
                call = graph.call_function(_call, (graph.get_attr(f"kernels{stage}"), *map(copies.get, part.inputs)))
                setattr(self._module, f"kernels{stage}", kernels)
                copies |= {node: graph.call_function(operator.getitem, (call, k)) for k, node in enumerate(outputs)}
        graph.node_copy(nodes[-1], copies.__getitem__)
        return fx.GraphModule(self._module, graph).forward


def _call(kernels: Kernels, *inputs: Any) -> list[Any]:
    return kernels(inputs)
