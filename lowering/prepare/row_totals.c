// Folds the total of a temporary matrix into a nest that reduces its rows, as the energy of particles belongs with
// their forces. The total alone has no parallel axis, so it could share no loop with that nest, and the whole matrix
// would have to be stored. This rewrites plain loops, before they are raised.
//   F[i] = Σ_j f(T[i, j]);   e = Σ_ij g(T[i, j])      →      F[i], P[i] = Σ_j f(T[i, j]), g(T[i, j]);   e = Σ_i P[i]
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_PASSED_OPS = 64 };

// A loop over rows, and the one loop inside it, which reduces along a row.
typedef struct {
  Op *rows, *columns;
} RowReduction;

// Finding the two nests

static bool counts_by_one(const Op *op) {
  return op_is_indexed_loop(op) && !op->attrs && value_equals(for_step(op), 1);
}

static bool find_row_reduction(Op *op, RowReduction *nest) {
  *nest = (RowReduction){op, NULL};
  if (!counts_by_one(op) || !value_equals(for_lower(op), 0)) return false;
  WALK_OPS (inner, op) {
    if (inner->kind == OP_LOAD || inner->kind == OP_IF || (inner->kind == OP_STORE && inner->block == op_body(op)))
      continue;
    if (!nest->columns && counts_by_one(inner) && inner->block == op_body(op) && inner->result_count)
      nest->columns = inner;
    else if (inner->region_count || op_effects(inner) || inner->kind == OP_ASSERT)
      return false;
  }
  return nest->columns;
}

// The plain reduction that the nest carries through both its loops, if it does nothing else.
static Reduction find_total(Arena *arena, const RowReduction *nest) {
  const Op *rows = nest->rows, *columns = nest->columns;
  if (rows->result_count != 1 || columns->result_count != 1 || op_effects(rows) & WRITES ||
      for_init(columns, 0) != for_carried(rows, 0) || !value_only_use(for_carried(rows, 0)) ||
      columns->next != for_yield(rows) || for_yielded(rows, 0) != columns->results)
    return (Reduction){0};
  return reduction_between(arena, for_carried(columns, 0), block_yielded_use(op_body(columns), 0));
}

// Whether `op` loads the element of a temporary at the nest's row and column.
static bool loads_own_element(const RowReduction *nest, const Op *op) {
  return op->kind == OP_LOAD && value_is(access_memref(op), OP_ALLOC) && access_memref(op)->type->rank == 2 &&
         access_index(op, 0) == for_index(nest->rows) && access_index(op, 1) == for_index(nest->columns);
}

static bool share_a_temporary(const RowReduction *a, const RowReduction *b) {
  WALK_OPS (load, a->columns) {
    if (!loads_own_element(a, load)) continue;
    FOR_EACH_USE (use, access_memref(load))
      if (loads_own_element(b, use->owner)) return true;
  }
  return false;
}

static bool bounds_match(const RowReduction *a, const Value *a_bound, const RowReduction *b, const Value *b_bound) {
  return a_bound == b_bound || (a_bound == for_index(a->rows) && b_bound == for_index(b->rows));
}

// Whether the nest stores an element for each row, so that one more for each row is little memory.
static bool stores_each_row(const RowReduction *nest) {
  FOR_EACH_USE (use, for_index(nest->rows))
    if (use->owner->kind == OP_STORE && use != store_value_use(use->owner)) return true;
  return false;
}

static bool find_host(const RowReduction *total, Op *op, RowReduction *host) {
  return find_row_reduction(op, host) && !op->result_count && for_upper(op) == for_upper(total->rows) &&
         bounds_match(host, for_lower(host->columns), total, for_lower(total->columns)) &&
         bounds_match(host, for_upper(host->columns), total, for_upper(total->columns)) && stores_each_row(host) &&
         share_a_temporary(total, host);
}

// Whether `op` uses a result of `producer`, itself or in its regions.
static bool uses_result(const Op *op, const Op *producer) {
  for (int i = 0; i < producer->result_count; i++)
    FOR_EACH_USE (use, op_result(producer, i))
      if (use->owner == op || op_contains(op, use->owner)) return true;
  return false;
}

// Whether the total gives the same result on either side of `op`. A check may be what keeps its loads in bounds.
static bool may_pass(const Op *total, const Op *op) {
  if (op->kind == OP_ASSERT || op_holds(op, OP_ASSERT) || uses_result(total, op) || uses_result(op, total))
    return false;
  WALK_OPS (load, total) {
    if (load->kind != OP_LOAD) continue;
    if (op->kind == OP_DEALLOC ? memrefs_may_overlap(dealloc_memref(op), access_memref(load))
                               : op_may_access(op, access_memref(load), WRITES))
      return false;
  }
  return true;
}

// The first op of the arithmetic just before `total`, such as its invariants, which moves with it.
static Op *first_invariant(Op *total) {
  Op *first = total;
  for (int i = 0; i < MAX_PASSED_OPS && first->prev && op_has(first->prev, ELEMENTWISE); i++) first = first->prev;
  return first;
}

// If the total can reach an earlier host, moves its invariants before that.
static bool reach_earlier_host(const RowReduction *total, RowReduction *host) {
  Op *first = first_invariant(total->rows), *op = first->prev;
  for (int i = 0; op && i < MAX_PASSED_OPS && may_pass(total->rows, op); i++, op = op->prev) {
    for (const Op *invariant = first; invariant != total->rows; invariant = invariant->next)
      if (uses_result(invariant, op)) return false;
    if (!find_host(total, op, host)) continue;
    for (Op *next; first != total->rows; first = next) {
      next = first->next;
      op_move(first, op->block, op);
    }
    return true;
  }
  return false;
}

static bool reach_later_host(const RowReduction *total, RowReduction *host) {
  Op *op = total->rows->next;
  for (int i = 0; op && i < MAX_PASSED_OPS && may_pass(total->rows, op); i++, op = op->next)
    if (find_host(total, op, host)) return true;
  return false;
}

// Rewriting

// Has the host's inner loop also reduce the total's terms, and returns that result.
static Value *build_row_total(Context *context, Arena *arena, const RowReduction *total, const Reduction *reduction,
                              const RowReduction *host) {
  Map copies = {.arena = arena};
  map_put(&copies, for_index(total->rows), for_index(host->rows));
  Builder b = builder_before(context, host->columns);
  for (const Op *op = op_body(total->rows)->first; op != total->columns; op = op->next) build_clone(&b, op, &copies);
  op_append_operand(context, arena, host->columns, build_constant(&b, reduction->type, reduction->identity));
  Value *partial = block_add_argument(context, op_body(host->columns), reduction->type);
  b = builder_before(context, for_yield(host->columns));
  Value *next = *build_loop_trip(&b, total->columns, for_index(host->columns), &partial, &copies);
  op_append_operand(context, arena, for_yield(host->columns), next);
  Op *columns = op_append_result(context, arena, host->columns, reduction->type);
  return op_result(columns, columns->result_count - 1);
}

static void fold_into_rows(Context *context, Arena *arena, const RowReduction *total, const Reduction *reduction,
                           const RowReduction *host) {
  Op *rows = host->rows;
  Builder b = builder_before(context, rows);
  Value *count = for_upper(rows);
  if (!value_is_nonnegative(count)) count = build_binary_int(&b, OP_MAXSI, count, 0);
  Value *partials = build_alloc(&b, OP_ALLOC, type_memref(context, reduction->type, (int64_t[]){DYNAMIC}, 1), &count);
  Value *of_row = build_row_total(context, arena, total, reduction, host);
  b = builder_before(context, for_yield(rows));
  build_store(&b, of_row, partials, (Value *[]){for_index(rows)})->is_in_bounds = true;

  b = builder_after(context, rows);
  b.loc = total->rows->loc;
  Op *fold =
      build_for_begin(&b, for_lower(rows), for_upper(rows), for_step(rows), (Value *[]){for_init(total->rows, 0)}, 1);
  for_index(fold)->name = for_index(total->rows)->name;
  fold->results->name = total->rows->results->name;
  Value *partial = build_load(&b, partials, (Value *[]){for_index(fold)});
  partial->op->is_in_bounds = true;
  build_for_end(&b, fold, (Value *[]){reduction_combine(&b, reduction, for_carried(fold, 0), partial)});
  build_simple(&b, OP_DEALLOC, &partials, 1, NULL);
  op_replace(total->rows, (Value *[]){fold->results});
}

static bool is_laid_out_by_hand(const Op *op) {
  while ((op = op_parent(op))->kind != OP_FUNC)
    if (op->kind == OP_PROGRAM || (op->kind == OP_FOR && op->attrs)) return true;
  return false;
}

void fold_totals_into_rows(Context *context, Op *module, const Machine *machine) {
  Arena *scratch = arena_child(context->arena);
  OpList loops = op_collect(scratch, module, OP_FOR);
  VEC_EACH (loop, loops) {
    RowReduction total, host;
    if (!op_contains(module, *loop) || (*loop)->result_count != 1 || !find_row_reduction(*loop, &total)) continue;
    Reduction reduction = find_total(scratch, &total);
    if (reduction.kind != REDUCTION_PLAIN || reduction.by_comparison ||
        (machine->strict_fp && reduction_is_inexact(&reduction)) || is_laid_out_by_hand(*loop))
      continue;
    if (reach_earlier_host(&total, &host) || reach_later_host(&total, &host))
      fold_into_rows(context, scratch, &total, &reduction, &host);
  }
  arena_destroy(scratch);
}
