// Separates a reduction over a sliding window, such as a box filter or an erosion, into one along the rows and one down
// the columns. A window of k × k terms then takes 2·k. This rewrites plain loops, before they are raised.
//   Y[y, x] = min[r, c](X[y + r, x + c])   →   T[s, x] = min[c](X[s, x + c]);   Y[y, x] = min[r](T[y + r, x])
// That needs terms which depend on `y` and `r` only through their sum.
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum {
  LEAST_SAVED_TERMS = 16, // Fewer do not repay storing and loading the temporary.
  LARGE_EXTENT = 1024,
  MAX_CHANNELS = 4,
  MAX_IMAGE_RANK = 3,
};

typedef struct {
  Context *context;
  Arena *arena;
  Op *down, *across; // The reduction down the window, and the one inside it.
  Reduction reduction;
  OpList loops; // Around `down`, outermost first: over the rows, the columns, and perhaps the channels.
  Map slice;    // The set of ops in the nest that `across` needs, with itself and its body.
} SeparableWindow;

static bool is_plain_loop(const Op *op, int result_count) {
  return op_is_indexed_loop(op) && !op->attrs && op->result_count == result_count && value_equals(for_step(op), 1);
}

static int64_t most_trips(const Op *loop) {
  Linear extent = for_extent(loop);
  return max_int(min_int(linear_max(&extent), LARGE_EXTENT), 0);
}

// Whether `down` only hands its accumulator to an inner loop, whose terms may come in any order.
static bool find_reduction(SeparableWindow *w, const Machine *machine) {
  if (!is_plain_loop(w->down, 1)) return false;
  Op *across = w->across = for_yielded(w->down, 0)->op;
  if (!across || op_parent(across) != w->down || !is_plain_loop(across, 1) ||
      for_init(across, 0) != for_carried(w->down, 0) || value_only_user(for_carried(w->down, 0)) != across ||
      !value_only_user(across->results) || (most_trips(w->down) - 1) * (most_trips(across) - 1) < LEAST_SAVED_TERMS)
    return false;
  const Type *type = across->results->type;
  if (!type_is_integer(type) && (machine->strict_fp || !type_is_float(type) || type->bits < 32)) return false;
  w->reduction = reduction_between(w->arena, for_carried(across, 0), block_yielded_use(op_body(across), 0));
  return w->reduction.kind == REDUCTION_PLAIN && !w->reduction.by_comparison;
}

static bool has_bounds_from_outside(const Op *loop, const Op *nest) {
  return !op_defines_inside(nest, for_lower(loop)) && !op_defines_inside(nest, for_upper(loop));
}

// Whether the nest is one of many that a loop around it chooses, as the planes of a batch are. Such planes tend to be
// small, and are better shared among threads whole.
static bool is_one_of_many(const Op *nest) {
  WALK_OPS (op, nest)
    for (int dim = 0; op->kind == OP_STORE && dim < access_memref(op)->type->rank; dim++) {
      const Op *loop = loop_of_index(access_index(op, dim));
      if (loop && !op_defines_inside(nest, for_index(loop)) && most_trips(loop) > MAX_CHANNELS) return true;
    }
  return false;
}

static bool find_loops(SeparableWindow *w) {
  int rank = op_parent(w->down)->kind == OP_FOR && most_trips(op_parent(w->down)) <= MAX_CHANNELS ? MAX_IMAGE_RANK : 2;
  Op *loops[MAX_IMAGE_RANK], *nest = w->down;
  for (int dim = rank - 1; dim >= 0; dim--) {
    nest = loops[dim] = op_parent(nest);
    if (!is_plain_loop(nest, 0)) return false;
  }
  for (int dim = 0; dim < rank; dim++) {
    if (!has_bounds_from_outside(loops[dim], nest)) return false;
    VEC_PUSH(w->arena, &w->loops, loops[dim]);
  }
  // An assertion may be all that keeps a load in bounds.
  return has_bounds_from_outside(w->down, nest) && !op_holds(nest, OP_ASSERT) && !is_one_of_many(nest);
}

// Fails unless all that `across` needs may run before the nest.
static bool find_slice(SeparableWindow *w) {
  const Op *nest = w->loops.items[0];
  OpList pending = {0};
  VEC_PUSH(w->arena, &pending, w->across);
  WALK_OPS (op, w->across) VEC_PUSH(w->arena, &pending, op);
  while (pending.count) {
    Op *op = VEC_POP(&pending);
    if (map_get(&w->slice, op)) continue;
    map_put(&w->slice, op, op);
    bool is_control = op == w->across || op_has(op, TERMINATOR) || (op->kind == OP_IF && op_contains(w->across, op));
    if (op->kind == OP_LOAD ? op_may_access(nest, access_memref(op), WRITES)
                            : !is_control && !op_has(op, ELEMENTWISE) && op->kind != OP_CONSTANT)
      return false;
    for (int i = 0; i < op->operand_count; i++)
      if (op_operand(op, i)->op && op_defines_inside(nest, op_operand(op, i)))
        VEC_PUSH(w->arena, &pending, op_operand(op, i)->op);
  }
  return true;
}

// Whether the terms stay the same if the row moves down a step and the window's own index moves up. Each value's
// *drift* is how much that changes it, and only sums and differences may have operands that drift.
static bool slides_down(const SeparableWindow *w) {
  Map drifts = {.arena = w->arena};
  map_put_int(&drifts, for_index(w->loops.items[0]), 1);
  map_put_int(&drifts, for_index(w->down), -1);
  WALK_OPS (op, w->loops.items[0]) {
    if (!map_get(&w->slice, op)) continue;
    if (op->kind == OP_ADDI || op->kind == OP_SUBI) {
      int64_t left = map_get_int(&drifts, op_lhs(op)), right = map_get_int(&drifts, op_rhs(op));
      int64_t drift = op->kind == OP_ADDI ? left + right : left - right;
      if (drift < -1 || drift > 1) return false;
      map_put_int(&drifts, op->results, drift);
      continue;
    }
    for (int i = 0; i < op->operand_count; i++)
      if (map_get_int(&drifts, op_operand(op, i))) return false;
  }
  return true;
}

static Value *build_span(Builder *b, const Op *loop) {
  return build_binary(b, OP_SUBI, for_upper(loop), for_lower(loop));
}

static Value *build_trips(Builder *b, const Op *loop) {
  Linear extent = for_extent(loop);
  if (linear_min(&extent) >= 0) return build_span(b, loop);
  return build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, for_upper(loop), for_lower(loop)), for_lower(loop));
}

static Value *build_position(Builder *b, const Op *loop) {
  return build_binary(b, OP_SUBI, for_index(loop), for_lower(loop));
}

// The rows that the windows cover, if there are any.
static Value *build_covered_rows(Builder *b, const SeparableWindow *w) {
  Value *rows = build_span(b, w->loops.items[0]);
  return build_binary(b, OP_ADDI, rows, build_binary_int(b, OP_ADDI, build_span(b, w->down), -1));
}

// `value`, or 0 if there is no window, so that nothing is then read and nothing faults.
static Value *build_unless_empty(Builder *b, const SeparableWindow *w, Value *value) {
  const Op *rows = w->loops.items[0];
  Value *has_rows = build_compare(b, CMPI_SLT, for_lower(rows), for_upper(rows));
  Value *has_terms = build_compare(b, CMPI_SLT, for_lower(w->down), for_upper(w->down));
  return build_select(b, build_binary(b, OP_ANDI, has_rows, has_terms), value, build_index(b, 0));
}

// Reduces along each covered row, before the nest, and returns the array of the results.
static Value *build_row_results(const SeparableWindow *w) {
  const Op *nest = w->loops.items[0];
  Builder b = builder_before(w->context, w->loops.items[0]);
  int rank = w->loops.count, dynamic_count = 0;
  Value *extents[MAX_IMAGE_RANK], *dynamic[MAX_IMAGE_RANK], *positions[MAX_IMAGE_RANK];
  int64_t sizes[MAX_IMAGE_RANK];
  Value *covered = build_covered_rows(&b, w);
  for (int dim = 0; dim < rank; dim++) {
    extents[dim] = dim ? build_trips(&b, w->loops.items[dim]) : build_unless_empty(&b, w, covered);
    sizes[dim] =
        value_is(extents[dim], OP_CONSTANT) && value_min(extents[dim]) >= 0 ? value_min(extents[dim]) : DYNAMIC;
    if (sizes[dim] == DYNAMIC) dynamic[dynamic_count++] = extents[dim];
  }
  const Type *type = w->across->results->type;
  Value *results = build_alloc(&b, OP_ALLOC, type_memref(w->context, type, sizes, rank), dynamic);
  results->name = intern_string(w->context, "across");

  Map copies = {.arena = w->arena};
  Op *loops[MAX_IMAGE_RANK];
  Value *zero = build_index(&b, 0), *one = build_index(&b, 1);
  // A minimum, unlike a select, shows the range prover how far the rows go.
  Value *end = build_binary(&b, OP_MINSI, covered, build_unless_empty(&b, w, build_index(&b, INT64_MAX)));
  for (int dim = 0; dim < rank; dim++) {
    const Op *loop = w->loops.items[dim];
    loops[dim] = build_for_begin(&b, dim ? for_lower(loop) : zero, dim ? for_upper(loop) : end, one, NULL, 0);
    for_index(loops[dim])->name = for_index(loop)->name;
    map_put(&copies, for_index(loop), for_index(loops[dim]));
  }
  for (int dim = 0; dim < rank; dim++) positions[dim] = build_position(&b, loops[dim]);
  map_put(&copies, for_index(nest), build_binary(&b, OP_ADDI, positions[0], for_lower(nest)));
  map_put(&copies, for_index(w->down), for_lower(w->down));
  map_put(&copies, for_carried(w->down, 0), build_constant(&b, type, w->reduction.identity));
  for (const Op *op = walk_next(nest, nest); op != w->across; op = walk_next(nest, op))
    if (map_get(&w->slice, op)) build_clone(&b, op, &copies);
  build_store(&b, build_clone(&b, w->across, &copies)->results, results, positions)->is_in_bounds = true;
  for (int dim = rank - 1; dim >= 0; dim--) build_for_end(&b, loops[dim], NULL);
  return results;
}

static void separate(const SeparableWindow *w) {
  Value *results = build_row_results(w), *positions[MAX_IMAGE_RANK];
  Builder b = builder_before(w->context, w->across);
  for (int dim = 0; dim < w->loops.count; dim++) positions[dim] = build_position(&b, w->loops.items[dim]);
  positions[0] = build_binary(&b, OP_ADDI, positions[0], build_position(&b, w->down));
  Value *partial = build_load(&b, results, positions);
  partial->op->is_in_bounds = true;
  op_replace(w->across, (Value *[]){reduction_combine(&b, &w->reduction, for_carried(w->down, 0), partial)});
  b = builder_after(w->context, w->loops.items[0]);
  build_simple(&b, OP_DEALLOC, &results, 1, NULL);
}

void separate_windows(Context *context, Op *module, const Machine *machine) {
  survey_calls(context, module);
  Arena *scratch = arena_child(context->arena);
  OpList loops = op_collect(scratch, module, OP_FOR);
  bool has_changed = false;
  VEC_EACH (loop, loops) {
    SeparableWindow w = {context, scratch, *loop, .slice = {.arena = scratch}};
    if (!(*loop)->block || !find_reduction(&w, machine) || op_enclosing(*loop, OP_PROGRAM) || !find_loops(&w) ||
        !find_slice(&w) || !slides_down(&w))
      continue;
    separate(&w);
    has_changed = true;
  }
  if (has_changed) clean_up(context, module);
  arena_destroy(scratch);
}
