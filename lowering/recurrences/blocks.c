// Blocks a recurrence that reduces its own earlier results. The terms from before a block are known when it starts, so
// they make an ordinary product, whose points are independent. Only the small triangle inside the block runs in order.
//   for i { X[i] = f(Σ_{j < i} L[i, j] · X[j]) }
//   →  for b step 32 { P[i] = Σ_{j < b} L[i, j] · X[j]  for i in the block;
//                      for i in the block { X[i] = f(P[i] + Σ_{b ≤ j < i} L[i, j] · X[j]) } }
// That form is left-looking: a block pulls its terms in. Where the operands run along `i`, the right-looking form is
// used: each block pushes its terms to all later points.
#include "lowering/recurrences/nests.h"

enum { PULLED_BLOCK = 32, PUSHED_BLOCK = 16, DOTTED_BLOCK = 8, MAX_MIDDLE_LOOPS = 2, MAX_SLICE_OPS = 256 };

// An inner loop that reduces, and one of whose bounds moves with the recurrence's index.
typedef struct {
  Op *loop;
  Reduction reduction;
  bool ascends; // Its upper bound grows with the recurrence's index. Otherwise its lower bound shrinks.
  Linear edge;  // The moving bound, less the index.
  int middle_count;
  Op *middle[MAX_MIDDLE_LOOPS]; // The loops between the recurrence and `loop`, outermost first.
  Map needed;                   // The ops outside `loop` that its terms come from.
  Value *partials, *starts[1 + MAX_MIDDLE_LOOPS];
} TriangularFold;

typedef struct {
  const Restructuring *pass;
  Op *loop;
  PlainAccesses accesses;
  VEC(TriangularFold) folds;
  bool pushes;
  bool takes_dots; // Each point of the product is a dot product of rows, so a few points share all that they can.
} Recurrence;

// The fold's parent, skipping a branch that asks only whether the fold has terms.
static Op *loop_around(const Op *fold) {
  Op *parent = op_parent(fold);
  Linear condition, terms = for_extent(fold);
  bool is_guard = parent->kind == OP_IF && fold->block == if_then(parent) &&
                  condition_as_sum(if_condition(parent), &condition) && linear_add_constant(&terms, -1) &&
                  linear_equals(&condition, &terms);
  return is_guard ? op_parent(parent) : parent;
}

// The innermost loop whose index appears in a bound of `fold`, or null.
static Op *loop_in_bounds(const Op *fold) {
  Linear lower = linear_of(for_lower(fold)), upper = linear_of(for_upper(fold));
  for (Op *loop = loop_around(fold); is_counted_loop(loop); loop = op_parent(loop))
    if (linear_coefficient(&lower, for_index(loop)) || linear_coefficient(&upper, for_index(loop))) return loop;
  return NULL;
}

static bool find_edge(const Op *outer, TriangularFold *f) {
  Linear bounds[] = {linear_of(for_lower(f->loop)), linear_of(for_upper(f->loop))};
  f->ascends = sum_is_invariant(outer, &bounds[0]);
  f->edge = bounds[f->ascends];
  return linear_remove(&f->edge, for_index(outer)) == (f->ascends ? 1 : -1) && sum_is_invariant(outer, &f->edge) &&
         sum_is_invariant(outer, &bounds[!f->ascends]);
}

static bool find_middle_loops(const Op *outer, TriangularFold *f) {
  for (const Op *op = loop_around(f->loop); op != outer; op = op_parent(op)) f->middle_count++;
  if (f->middle_count > MAX_MIDDLE_LOOPS) return false;
  Op *loop = f->loop;
  for (int at = f->middle_count - 1; at >= 0; at--) {
    f->middle[at] = loop = loop == f->loop ? loop_around(loop) : op_parent(loop);
    if (!bounds_follow_index(loop, outer)) return false;
  }
  return true;
}

// Adds the ops that compute `value` to `f->needed`. Returns false if it comes from anything but indices and arithmetic.
static bool add_needed(const Op *outer, TriangularFold *f, const Value *value) {
  if (!op_defines_inside(outer, value) || op_defines_inside(f->loop, value) || loop_of_index(value)) return true;
  const Op *op = value->op;
  if (!op || op->region_count || op_effects(op) || f->needed.count == MAX_SLICE_OPS) return false;
  if (map_get(&f->needed, op)) return true;
  map_put(&f->needed, op, op);
  for (int i = 0; i < op->operand_count; i++)
    if (!add_needed(outer, f, op_operand(op, i))) return false;
  return true;
}

// Whether the fold's terms can be computed earlier. They cannot after an assertion, which may be all that keeps the
// loads in bounds.
static bool find_terms(const Op *outer, TriangularFold *f) {
  for (const Op *level = f->loop; level != outer; level = op_parent(level))
    for (const Op *op = level->prev; op; op = op->prev)
      if (op->kind == OP_ASSERT || op_holds(op, OP_ASSERT)) return false;
  WALK_OPS (op, f->loop)
    for (int i = 0; i < op->operand_count; i++)
      if (op->kind == OP_STORE || !add_needed(outer, f, op_operand(op, i))) return false;
  return true;
}

// Whether a store of the same or an earlier step may give `load` its element. With `is_late`, only a step at which the
// term was already within the fold's bounds counts.
static bool is_stored_before(const Recurrence *r, const TriangularFold *f, const PlainAccess *load, bool is_late) {
  Distance givens[] = {distance_along(r->loop, (Range){0, INT64_MAX}),
                       {f->edge, linear_variable(for_index(f->loop)),
                        .range = f->ascends ? (Range){INT64_MIN, -1} : (Range){0, INT64_MAX}}};
  if (!linear_add_term(&givens[1].from, for_index(r->loop), f->ascends ? 1 : -1)) return true;
  int count = is_late ? 2 : 1;
  VEC_EACH (store, r->accesses)
    if (store->writes && !range_is_empty(distance_between(store, load, r->loop, (Distance){0}, givens, count)))
      return true;
  return false;
}

static bool reads_finished_results(const Recurrence *r, const TriangularFold *f) {
  bool reads_results = false;
  VEC_EACH (load, r->accesses) {
    if (!op_contains(f->loop, load->op)) continue;
    if (is_stored_before(r, f, load, true)) return false;
    reads_results = reads_results || is_stored_before(r, f, load, false);
  }
  return reads_results;
}

// Whether the blocks add the terms in their original order.
static bool keeps_order(const Recurrence *r, const TriangularFold *f) {
  return f->ascends && !op_defines_inside(r->loop, for_init(f->loop, 0));
}

static bool match_fold(const Recurrence *r, Op *loop, TriangularFold *f) {
  Arena *arena = r->pass->arena;
  *f = (TriangularFold){loop, .needed = {.arena = arena}};
  if (!is_counted_loop(loop) || loop->result_count != 1 || op_holds(loop, OP_FOR) || loop_in_bounds(loop) != r->loop ||
      !find_edge(r->loop, f) || !find_middle_loops(r->loop, f) || !find_terms(r->loop, f))
    return false;
  f->reduction = reduction_between(arena, for_carried(loop, 0), block_yielded_use(op_body(loop), 0));
  if (f->reduction.kind != REDUCTION_PLAIN) return false;
  if (r->pass->machine->strict_fp && reduction_is_inexact(&f->reduction) && !keeps_order(r, f)) return false;
  return reads_finished_results(r, f);
}

// Whether each step reads another row of some operand.
static bool crosses_rows(const Recurrence *r, const TriangularFold *f) {
  VEC_EACH (load, r->accesses)
    for (int dim = 0; op_contains(f->loop, load->op) && dim + 1 < load->rank; dim++)
      if (linear_coefficient(&load->at[dim], for_index(r->loop))) return true;
  return false;
}

// Pushing accesses whole rows in sequence. But it adds each block to a total, which would make a long sum of floats
// inaccurate.
static bool should_push(const Recurrence *r, const TriangularFold *f) {
  return !f->middle_count && !reduction_sums_floats(&f->reduction) && !crosses_rows(r, f);
}

// Rewriting

static Value *build_edge(Builder *b, const TriangularFold *f, Value *index) {
  Value *edge = build_linear(b, &f->edge);
  return build_sum_of(b, build_binary(b, f->ascends ? OP_ADDI : OP_SUBI, edge, index));
}

static Value *build_fixed_bound(Builder *b, const TriangularFold *f) {
  return build_sum_of(b, f->ascends ? for_lower(f->loop) : for_upper(f->loop));
}

// The moving bound at `index`, but not beyond the fixed bound.
static Value *build_known_edge(Builder *b, const TriangularFold *f, Value *index) {
  Value *fixed = build_fixed_bound(b, f);
  return build_binary(b, f->ascends ? OP_MAXSI : OP_MINSI, build_edge(b, f, index), fixed);
}

// Allocates a partial result for each of these steps, and each point of the middle loops.
static void allocate_partials(Builder *b, const Recurrence *r, TriangularFold *f, Interval steps) {
  int64_t shape[1 + MAX_MIDDLE_LOOPS];
  Value *sizes[1 + MAX_MIDDLE_LOOPS], *last = build_binary_int(b, OP_ADDI, steps.end, -1);
  for (int dim = 0; dim <= f->middle_count; dim++) {
    Interval hull = dim ? build_bounds_at(b, f->middle[dim - 1], r->loop, steps.first) : steps;
    if (dim) hull = build_union(b, hull, build_bounds_at(b, f->middle[dim - 1], r->loop, last));
    f->starts[dim] = hull.first;
    shape[dim] = DYNAMIC;
    sizes[dim] = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, hull.end, hull.first), hull.first);
  }
  const Type *type = type_memref(b->context, f->reduction.type, shape, 1 + f->middle_count);
  f->partials = build_alloc(b, OP_ALLOC, type, sizes);
  f->partials->name = "partial";
}

// Stores the partial result of the point that `copies` has, or loads it if `stored` is null.
static Value *access_partial(Builder *b, const Recurrence *r, const TriangularFold *f, const Map *copies,
                             Value *stored) {
  Value *indices[1 + MAX_MIDDLE_LOOPS];
  for (int dim = 0; dim <= f->middle_count; dim++) {
    Value *index = value_copy(copies, for_index(dim ? f->middle[dim - 1] : r->loop));
    indices[dim] = build_binary(b, OP_SUBI, index, f->starts[dim]);
  }
  Op *access = stored ? build_store(b, stored, f->partials, indices) : build_load(b, f->partials, indices)->op;
  access->is_in_bounds = true;
  return access->results;
}

static Value *build_start(Builder *b, const Recurrence *r, const TriangularFold *f) {
  return keeps_order(r, f) ? for_init(f->loop, 0) : build_constant(b, f->reduction.type, f->reduction.identity);
}

// Narrows `steps` to those at which no middle loop is empty, so that the product reads all of its operands.
static Interval build_busy_steps(Builder *b, const Recurrence *r, const TriangularFold *f, Interval steps) {
  for (int at = 0; at < f->middle_count; at++) {
    Linear lower = linear_of(for_lower(f->middle[at])), length = linear_of(for_upper(f->middle[at]));
    int64_t slope = linear_add(&length, &lower, -1) ? linear_remove(&length, for_index(r->loop)) : 0;
    if (slope == -1) steps.end = build_binary(b, OP_MINSI, steps.end, build_linear(b, &length));
    if (slope != 1) continue;
    Value *rest = build_linear(b, &length), *first = build_binary(b, OP_SUBI, build_index(b, 1), rest);
    steps.first = build_binary(b, OP_MAXSI, steps.first, build_sum_of(b, first));
  }
  return steps;
}

// Folds the terms between `fixed` and the edge at the first step into the partial results of all the `steps`.
static void build_product(Builder *b, const Recurrence *r, const TriangularFold *f, Interval steps, Value *fixed) {
  Map copies = {.arena = r->pass->arena};
  Value *edge = build_edge(b, f, steps.first);
  steps = build_busy_steps(b, r, f, steps);
  Op *loops[1 + MAX_MIDDLE_LOOPS];
  for (int dim = 0; dim <= f->middle_count; dim++) {
    const Op *level = dim ? f->middle[dim - 1] : r->loop;
    Interval range = dim ? build_bounds_at(b, level, r->loop, for_index(loops[0])) : steps;
    loops[dim] = build_loop_begin(b, range, for_index(level)->name);
    map_put(&copies, for_index(level), for_index(loops[dim]));
  }
  WALK_OPS (op, r->loop)
    if (map_get(&f->needed, op)) build_clone(b, op, &copies);
  Value *init = r->pushes ? access_partial(b, r, f, &copies, NULL) : build_start(b, r, f);
  Value *operands[] = {f->ascends ? fixed : edge, f->ascends ? edge : fixed, build_index(b, 1), init};
  Op *fold = build_clone(b, f->loop, &copies);
  op_set_operands(b->context, fold, operands, COUNT_OF(operands));
  access_partial(b, r, f, &copies, fold->results);
  for (int dim = f->middle_count; dim >= 0; dim--) build_for_end(b, loops[dim], NULL);
}

static void begin_pushing(Builder *b, const Recurrence *r, TriangularFold *f, Interval steps) {
  allocate_partials(b, r, f, steps);
  Value *start = build_start(b, r, f);
  Map copies = {.arena = r->pass->arena};
  Op *loop = build_loop_begin(b, steps, for_index(r->loop)->name);
  map_put(&copies, for_index(r->loop), for_index(loop));
  access_partial(b, r, f, &copies, start);
  build_for_end(b, loop, NULL);
}

static void push_terms(Builder *b, const Recurrence *r, const TriangularFold *f, const Op *blocks) {
  Value *first = for_index(blocks), *fixed = build_fixed_bound(b, f);
  Value *pushed = build_known_edge(b, f, build_binary(b, OP_SUBI, first, for_step(blocks)));
  fixed = build_select(b, build_compare(b, CMPI_EQ, first, for_lower(blocks)), fixed, pushed);
  build_product(b, r, f, (Interval){first, for_upper(blocks)}, fixed);
}

// Leaves the fold with the terms that the block itself adds.
static void shorten_fold(Builder *b, const Recurrence *r, const TriangularFold *f, Value *first) {
  use_set(f->ascends ? for_lower_use(f->loop) : for_upper_use(f->loop), build_known_edge(b, f, first));
  Builder before = builder_before(b->context, f->loop);
  Value *init = access_partial(&before, r, f, &(Map){.arena = r->pass->arena}, NULL);
  if (!keeps_order(r, f)) init = reduction_combine(&before, &f->reduction, for_init(f->loop, 0), init);
  use_set(for_init_use(f->loop, 0), init);
  if (!f->middle_count) keep_as_written(b->context, f->loop);
}

static void free_partials(Builder *b, const Recurrence *r) {
  VEC_EACH (f, r->folds) build_simple(b, OP_DEALLOC, &f->partials, 1, NULL);
}

static Op *rewrite(Recurrence *r) {
  Context *context = r->pass->context;
  Builder b = builder_before(context, r->loop);
  VEC_EACH (f, r->folds)
    if (r->pushes) begin_pushing(&b, r, f, (Interval){for_lower(r->loop), for_upper(r->loop)});
  Value *size = build_index(&b, r->pushes ? PUSHED_BLOCK : r->takes_dots ? DOTTED_BLOCK : PULLED_BLOCK);
  Op *blocks = loop_begin_blocks(&b, r->pass->arena, r->loop, size);
  for_index(blocks)->name = for_index(r->loop)->name;
  Builder before = builder_before(context, r->loop);
  Interval steps = {for_lower(r->loop), for_upper(r->loop)};
  VEC_EACH (f, r->folds) {
    if (r->pushes) {
      push_terms(&before, r, f, blocks);
    } else {
      allocate_partials(&before, r, f, steps);
      build_product(&before, r, f, steps, build_fixed_bound(&before, f));
    }
    shorten_fold(&before, r, f, steps.first);
  }
  if (!r->pushes) free_partials(&b, r);
  build_for_end(&b, blocks, op_result_values(r->pass->arena, r->loop));
  if (r->pushes) free_partials(&b, r);
  return blocks;
}

Op *block_recurrence(const Restructuring *pass, Op *loop) {
  Recurrence r = {pass, loop->result_count == 1 ? loop_in_bounds(loop) : NULL, .pushes = true, .takes_dots = true};
  if (!r.loop) return NULL;
  Linear extent = for_extent(r.loop);
  TriangularFold fold;
  if (linear_max(&extent) <= PULLED_BLOCK || !nest_accesses(pass->arena, r.loop, &r.accesses) ||
      !match_fold(&r, loop, &fold))
    return NULL;
  WALK_OPS (op, r.loop) {
    if (!match_fold(&r, op, &fold)) continue;
    VEC_PUSH(pass->arena, &r.folds, fold);
    r.pushes &= should_push(&r, &fold);
    r.takes_dots &= !fold.middle_count && crosses_rows(&r, &fold);
  }
  return rewrite(&r);
}
