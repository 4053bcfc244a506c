"""Chooses the order in which `einsum` contracts its operands, two at a time.

For `ij,jk,k` with large sizes, `(jk,k)` first takes n² multiplications in each step, where `(ij,jk)` first takes n³.
A few operands get the best order. Many are first contracted greedily, until few are left.
"""

import functools
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sair._arrays import Indices

_MOST_FOR_BEST_ORDER = 6  # Factors. Trying every order takes exponential time.

_Tree = int | tuple["_Tree", "_Tree"]


class Step(NamedTuple):
    """Factors are numbered: first the operands, then the result of each step."""

    factors: tuple[int, ...]
    result: Indices


class _Network:
    """A tensor network: the factors that are left, and how many of them, or the output, use each index."""

    def __init__(self, operands: Sequence[Indices], output: Indices, sizes: Mapping[int, int]) -> None:
        self.sizes = sizes
        self.factors = dict(enumerate(operands))  # Those that no step has taken yet.
        self.uses = Counter(itertools.chain(output, *operands))
        self.steps: list[Step] = []
        self.numbers = itertools.count(len(operands))

    def size(self, indices: Iterable[int]) -> int:
        return math.prod(self.sizes[index] for index in indices)

    def result_of(self, factors: Iterable[int]) -> Indices:
        uses = Counter(index for factor in factors for index in self.factors[factor])
        return tuple(index for index, count in uses.items() if count < self.uses[index])

    def contract(self, *factors: int) -> int:
        result, number = self.result_of(factors), next(self.numbers)
        for factor in factors:
            self.uses.subtract(self.factors.pop(factor))
        self.uses.update(result)
        self.factors[number] = result
        self.steps.append(Step(factors, result))
        return number


def _contract_greedily(network: _Network) -> None:
    """Contracts the pair that frees most memory, preferring pairs that share an index, until few factors are left."""

    def rate(a: int, b: int) -> tuple[bool, int, int, int]:
        of_a, of_b = network.factors[a], network.factors[b]
        growth = network.size(network.result_of((a, b))) - network.size(of_a) - network.size(of_b)
        return set(of_a).isdisjoint(of_b), growth, a, b

    pairs = sorted(itertools.starmap(rate, itertools.combinations(network.factors, 2)))
    while len(network.factors) > _MOST_FOR_BEST_ORDER:
        *_, a, b = heapq.heappop(pairs)
        if a in network.factors and b in network.factors:
            new = network.contract(a, b)
            for other in network.factors.keys() - {new}:
                heapq.heappush(pairs, rate(other, new))


def _contract_optimally(network: _Network) -> None:
    result_of = functools.cache(network.result_of)

    @functools.cache
    def best(factors: tuple[int, ...]) -> tuple[int, _Tree]:
        """The least number of multiplications, and the order that takes it."""
        ways: list[tuple[int, _Tree]] = []
        for count in range(1, len(factors)):
            for right in itertools.combinations(factors[1:], count):
                left = tuple(factor for factor in factors if factor not in right)
                products = network.size({*result_of(left), *result_of(right)})
                ways.append((best(left)[0] + best(right)[0] + products, (best(left)[1], best(right)[1])))
        return min(ways, key=lambda way: way[0], default=(0, factors[0]))

    def follow(tree: _Tree) -> int:
        return tree if isinstance(tree, int) else network.contract(*map(follow, tree))

    follow(best(tuple(network.factors))[1])


def find_path(operands: Sequence[Indices], output: Indices, sizes: Mapping[int, int]) -> list[Step]:
    """There is at least one step, and the last gives the output's indices, in some order."""
    network = _Network(operands, output, sizes)
    for factor, indices in enumerate(operands):  # An index that only one factor has is summed first.
        if network.result_of([factor]) != indices or len(operands) == 1:
            network.contract(factor)
    if len(network.factors) > _MOST_FOR_BEST_ORDER:
        alike: dict[frozenset[int], int] = {}  # Factors with the same indices need no search, however many they are.
        for factor, indices in list(network.factors.items()):
            key = frozenset(indices)
            alike[key] = network.contract(alike[key], factor) if key in alike else factor
        _contract_greedily(network)
    _contract_optimally(network)
    return network.steps


def fuse(steps: Sequence[Step], operands: Sequence[Indices], most_indices: int, most_factors: int) -> list[Step]:
    """Merges an element-wise step into the step that reads its result, if both run over the same indices."""
    indices = [*map(set, operands), *(set(step.result) for step in steps)]
    fused: dict[int, Step] = {}
    for number, step in enumerate(steps, len(operands)):
        domain, factors = set().union(*(indices[factor] for factor in step.factors)), list(step.factors)
        for factor in step.factors:
            inner = fused[factor].factors if factor in fused else ()
            fits = inner and len(domain) <= most_indices and len(factors) + len(inner) <= most_factors + 1
            if fits and indices[factor] == domain and all(indices[other] <= domain for other in inner):
                factors[factors.index(factor) : factors.index(factor) + 1] = fused.pop(factor).factors
        fused[number] = Step(tuple(factors), step.result)
    numbers = {old: new for new, old in enumerate([*range(len(operands)), *fused])}
    return [Step(tuple(numbers[factor] for factor in step.factors), step.result) for step in fused.values()]
