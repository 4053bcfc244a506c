"""Weights are constants of a kernel, and yet every change of them shows in the next call."""

import copy
import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from eager import assert_same, check
from sair._native import Watch
from torch import nn

X = torch.ones(2, 256)


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


def network():
    return nn.Sequential(nn.Linear(256, 128), nn.BatchNorm1d(128)).eval()


CHANGES = {
    "in place": lambda m: m[0].weight.mul_(2),
    "one element through data": lambda m: m[0].weight.data[64, 7].add_(1),
    "the last element": lambda m: m[0].weight.data[-1, -1].add_(1),
    "a buffer": lambda m: m[1].running_mean.data.add_(1),
    "new data": lambda m: setattr(m[0].weight, "data", m[0].weight * 2),
    "a new parameter": lambda m: setattr(m[0], "bias", nn.Parameter(torch.ones(128))),
    "loaded": lambda m: m.load_state_dict(network().state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed(change, compiled):
    model = network()
    fast = check(model, X)
    assert len(compiled[0].arguments) == 1
    CHANGES[change](model)
    for _ in range(2):
        assert_same(fast(X), model(X))
    assert len(compiled) == 2


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_weight_that_keeps_changing_becomes_an_argument(is_shared, compiled):
    model = network().share_memory() if is_shared else network()
    view = model[0].weight.detach().numpy()
    fast = check(model, X)
    for row in range(60, 68):
        view[row, 3] += 1
        assert_same(fast(X), model(X))
    assert [len(kernel.arguments) for kernel in compiled] == [1, 1, 1, 2]


def test_a_write_through_another_mapping_is_noticed(tmp_path):
    ours, theirs = (np.memmap(tmp_path / "weights", np.float32, mode, shape=(128, 256)) for mode in ("w+", "r+"))
    model = network()
    model[0].weight.data = torch.from_numpy(ours)
    fast = check(model, X)
    theirs[64, 7] = 5
    assert_same(fast(X), model(X))


def test_modules_of_one_class_have_a_kernel_each(compiled):
    models = [network(), network()]
    run = torch.compile(lambda model, x: model(x), backend="sair")
    for model in models * 3:
        assert_same(run(model, X), model(X))
    assert len(compiled) == 2


def test_a_kernel_goes_with_its_module(compiled):
    run = torch.compile(lambda model, x: model(x), backend="sair")
    model = network()
    run(model, X)
    kernel = weakref.ref(compiled.pop())
    del model
    gc.collect()
    assert kernel() is None


def test_modules_that_keep_coming_share_a_kernel(compiled):
    run = torch.compile(lambda model, x: model(x), backend="sair")
    for _ in range(8):
        model = network()
        assert_same(run(model, X), model(X))
    assert len(compiled) <= 5


def test_two_graphs_notice_one_change():
    model = network()
    fast = check(model, X)
    CHANGES["one element through data"](model)
    check(model[0], X)
    assert_same(fast(X), model(X))


def test_threads_share_a_kernel(compiled):
    model = network().requires_grad_(False)
    fast = check(model, X)
    model[0].weight.mul_(2)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(torch.no_grad()(fast), [X] * 8))
    assert_same(results, [model(X)] * 8)
    assert len(compiled) == 2


def test_a_module_from_inference_mode():
    with torch.inference_mode():
        model = copy.deepcopy(network())
        fast = check(model, X)
        model[0].weight.mul_(2)
        assert_same(fast(X), model(X))


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_watch_covers_exactly_its_bytes(is_shared):
    memory = np.zeros(1 << 18, np.uint8)
    start, end = 100, len(memory) - 101
    for place in start - 1, start, 5000, 1 << 17, end - 1, end:
        watch = Watch(memory.ctypes.data + start, end - start, is_shared)
        assert not watch.was_written()
        memory[place] += 1
        assert watch.was_written() == (start <= place < end)


def test_a_watch_sees_the_writes_of_a_forked_child():
    memory = np.zeros(1 << 18, np.uint8)
    watch = Watch(memory.ctypes.data, len(memory), False)
    if not (child := os.fork()):
        memory[1 << 17] = 1
        os._exit(0 if watch.was_written() else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert not watch.was_written()
