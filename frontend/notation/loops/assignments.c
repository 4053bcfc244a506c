// An assignment to an array is a perfect nest of loops, in the order of its left side, around one store. It is first
// emitted as written. If that nest would find new contents where the text means the old, it is emitted again, after
// what own_reads.c has decided to compute first.
#include "frontend/notation/loops/emitter.h"
#include "sair/support/support.h"

// A temporary whose range starts this near 0 is allocated from 0, so that its subscripts are its coordinates.
enum { LONGEST_MARGIN = 16 };

static void begin_nest(Emitter *e, Index *const *indices, int count, Op **loops) {
  for (int i = 0; i < count; i++) {
    Value *lower = emit_term(e, indices[i]->lower), *upper = emit_term(e, indices[i]->upper);
    loops[i] = begin_loop(e, indices[i], lower, upper, NULL, 0);
  }
}

static void end_nest(Emitter *e, Op *const *loops, int count) {
  while (count--) build_for_end(&e->b, loops[count], NULL);
}

static Value *allocate_lengths(Emitter *e, const Array *array, Value *const *lengths, const char *name) {
  int64_t sizes[MAX_RANK], bytes = type_bytes(array->element->ir);
  Value *dynamic[MAX_RANK];
  int dynamic_count = 0;
  for (int dim = 0; dim < array->rank; dim++) {
    // A size that would overflow is left to fail at run time.
    if (!value_constant(lengths[dim], &sizes[dim]) || sizes[dim] < 0 || dynamic_product(bytes, sizes[dim]) == DYNAMIC)
      sizes[dim] = DYNAMIC;
    if (sizes[dim] > 0) bytes *= sizes[dim];
    if (sizes[dim] == DYNAMIC) dynamic[dynamic_count++] = lengths[dim];
  }
  Value *buffer =
      build_alloc(&e->b, OP_ALLOC, type_memref(e->b.context, array->element->ir, sizes, array->rank), dynamic);
  buffer->name = name;
  VEC_PUSH(e->arena, &e->buffers, buffer);
  e->risks++;
  return buffer;
}

// `1`, or `i + 1` if `i` itself starts near 0.
static bool starts_near_zero(const Term *bound) {
  if (bound->kind == TERM_LITERAL) return bound->bits >= 0 && bound->bits <= LONGEST_MARGIN;
  if (bound->kind == TERM_INDEX) return starts_near_zero(bound->index->lower);
  return bound->kind == TERM_CHAIN && bound->count == 2 && bound->links->operation->kinds[FAMILY_SIGNED] == OP_ADDI &&
         starts_near_zero(bound->operands[0]) && bound->operands[1]->kind == TERM_LITERAL &&
         starts_near_zero(bound->operands[1]);
}

// In memory a dimension runs from the least of its lower bounds to the greatest of its upper.
static Value *lay_out(Emitter *e, Array *array, int dim) {
  const Index *index = array->dims[dim];
  array->bases[dim] = NULL;
  if (index->size) return emit_size(e, index->size);
  if (!starts_near_zero(index->lower)) array->bases[dim] = emit_outermost_bound(e, index, false);
  Value *first = array->bases[dim] ? array->bases[dim] : emit_index(e, 0), *end = emit_outermost_bound(e, index, true);
  return emit_binary(e, OP_SUBI, prove_order(e, first, 0, end) ? end : emit_binary(e, OP_MAXSI, end, first), first);
}

static void allocate(Emitter *e, Array *array) {
  Value *lengths[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) lengths[dim] = lay_out(e, array, dim);
  array->memref = allocate_lengths(e, array, lengths, array->name);
}

static const char *name_old_contents(Emitter *e, const Array *array) {
  return arena_printf(e->b.context->arena, "%s.old", array->name);
}

Value *emit_snapshot(Emitter *e, const Array *array) {
  Value *lengths[MAX_RANK], *positions[MAX_RANK];
  Op *loops[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) lengths[dim] = build_dim(&e->b, array->memref, dim);
  Value *snapshot = allocate_lengths(e, array, lengths, name_old_contents(e, array));
  for (int dim = 0; dim < array->rank; dim++) {
    loops[dim] = begin_loop(e, &(Index){0}, emit_index(e, 0), lengths[dim], NULL, 0);
    positions[dim] = for_index(loops[dim]);
  }
  Array from = {.rank = array->rank}, to = {.rank = array->rank, .memref = snapshot};
  emit_store(e, &to, emit_load(e, &from, array->memref, positions), positions);
  end_nest(e, loops, array->rank);
  return snapshot;
}

// Tables

static bool is_constant_table(const Array *array) {
  for (int i = 0; i < array->table->count; i++)
    if (array->table->operands[i]->kind != TERM_LITERAL) return false;
  return !array->is_reassigned;
}

static void declare_global(Emitter *e, Array *array, const Type *type) {
  Context *context = e->b.context;
  const Term *table = array->table;
  size_t bytes = (size_t)type_bytes(type->element);
  char *data = ARENA_NEW(e->arena, char, bytes *(size_t)table->count);
  array->least = array->greatest = table->operands[0]->bits;
  for (int i = 0; i < table->count; i++) {
    Scalar bits = table->operands[i]->bits;
    scalar_store(type->element, data + bytes * (size_t)i, bits);
    array->least = min_int(array->least, bits);
    array->greatest = max_int(array->greatest, bits);
  }
  const char *name = arena_printf(e->arena, "%s.%d", array->name, e->tally->tables++);
  const Type *tensor = type_tensor(context, type->element, type->sizes, array->rank);
  Builder b = builder_before(context, block_parent(e->entry));
  b.loc = array->loc;
  Op *global = build_simple(&b, OP_GLOBAL, NULL, 0, NULL);
  op_set_attr(context, global, "sym_name", attr_string(context, name));
  op_set_attr(context, global, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, global, "constant", attr_unit(context));
  op_set_attr(context, global, "type", attr_type(context, type));
  op_set_attr(context, global, "initial_value", attr_dense(context, tensor, data, bytes * (size_t)table->count));
  array->symbol = attr_symbol(context, name);
}

static void emit_constant_table(Emitter *e, Array *array) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) sizes[dim] = array->dims[dim]->size->number;
  const Type *type = type_memref(e->b.context, array->element->ir, sizes, array->rank);
  if (!array->symbol) declare_global(e, array, type);
  Builder b = builder_before_nest(e, e->nest);
  Op *get = build_simple(&b, OP_GET_GLOBAL, NULL, 0, type);
  op_set_attr(b.context, get, "name", array->symbol);
  array->memref = get->results;
  array->memref->name = array->name;
}

// One whose elements are computed, or assigned later, is a temporary like any other.
static void emit_table(Emitter *e, Array *array) {
  if (is_constant_table(array)) {
    emit_constant_table(e, array);
    return;
  }
  allocate(e, array);
  for (int i = 0; i < array->table->count; i++) {
    Value *coordinates[MAX_RANK];
    for (int64_t dim = array->rank, rest = i; dim--; rest /= array->dims[dim]->size->number)
      coordinates[dim] = emit_index(e, rest % array->dims[dim]->size->number);
    emit_store(e, array, emit_term(e, array->table->operands[i]), coordinates);
  }
}

// Nests

static Value *emit_updated(Emitter *e, const Stmt *statement, Value *present, Value *value) {
  return emit_arithmetic(e, statement->update, statement->target->type, (Value *[]){present, value}, 2);
}

static void emit_nest(Emitter *e, Assignment *a) {
  const Stmt *statement = a->statement;
  const Array *array = statement->target->array;
  Op *loops[MAX_RANK] = {0};
  Value *subscripts[MAX_RANK];
  begin_nest(e, a->indices, a->count, loops);
  for (int i = 0; i < a->count; i++) a->counters[i] = for_index(loops[i]);
  for (int dim = 0; statement->defines && dim < array->rank; dim++) subscripts[dim] = array->dims[dim]->coordinate;
  if (!statement->defines) emit_checked_subscripts(e, statement->target, subscripts);
  Value *value = emit_term(e, statement->value);
  if (statement->update) value = emit_updated(e, statement, emit_load(e, array, array->memref, subscripts), value);
  a->store = emit_store(e, array, value, subscripts);
  e->risks++;
  a->nest = loops[0];
  end_nest(e, loops, a->count);
}

// It must not fault where one of the statement's other indices has no point.
static void emit_lifted(Emitter *e, const Assignment *a, Lifted *lifted) {
  Array *copy = &lifted->copy;
  Value *zero = emit_index(e, 0), *has_point = emit_compare(e, CMPI_EQ, zero, zero), *coordinates[MAX_RANK];
  for (int i = 0; i < a->count; i++) {
    Index *index = a->indices[i];
    if (lifted->indices & index_bit(index)) {
      copy->dims[copy->rank++] = index;
      continue;
    }
    Value *lower = emit_term(e, index->lower), *upper = emit_term(e, index->upper);
    has_point = emit_binary(e, OP_ANDI, has_point, emit_compare(e, CMPI_SLT, lower, upper));
  }
  copy->name = name_old_contents(e, a->statement->target->array);
  copy->element = lifted->term->type;
  if (copy->rank) allocate(e, copy);
  Guard guard = begin_guard(e, has_point, copy->rank ? NULL : copy->element->ir);
  Op *loops[MAX_RANK];
  begin_nest(e, copy->dims, copy->rank, loops);
  Value *value = emit_term(e, lifted->term);
  for (int dim = 0; dim < copy->rank; dim++) coordinates[dim] = copy->dims[dim]->coordinate;
  if (copy->rank) emit_store(e, copy, value, coordinates);
  end_nest(e, loops, copy->rank);
  if (!copy->rank) build_else(&e->b, guard.branch, &value);
  copy->value = end_guard(e, guard, copy->rank ? NULL : emit_constant(e, value->type, 0));
  map_put(&e->lifted, lifted->term, copy);
}

// The parts of a range that keep their values are evaluated first, even if some range is empty.
static void freeze(Emitter *e, const Term *term) {
  for (int i = 0; i < term->count; i++) freeze(e, term->operands[i]);
  if (term->fallback) freeze(e, term->fallback);
  if (!term->frozen) return;
  *term->frozen = NULL;
  *term->frozen = emit_term(e, term);
}

static void emit_array_assignment(Emitter *e, const Stmt *statement) {
  Array *array = statement->target->array;
  Assignment *a = ARENA_NEW(e->arena, Assignment, 1);
  *a = (Assignment){statement, .contents = {.arena = e->arena}};
  a->count = list_indices(statement->index, indices_up_to(statement->index), a->indices);
  for (int i = 0; i < a->count; i++)
    if (a->indices[i]->is_given) freeze(e, a->indices[i]->lower), freeze(e, a->indices[i]->upper);
  if (statement->defines) allocate(e, array);
  int checks = e->checks.count, buffers = e->buffers.count;
  array->assignment = a->count ? a : NULL;
  emit_nest(e, a);
  if (a->reads.count && plan_old_contents(e, a)) {
    op_erase(a->nest);
    e->checks.count = checks;
    e->buffers.count = buffers;
    if (a->needs_snapshot) a->snapshot = emit_snapshot(e, array);
    VEC_EACH (lifted, a->lifted) emit_lifted(e, a, *lifted);
    emit_nest(e, a);
    VEC_EACH (lifted, a->lifted) map_put(&e->lifted, (*lifted)->term, NULL);
  }
  array->assignment = NULL;
}

static void emit_scalar_assignment(Emitter *e, const Stmt *statement) {
  Array *scalar = statement->target->array;
  Value *value = emit_term(e, statement->value);
  scalar->value = value = statement->update ? emit_updated(e, statement, scalar->value, value) : value;
  if (value->op && value->op->operand_count && !value->name) value->name = scalar->name;
}

void emit_assignment(Emitter *e, const Stmt *statement) {
  Array *array = statement->target->array;
  Block *nest = e->nest;
  if (!nest) e->nest = e->b.block;
  if (statement->value->kind == TERM_TABLE)
    emit_table(e, array);
  else if (array_is_variable(array))
    emit_scalar_assignment(e, statement);
  else
    emit_array_assignment(e, statement);
  e->nest = nest;
}
