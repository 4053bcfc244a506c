// A factorisation that goes from column to column, and reduces down the other columns at each step, works on a
// transposed copy. The reductions then run along whole, aligned rows, and the copy costs as much as two steps.
//   for k in 0..n { R[k, j] = Σ_i A[i, k] · A[i, j];  … }
//   →  T[j, i] = A[i, j];   for k in 0..n { R[k, j] = Σ_i T[k, i] · T[j, i];  … };   A[i, j] = T[j, i]
#include "lowering/recurrences/nests.h"

enum { LEAST_STEPS = 4 };

typedef struct {
  Value *memref;
  bool is_written;
} TransposedMatrix;

typedef VEC(TransposedMatrix) TransposedMatrixList;

// Whether `sum` varies within one step.
static bool moves_inside(const Op *steps, const Linear *sum) {
  FOR_EACH_TERM (term, sum)
    if (term->value != for_index(steps) && op_defines_inside(steps, term->value)) return true;
  return false;
}

static bool walks_column(const Op *steps, const PlainAccess *access) {
  return access->rank == 2 && moves_inside(steps, &access->at[0]);
}

// With fewer steps, they may use too little of the matrix to repay its copy.
static bool has_step_for_each_column(const Op *steps, const PlainAccess *access) {
  Linear count = linear_of(for_upper(steps));
  int64_t width = access->memref->type->sizes[1];
  if (!count.count) return width != DYNAMIC && 2 * count.constant >= width;
  const Value *size = count.terms[0].value;
  return count.count == 1 && (value_is(size, OP_DIM) || value_is(size, OP_MINSI));
}

// Whether `fold` runs down each of many columns of a matrix that the steps write, and that has a column for each step.
static bool reduces_columns(const Op *steps, const Op *fold, PlainAccesses accesses) {
  VEC_EACH (load, accesses) {
    if (!op_contains(fold, load->op) || load->rank != 2 || !linear_coefficient(&load->at[0], for_index(fold)) ||
        linear_coefficient(&load->at[1], for_index(fold)) || !moves_inside(steps, &load->at[1]))
      continue;
    VEC_EACH (store, accesses)
      if (store->writes && store->memref == load->memref && has_step_for_each_column(steps, load)) return true;
  }
  return false;
}

// Adds `memref` to the matrices to transpose. Returns false if some access would lose by that, or would not see the
// copy.
static bool add_matrix(Arena *arena, const Op *steps, Value *memref, PlainAccesses accesses,
                       TransposedMatrixList *matrices) {
  VEC_EACH (known, *matrices)
    if (known->memref == memref) return true;
  TransposedMatrix matrix = {.memref = memref};
  bool has_pivot = false;
  VEC_EACH (access, accesses) {
    if (!memrefs_may_overlap(access->memref, memref)) continue;
    if (access->memref != memref || (!walks_column(steps, access) && moves_inside(steps, &access->at[1]))) return false;
    matrix.is_written |= access->writes;
    has_pivot |= linear_coefficient(&access->at[1], for_index(steps)) && !moves_inside(steps, &access->at[1]);
  }
  VEC_PUSH(arena, matrices, matrix);
  return has_pivot && !memref->type->strides && !op_defines_inside(steps, memref);
}

static bool may_interchange(const Op *outer, const Op *inner, PlainAccesses accesses) {
  Distance crossed[] = {distance_along(outer, (Range){1, INT64_MAX}), distance_along(inner, (Range){INT64_MIN, -1})};
  if (!is_counted_loop(inner) || inner->result_count || outer->result_count || !bounds_are_invariant(outer, inner) ||
      (op_effects(outer) & ALLOCATES))
    return false;
  VEC_EACH (from, accesses)
    VEC_EACH (to, accesses)
      if (op_contains(inner, from->op) && op_contains(inner, to->op) &&
          !range_is_empty(distance_between(from, to, outer, (Distance){0}, crossed, COUNT_OF(crossed))))
        return false;
  return true;
}

static void interchange(Context *context, Op *outer, Op *inner) {
  while (inner->prev) op_move(inner->prev, op_body(inner), op_body(inner)->first);
  Op *inner_end = for_yield(inner);
  op_move(inner, outer->block, outer);
  while (op_body(inner)->first != inner_end) op_move(op_body(inner)->first, op_body(outer), for_yield(outer));
  op_move(outer, op_body(inner), inner_end);
  Builder b = builder_before(context, inner);
  use_set(for_lower_use(inner), build_sum_of(&b, for_lower(inner)));
  use_set(for_upper_use(inner), build_sum_of(&b, for_upper(inner)));
  use_set(for_step_use(inner), build_index(&b, 1));
}

// Makes the nests that update a matrix row by row go column by column, which is the order of the copy.
static void interchange_updates(const Restructuring *pass, PlainAccesses accesses) {
  OpList inners = {0};
  VEC_EACH (store, accesses) {
    Op *inner = op_parent(store->op), *outer = store->writes && store->rank == 2 ? perfect_parent(inner) : NULL;
    if (outer && (!inners.count || VEC_LAST(inners) != inner) && linear_coefficient(&store->at[0], for_index(outer)) &&
        may_interchange(outer, inner, accesses))
      VEC_PUSH(pass->arena, &inners, inner);
  }
  VEC_EACH (inner, inners)
    if (!op_holds(*inner, OP_FOR)) interchange(pass->context, op_parent(*inner), *inner);
}

static void build_transposition(Builder *b, Value *from, Value *to, Value *const sizes[2]) {
  Value *zero = build_index(b, 0);
  Op *rows = build_loop_begin(b, (Interval){zero, sizes[0]}, "row");
  Op *columns = build_loop_begin(b, (Interval){zero, sizes[1]}, "column");
  Value *element = build_load(b, from, (Value *[]){for_index(rows), for_index(columns)});
  element->op->is_in_bounds = true;
  build_store(b, element, to, (Value *[]){for_index(columns), for_index(rows)})->is_in_bounds = true;
  build_for_end(b, columns, NULL);
  build_for_end(b, rows, NULL);
}

static void work_on_copy(Context *context, Op *steps, const TransposedMatrix *matrix, PlainAccesses accesses) {
  Builder before = builder_before(context, steps), after = builder_after(context, steps);
  Value *memref = matrix->memref, *height = build_dim(&before, memref, 0), *width = build_dim(&before, memref, 1);
  const Type *type = type_memref(context, memref->type->element, (int64_t[]){DYNAMIC, DYNAMIC}, 2);
  Value *copy = build_alloc(&before, OP_ALLOC, type, (Value *[]){width, height});
  copy->name = arena_printf(context->arena, "%s.transposed", memref->name ? memref->name : "matrix");
  build_transposition(&before, memref, copy, (Value *[]){height, width});
  if (matrix->is_written) build_transposition(&after, copy, memref, (Value *[]){width, height});
  build_simple(&after, OP_DEALLOC, &copy, 1, NULL);
  VEC_EACH (access, accesses) {
    if (access->memref != memref) continue;
    Value *row = access_index(access->op, 0);
    use_set(access_memref_use(access->op), copy);
    use_set(access_index_use(access->op, 0), access_index(access->op, 1));
    use_set(access_index_use(access->op, 1), row);
  }
}

void transpose_matrices(const Restructuring *pass, Op *loop) {
  Op *columns = op_enclosing(loop, OP_FOR), *steps = columns ? op_enclosing(columns, OP_FOR) : NULL;
  PlainAccesses accesses = {0};
  Scalar first;
  if (!loop->result_count || !is_counted_loop(steps) || !value_constant(for_lower(steps), &first) || first > 1 ||
      value_max(for_upper(steps)) < LEAST_STEPS || op_is_concurrent(steps) ||
      !nest_accesses(pass->arena, steps, &accesses) || !reduces_columns(steps, loop, accesses))
    return;
  TransposedMatrixList matrices = {0};
  VEC_EACH (access, accesses)
    if (walks_column(steps, access) && !add_matrix(pass->arena, steps, access->memref, accesses, &matrices)) return;
  interchange_updates(pass, accesses);
  VEC_EACH (matrix, matrices) work_on_copy(pass->context, steps, matrix, accesses);
}
