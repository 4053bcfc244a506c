// Loads and stores. Each subscript is proved to be inside its array, or guarded by its `else`, or checked.
#include "frontend/notation/loops/emitter.h"
#include "sair/support/support.h"

// A dimension of an array at one access. A callee's parameter starts where its argument does, which may not be at 0.
static const Array *owner_of_bound(const Array *array, bool is_upper) {
  return !is_upper && array->actual ? array->actual : array;
}

// Its range may depend on the earlier subscripts.
static Value *emit_bound(Emitter *e, const Array *array, int dim, bool is_upper, Value *const *subscripts) {
  array = owner_of_bound(array, is_upper);
  Value *saved[MAX_RANK];
  for (int outer = 0; outer < dim; outer++) {
    saved[outer] = array->dims[outer]->coordinate;
    array->dims[outer]->coordinate = subscripts[outer];
  }
  Value *value = emit_term(e, is_upper ? array->dims[dim]->upper : array->dims[dim]->lower);
  for (int outer = 0; outer < dim; outer++) array->dims[outer]->coordinate = saved[outer];
  return value;
}

static bool is_within(Emitter *e, Value *subscript, Value *bound, bool is_upper) {
  return is_upper ? prove_order(e, subscript, 1, bound) : prove_order(e, bound, 0, subscript);
}

static const char *describe_overrun(Arena *arena, const Array *array, int dim, bool is_upper) {
  const Index *range = array->dims[dim];
  if (range->size)
    return arena_printf(arena, "%s has %s, but is indexed at {0}", array->name,
                        describe_length(arena, array, dim, "{1}"));
  return arena_printf(arena, "the range of %s in %s %s {1}, but it is indexed at {0}", range->name, array->name,
                      is_upper ? "ends before" : "starts at");
}

// A dimension that an index without a written range selects by itself is as long as that range, or longer if it may be.
// Returns whether the subscript is then below its upper bound.
static bool require_length(Emitter *e, const Term *access, int dim, Value *subscript) {
  const Invariant *size = access->array->dims[dim]->size;
  const Index *index = access->operands[dim]->kind == TERM_INDEX ? access->operands[dim]->index : NULL;
  if (!size || !index || !index->size) return false;
  Value *length = emit_size(e, size), *count = emit_size(e, index->size);
  bool must_match = access->must_match >> dim & 1;
  if (length == count) return true;
  if (index->is_given || (!must_match && is_within(e, subscript, length, true))) return false;
  require_sizes(e, must_match ? CMPI_EQ : CMPI_SGE, length, count,
                arena_printf(e->arena, "%s has %s, but %s runs over {1}, from %s", access->array->name,
                             describe_length(e->arena, access->array, dim, "{0}"), index->name, index->origin));
  return true;
}

// One comparison does: as unsigned, a negative subscript is too large as well. Clamped data need no check at each
// point.
static void require_below_size(Emitter *e, const Array *array, int dim, Value *subscript, Value *size) {
  if (can_check_early(e, subscript, size) || !prove_inside_unless_empty(e, subscript, size))
    require_subscript(e, CMPI_ULT, subscript, size, describe_overrun(e->arena, array, dim, true));
  else
    require_subscript(
        e, CMPI_ULT, emit_index(e, 0), size,
        arena_printf(e->arena, "%s has %s, but is indexed", array->name, describe_length(e->arena, array, dim, "{1}")));
}

static void require_inside(Emitter *e, const Term *access, int dim, Value *const *subscripts) {
  const Array *array = access->array, *start = owner_of_bound(array, false);
  Value *subscript = subscripts[dim];
  Value *lower = emit_bound(e, array, dim, false, subscripts), *upper = emit_bound(e, array, dim, true, subscripts);
  bool may_be_high = !require_length(e, access, dim, subscript) && !is_within(e, subscript, upper, true);
  bool may_be_low = !is_within(e, subscript, lower, false);
  if (array->dims[dim]->size && value_equals(lower, 0)) {
    if (may_be_low || may_be_high) require_below_size(e, array, dim, subscript, upper);
    return;
  }
  if (may_be_low) require_subscript(e, CMPI_SGE, subscript, lower, describe_overrun(e->arena, start, dim, false));
  if (may_be_high) require_subscript(e, CMPI_SLT, subscript, upper, describe_overrun(e->arena, array, dim, true));
}

void emit_checked_subscripts(Emitter *e, const Term *access, Value **subscripts) {
  for (int dim = 0; dim < access->count; dim++) subscripts[dim] = emit_term(e, access->operands[dim]);
  for (int dim = 0; dim < access->count; dim++) require_inside(e, access, dim, subscripts);
}

static Value *narrow_to_dimension(Emitter *e, const Array *array, int dim, Value *const *subscripts, Value *inside) {
  for (int is_upper = 0; is_upper < 2; is_upper++) {
    Value *bound = emit_bound(e, array, dim, is_upper, subscripts);
    if (is_within(e, subscripts[dim], bound, is_upper)) continue;
    Value *holds = emit_compare(e, is_upper ? CMPI_SLT : CMPI_SGE, subscripts[dim], bound);
    inside = emit_binary(e, OP_ANDI, inside, holds);
  }
  return inside;
}

// A bound that depends on the earlier subscripts may read data, and then counts on their being inside.
static Value *emit_is_inside(Emitter *e, const Array *array, Value *const *subscripts) {
  Value *zero = emit_index(e, 0), *inside = emit_compare(e, CMPI_EQ, zero, zero);
  for (int dim = 0; dim < array->rank; dim++) {
    if (!range_mentions(array->dims[dim])) {
      inside = narrow_to_dimension(e, array, dim, subscripts, inside);
      continue;
    }
    Guard guard = begin_guard(e, inside, inside->type);
    Value *narrowed = narrow_to_dimension(e, array, dim, subscripts, inside);
    e->risks += op_holds(guard.branch, OP_LOAD);
    build_else(&e->b, guard.branch, &narrowed);
    inside = end_guard(e, guard, emit_compare(e, CMPI_NE, zero, zero));
  }
  return inside;
}

static void locate(Emitter *e, const Array *array, Value *const *coordinates, Value **positions) {
  for (int dim = 0; dim < array->rank; dim++)
    positions[dim] =
        array->bases[dim] ? emit_binary(e, OP_SUBI, coordinates[dim], array->bases[dim]) : coordinates[dim];
}

Value *emit_load(Emitter *e, const Array *array, Value *memref, Value *const *coordinates) {
  Value *positions[MAX_RANK];
  locate(e, array, coordinates, positions);
  Value *element = build_load(&e->b, memref, positions);
  element->op->is_in_bounds = true;
  return element;
}

Op *emit_store(Emitter *e, const Array *array, Value *value, Value *const *coordinates) {
  Value *positions[MAX_RANK];
  locate(e, array, coordinates, positions);
  Op *store = build_store(&e->b, value, array->memref, positions);
  store->is_in_bounds = true;
  return store;
}

Value *memory_read_by(const Term *term) {
  const Assignment *assignment = term->array->assignment;
  bool is_old = assignment && assignment->snapshot && map_get_int(&assignment->contents, term) == AGE_OLD;
  return is_old ? assignment->snapshot : term->array->memref;
}

// Null unless the subscripts are constants that select an element.
static const Term *table_element(const Array *table, Value *const *subscripts) {
  int64_t position = 0;
  for (int dim = 0; dim < table->rank; dim++) {
    Scalar subscript, size = table->dims[dim]->size->number;
    if (!value_constant(subscripts[dim], &subscript) || subscript < 0 || subscript >= size) return NULL;
    position = position * size + subscript;
  }
  return table->table->operands[position];
}

static Value *fetch(Emitter *e, const Term *access, Value *const *subscripts) {
  const Array *array = access->array, *table = array->actual ? array->actual : array;
  const Term *constant = table->symbol ? table_element(table, subscripts) : NULL;
  if (constant) return emit_converted(e, emit_term(e, constant), array->element, access->type);
  Assignment *assignment = array->assignment;
  bool may_be_early = assignment && assignment->statement->defines && check_computed(e, array, subscripts);
  Value *element = emit_load(e, array, memory_read_by(access), subscripts);
  if (table->symbol && type_is_integer(element->type)) know_range(e, element, (Range){table->least, table->greatest});
  if (assignment)
    VEC_PUSH(e->arena, &assignment->reads,
             (OwnRead){element->op, array->argument ? array->argument : access, may_be_early});
  return emit_converted(e, element, array->element, access->type);
}

Value *emit_element(Emitter *e, const Term *access) {
  const Array *array = access->array;
  if (array_is_variable(array)) return emit_converted(e, array->value, array->element, access->type);
  Value *subscripts[MAX_RANK] = {0};
  if (!access->fallback) {
    emit_checked_subscripts(e, access, subscripts);
    return fetch(e, access, subscripts);
  }
  for (int dim = 0; dim < access->count; dim++) subscripts[dim] = emit_term(e, access->operands[dim]);
  Value *inside = emit_is_inside(e, array, subscripts);
  if (value_equals(inside, -1)) return fetch(e, access, subscripts);
  Op *branch = build_if_begin(&e->b, inside, &access->type->ir, 1);
  Value *value = fetch(e, access, subscripts);
  build_else(&e->b, branch, &value);
  value = emit_term(e, access->fallback);
  build_if_end(&e->b, branch, &value);
  return branch->results;
}
