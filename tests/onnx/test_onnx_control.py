"""Branches, loops, sequences and functions."""

import numpy as np
from onnx_models import agree, assert_same, compiled, ints, parse, random, refusal, run

YES, NO = np.array(True), np.array(False)


def test_the_arms_of_a_branch_may_differ_in_size():
    model = parse("""g (bool c, float[n] x) => (z) {
      y = If(c) <then_branch = t () => (a) { a = Concat<axis = 0>(x, x) }, else_branch = e () => (b) { b = Neg(x) }>
      z = Add(y, y) }""")
    agree(model, [YES, random(3)], [NO, random(3)])


def test_only_the_arm_that_a_shape_selects_is_imported():
    model = parse("""g (float[1, n] x) => (y) <int64[1] first = {0}, int64[1] one = {1}> {
      rows = Shape<end = 1>(x)  c = Equal(rows, one)
      y = If(c) <then_branch = t () => (a) { a = Squeeze(x, first) },
        else_branch = e () => (b) { b = Identity(x) }> }""")
    agree(model, [random(1, 3)])


def test_an_arm_that_cannot_suit_the_sizes_fails_only_if_it_is_taken():
    arms = ["t () => (a) { [halve] a = Reshape(x, pairs) }", "e () => (b) { b = Neg(x) }"]
    for (first, second), good, bad in (arms, NO, YES), (arms[::-1], YES, NO):
        model = parse(f"""g (bool c, float[3] x) => (y) <int64[2] pairs = {{2, 2}}> {{
          y = If(c) <then_branch = {first}, else_branch = {second}> }}""")
        agree(model, [good, random(3)])
        assert "Reshape 'halve': cannot reshape 3 elements to 4" in refusal(model, bad, random(3))


def test_a_loop_may_read_what_it_carries_only_after_the_first_trip():
    model = parse("""g (int64 trips, float[1, 2] x) => (y)
      <float[0, 2] none = {}, int64 zero = {0}, int64 last = {-1}> {
      y = Loop(trips, "", none) <body = b (i, c, old) => (again, new) {
        again = Identity(c)  is_later = Greater(i, zero)
        row = If(is_later) <then_branch = t () => (a) { latest = Gather(old, last)  a = Add(latest, x) },
          else_branch = e () => (b) { b = Identity(x) }>
        new = Concat<axis = 0>(old, row) }> }""")
    assert_same(run(model, np.array(3), np.float32([[1, 2]])), np.float32([[1, 2], [2, 4], [3, 6]]))


DOUBLING = """g (int64 trips, bool starts, float[2] x) => (last, all) <float limit = {20}> {
  last, all = Loop(%s, %s, x) <body = b (i, c, old) => (goes_on, new, seen) {
    step = CastLike(i, old)  twice = Add(old, old)  new = Add(twice, step)  seen = Neg(new)
    top = ReduceMax<keepdims = 0>(new)  goes_on = Less(top, limit) }> }"""


def doubled(trips):
    rows = [np.float32([1, 2])]
    for step in range(trips):
        rows.append(2 * rows[-1] + np.float32(step))
    return [rows[-1], -np.float32(rows)[1:]]


def test_a_loop_ends_by_its_count_or_its_condition():
    x = np.float32([1, 2])
    both = compiled(parse(DOUBLING % ("trips", "starts")))
    for trips, starts, taken in [(2, YES, 2), (9, YES, 3), (9, NO, 0), (0, YES, 0)]:
        assert_same(both(np.array(trips), starts, x), doubled(taken))
    assert_same(run(parse(DOUBLING % ("trips", '""')), np.array(5), NO, x), doubled(5))
    assert_same(run(parse(DOUBLING % ('""', "starts")), np.array(1), YES, x), doubled(3))


def test_a_carried_tensor_may_grow():
    model = parse("""g (int64 trips, float[1, 3] x) => (y) <bool yes = {1}, int64[1] down = {0}> {
      y = Loop(trips, yes, x) <body = b (i, c, old) => (again, new) {
        again = Identity(c)  sums = ReduceSum(old, down)  new = Concat<axis = 0>(old, sums) }> }""")
    agree(model, [np.array(4), random(1, 3)], [np.array(1), random(1, 3)])


def test_scan_in_both_directions():
    model = parse("""g (float[2] start, float[2, n] x) => (total, sums) {
      total, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = b (old, column) => (new, seen) { new = Add(old, column)  seen = Identity(new) }> }""")
    x = random(2, 5)
    assert_same(run(model, np.zeros(2, np.float32), x), [x.sum(1), x[:, ::-1].cumsum(1)[:, ::-1]])


def test_a_loop_collects_a_sequence():
    model = parse("""g (float[n, m] x) => (stacked, joined) <bool yes = {1}> {
      rows = SplitToSequence<keepdims = 0>(x)  count = SequenceLength(rows)  none = SequenceEmpty()
      all = Loop(count, yes, none) <body = b (i, c, old) => (again, new) {
        again = Identity(c)  row = SequenceAt(rows, i)  less = Neg(row)  new = SequenceInsert(old, less) }>
      stacked = ConcatFromSequence<axis = 1, new_axis = 1>(all)
      joined = ConcatFromSequence<axis = 0>(all) }""")
    x = random(5, 3)
    assert_same(run(model, x), [-x.T, -x.ravel()])


def test_sequences_of_unequal_tensors():
    model = parse("""g (float[n] x, float[2] w) => (last, y) <int64 three = {3}, int64 end = {-1}, int64 zero = {0}> {
      chunks = SplitToSequence(x, three)  last = SequenceAt(chunks, end)
      pair = SequenceConstruct(x, w)  longer = SequenceInsert(pair, last, zero)  shorter = SequenceErase(longer)
      mapped = SequenceMap(shorter) <body = b (item) => (result) { result = Neg(item) }>
      y = ConcatFromSequence<axis = 0>(mapped) }""")
    x = random(7)
    assert_same(run(model, x, random(2)), [x[6:], -np.concatenate([x[6:], x])])


HEADER = '<domain: "local", opset_import: ["": %d, "local": 1]%s>'


def test_functions_pass_attributes_on_and_keep_their_own_opset():
    model = parse(f"""g (float[2, 3] x) => (a, b, c, d) {{
        a = local.outer<slope = 0.5>(x)  b = local.outer(x)  c = local.inner:old(x)  d = local.inner(x) }}
      {HEADER % (21, "")} outer <slope: float = 0.25> (x) => (y) {{ y = local.inner<factor: float = @slope>(x) }}
      {HEADER % (21, "")} inner <factor> (x) => (y) {{ y = LeakyRelu<alpha: float = @factor>(x) }}
      {HEADER % (11, ', overload: "old"')} inner (x) => (y) {{ y = ReduceSum<axes = [1]>(x) }}""")
    x = -np.abs(random(2, 3))
    assert_same(run(model, x), [x / 2, x / 4, x.sum(1, keepdims=True), x / 100])


def test_recursion_meets_the_limit_on_nesting():
    model = parse(f"g (int64[1] x) => (y) {{ y = local.f(x) }} {HEADER % (21, '')} f (x) => (y) {{ y = local.f(x) }}")
    assert "nest deeper than the limit of 32" in refusal(model, ints(1))


def test_calls_that_multiply_meet_the_limit_on_parts():
    header = HEADER % (21, "")
    twice = "".join(f"{header} f{k} (x) => (y) {{ a = local.f{k + 1}(x)  y = local.f{k + 1}(a) }}" for k in range(25))
    model = parse(f"g (int64[1] x) => (y) {{ y = local.f0(x) }} {twice} {header} f25 (x) => (y) {{ y = Neg(x) }}")
    assert "than the limit of 4194304" in refusal(model, ints(1))
