// The tree as plain loops. A statement is a nest of `scf.for`s around one store, a scalar is an SSA value, a temporary
// is a `memref.alloc`, and a call is inlined. Every question about a subscript is asked of the IR values that it has
// become, so variables, loops and arguments need no analysis of their own.
//   Y[i] = sum[k](A[i, k])      →      for i { %s = for k iter_args(0.0) { … + load A[i, k] };  store %s, Y[i] }
#include "frontend/notation/emitter.h"

static Value *emit_term(NotationEmitter *e, const Term *term);
static Value *emit_call(NotationEmitter *e, const Term *call);
static void emit_statements(NotationEmitter *e, const StmtList *statements);

// A phrase such as "3 rows", for messages. `count` may be a placeholder.
static const char *describe_length(Arena *arena, const ArrayDecl *array, int dim, const char *count) {
  if (array->rank > 2) return arena_printf(arena, "%s entries along dimension %d", count, dim);
  return arena_printf(arena, "%s %s", count, array->rank == 1 ? "elements" : dim ? "columns" : "rows");
}

// Lists the members of `set`, outermost first, and returns their number. None of them is inside `innermost`.
static int list_indices(IndexVar *innermost, IndexSet set, IndexVar **list) {
  int count = __builtin_popcount(set), left = count;
  for (IndexVar *index = innermost; left; index = index->outer)
    if (set & index_bit(index)) list[--left] = index;
  return count;
}

// Begins the loop of an index, and sets its coordinate. Every loop ascends, so `reverse` mirrors the induction
// variable.
static Op *begin_loop(NotationEmitter *e, IndexVar *index, Value *lower, Value *upper, Value *const *inits, int count) {
  Value *one = emit_index(e, 1);
  Value *mirror = index->is_reversed ? emit_binary(e, OP_ADDI, emit_binary(e, OP_SUBI, upper, one), lower) : NULL;
  Op *loop = build_for_begin(&e->b, lower, upper, one, inits, count);
  index->coordinate = for_index(loop);
  index->coordinate->name = index->name;
  if (!mirror) return loop;
  index->coordinate = emit_binary(e, OP_SUBI, mirror, for_index(loop));
  index->coordinate->name = index->name;
  return loop;
}

// Accesses. Each subscript is proved to be inside its array, or guarded by its `else`, or checked.

// The array whose range gives a bound. A callee's parameter starts where its argument does, which may not be at 0.
static const ArrayDecl *owner_of_bound(const ArrayDecl *array, bool is_upper) {
  return !is_upper && array->actual ? array->actual : array;
}

// A bound of dimension `dim` at one access. It may depend on the earlier subscripts.
static Value *emit_bound(NotationEmitter *e, const ArrayDecl *array, int dim, bool is_upper, Value *const *subscripts) {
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

static bool is_within(NotationEmitter *e, Value *subscript, Value *bound, bool is_upper) {
  return is_upper ? prove_order(e, subscript, 1, bound) : prove_order(e, bound, 0, subscript);
}

static const char *describe_overrun(Arena *arena, const ArrayDecl *array, int dim, bool is_upper) {
  const IndexVar *range = array->dims[dim];
  if (range->size)
    return arena_printf(arena, "%s has %s, but is indexed at {0}", array->name,
                        describe_length(arena, array, dim, "{1}"));
  return arena_printf(arena, "the range of %s in %s %s {1}, but it is indexed at {0}", range->name, array->name,
                      is_upper ? "ends before" : "starts at");
}

// If the subscript is an index with an inferred range, the dimension must be as long as that range, or at least as long
// where the parser allowed that. Returns whether this settles the subscript's upper bound.
static bool require_length(NotationEmitter *e, const Term *access, int dim, Value *subscript) {
  const Invariant *size = access->array->dims[dim]->size;
  const IndexVar *index = access->operands[dim]->kind == TERM_INDEX ? access->operands[dim]->index : NULL;
  if (!size || !index || !index->size) return false;
  Value *length = emit_size(e, size), *count = emit_size(e, index->size);
  bool must_match = access->must_match >> dim & 1;
  if (length == count) return true;
  if (index->has_own_range || (!must_match && is_within(e, subscript, length, true))) return false;
  require_sizes(e, must_match ? CMPI_EQ : CMPI_SGE, length, count,
                arena_printf(e->arena, "%s has %s, but %s runs over {1}, from %s", access->array->name,
                             describe_length(e->arena, access->array, dim, "{0}"), index->name, index->origin));
  return true;
}

// One unsigned comparison checks both ends, since a negative subscript is then too large. A clamped subscript needs
// only a check that the array is not empty.
static void require_below_size(NotationEmitter *e, const ArrayDecl *array, int dim, Value *subscript, Value *size) {
  if (can_check_early(e, subscript, size) || !prove_inside_unless_empty(e, subscript, size))
    require_subscript(e, CMPI_ULT, subscript, size, describe_overrun(e->arena, array, dim, true));
  else
    require_subscript(
        e, CMPI_ULT, emit_index(e, 0), size,
        arena_printf(e->arena, "%s has %s, but is indexed", array->name, describe_length(e->arena, array, dim, "{1}")));
}

static void require_inside(NotationEmitter *e, const Term *access, int dim, Value *const *subscripts) {
  const ArrayDecl *array = access->array, *start = owner_of_bound(array, false);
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

// Sets the subscripts of an access, and requires them to be inside its array.
static void emit_checked_subscripts(NotationEmitter *e, const Term *access, Value **subscripts) {
  for (int dim = 0; dim < access->count; dim++) subscripts[dim] = emit_term(e, access->operands[dim]);
  for (int dim = 0; dim < access->count; dim++) require_inside(e, access, dim, subscripts);
}

// Adds the tests of one dimension to the condition `inside`.
static Value *narrow_to_dimension(NotationEmitter *e, const ArrayDecl *array, int dim, Value *const *subscripts,
                                  Value *inside) {
  for (int is_upper = 0; is_upper < 2; is_upper++) {
    Value *bound = emit_bound(e, array, dim, is_upper, subscripts);
    if (is_within(e, subscripts[dim], bound, is_upper)) continue;
    Value *holds = emit_compare(e, is_upper ? CMPI_SLT : CMPI_SGE, subscripts[dim], bound);
    inside = emit_binary(e, OP_ANDI, inside, holds);
  }
  return inside;
}

// A bound that depends on the earlier subscripts may read data with them, so it is evaluated only if they are inside.
static Value *emit_is_inside(NotationEmitter *e, const ArrayDecl *array, Value *const *subscripts) {
  Value *zero = emit_index(e, 0), *inside = emit_compare(e, CMPI_EQ, zero, zero);
  for (int dim = 0; dim < array->rank; dim++) {
    if (!range_mentions(array->dims[dim])) {
      inside = narrow_to_dimension(e, array, dim, subscripts, inside);
      continue;
    }
    TentativeBranch guard = begin_guard(e, inside, inside->type);
    Value *narrowed = narrow_to_dimension(e, array, dim, subscripts, inside);
    e->unsafe_ops += op_holds(guard.branch, OP_LOAD);
    build_else(&e->b, guard.branch, &narrowed);
    inside = end_guard(e, guard, emit_compare(e, CMPI_NE, zero, zero));
  }
  return inside;
}

// From coordinates to positions in memory.
static void locate(NotationEmitter *e, const ArrayDecl *array, Value *const *coordinates, Value **positions) {
  for (int dim = 0; dim < array->rank; dim++)
    positions[dim] =
        array->bases[dim] ? emit_binary(e, OP_SUBI, coordinates[dim], array->bases[dim]) : coordinates[dim];
}

// The coordinates of a load or a store are known to be inside.
static Value *emit_load(NotationEmitter *e, const ArrayDecl *array, Value *memref, Value *const *coordinates) {
  Value *positions[MAX_RANK];
  locate(e, array, coordinates, positions);
  Value *element = build_load(&e->b, memref, positions);
  element->op->is_in_bounds = true;
  return element;
}

static Op *emit_store(NotationEmitter *e, const ArrayDecl *array, Value *value, Value *const *coordinates) {
  Value *positions[MAX_RANK];
  locate(e, array, coordinates, positions);
  Op *store = build_store(&e->b, value, array->memref, positions);
  store->is_in_bounds = true;
  return store;
}

// The memref that an access or an argument reads: its array's own, or a snapshot of the old contents.
static Value *memory_read_by(const Term *term) {
  const ArrayAssignment *assignment = term->array->assignment;
  bool is_old = assignment && assignment->snapshot && map_get_int(&assignment->contents, term) == AGE_OLD;
  return is_old ? assignment->snapshot : term->array->memref;
}

// Returns the element of a table that constant subscripts select, or null.
static const Term *table_element(const ArrayDecl *table, Value *const *subscripts) {
  int64_t position = 0;
  for (int dim = 0; dim < table->rank; dim++) {
    Scalar subscript, size = table->dims[dim]->size->number;
    if (!value_constant(subscripts[dim], &subscript) || subscript < 0 || subscript >= size) return NULL;
    position = position * size + subscript;
  }
  return table->table->operands[position];
}

// Reads an element whose subscripts are inside.
static Value *fetch(NotationEmitter *e, const Term *access, Value *const *subscripts) {
  const ArrayDecl *array = access->array, *table = array->actual ? array->actual : array;
  const Term *constant = table->symbol ? table_element(table, subscripts) : NULL;
  if (constant) return emit_converted(e, emit_term(e, constant), array->element, access->type);
  ArrayAssignment *assignment = array->assignment;
  bool may_be_early = assignment && assignment->statement->defines && check_computed(e, array, subscripts);
  Value *element = emit_load(e, array, memory_read_by(access), subscripts);
  if (table->symbol && type_is_integer(element->type)) know_range(e, element, (Range){table->least, table->greatest});
  if (assignment)
    VEC_PUSH(e->arena, &assignment->reads,
             (OwnRead){element->op, array->argument ? array->argument : access, may_be_early});
  return emit_converted(e, element, array->element, access->type);
}

static Value *emit_element(NotationEmitter *e, const Term *access) {
  const ArrayDecl *array = access->array;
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

// Terms. An op that could fault runs only where the program asks for it, under `scf.if`. All else is straight-line code
// with selects.

static Value *emit_choice(NotationEmitter *e, const Term *choice) {
  TentativeBranch guard = begin_guard(e, emit_term(e, choice->operands[0]), choice->type->ir);
  Value *if_true = emit_term(e, choice->operands[1]);
  build_else(&e->b, guard.branch, &if_true);
  return end_guard(e, guard, emit_term(e, choice->operands[2]));
}

// Emits the loops of a reduction over `indices`. `carried` is empty for the outermost loop.
static Accumulators emit_loops(NotationEmitter *e, const Term *reduction, IndexVar *const *indices, int count,
                               Accumulators carried) {
  if (!count) return emit_accumulation(&e->b, reduction, carried, emit_term(e, reduction->operands[0]));
  IndexVar *index = *indices;
  Value *lower = emit_term(e, index->lower), *upper = emit_term(e, index->upper), *hidden = index->coordinate;
  if (!carried.count) {
    const Op *mark = e->b.block->last;
    carried = emit_identity(&e->b, reduction, lower);
    carried.values[0] = share_since(e, mark, carried.values[0]);
  }
  Op *loop = begin_loop(e, index, lower, upper, carried.values, carried.count);
  for (int i = 0; i < carried.count; i++) {
    carried.values[i] = for_carried(loop, i);
    carried.values[i]->name = i ? "position" : reduction->operation.spelling;
  }
  carried = emit_loops(e, reduction, indices + 1, count - 1, carried);
  build_for_end(&e->b, loop, carried.values);
  index->coordinate = hidden;
  for (int i = 0; i < carried.count; i++) carried.values[i] = op_result(loop, i);
  return carried;
}

static Value *emit_reduction(NotationEmitter *e, const Term *reduction, IndexVar *innermost, IndexSet set) {
  IndexVar *indices[MAX_RANK];
  Accumulators last = emit_loops(e, reduction, indices, list_indices(innermost, set, indices), (Accumulators){0});
  return last.values[last.count - 1];
}

// The least lower bound, or the greatest upper bound, that an index has at any point of the indices that its range
// uses.
static Value *emit_outermost_bound(NotationEmitter *e, const IndexVar *index, bool is_upper) {
  Term *bound = is_upper ? index->upper : index->lower;
  Term extreme = {
      TERM_REDUCTION, .count = 1, .operands = &bound,
      .operation = {is_upper ? "end" : "start", .overloads = &scalar_overloads[is_upper ? SCALAR_MAX : SCALAR_MIN]}};
  if (!bound->mentions) return emit_term(e, bound);
  return emit_reduction(e, &extreme, index->outer, with_needed_indices(index->outer, bound->mentions));
}

static Value *emit_chain(NotationEmitter *e, const Term *chain) {
  Value *operands[2] = {emit_term(e, chain->operands[0])};
  for (int i = 1; i < chain->count; i++) {
    const ChainLink *link = &chain->links[i - 1];
    operands[1] = emit_term(e, chain->operands[i]);
    e->b.loc = link->loc;
    operands[0] = emit_arithmetic(e, link->operation, chain->type, operands, 2);
  }
  return operands[0];
}

static Value *emit_located(NotationEmitter *e, const Term *term) {
  Value *operands[3] = {0};
  switch (term->kind) {
  case TERM_LITERAL: return emit_constant(e, term->type->ir, term->bits);
  case TERM_INVARIANT: return emit_size(e, term->invariant);
  case TERM_INDEX: return term->index->coordinate;
  case TERM_ACCESS: return emit_element(e, term);
  case TERM_CONVERSION: return emit_converted(e, emit_term(e, term->operands[0]), term->operands[0]->type, term->type);
  case TERM_CHAIN: return emit_chain(e, term);
  case TERM_CHOICE: return emit_choice(e, term);
  case TERM_REDUCTION: return emit_reduction(e, term, term->index, reduced_indices(term));
  case TERM_CALL: return emit_call(e, term);
  default:
    for (int i = 0; i < term->count; i++) operands[i] = emit_term(e, term->operands[i]);
    return emit_arithmetic(e, &term->operation, term->operands[0]->type, operands, term->count);
  }
}

static Value *read_lifted(NotationEmitter *e, const ArrayDecl *copy) {
  Value *coordinates[MAX_RANK];
  for (int dim = 0; dim < copy->rank; dim++) coordinates[dim] = copy->dims[dim]->coordinate;
  return copy->rank ? emit_load(e, copy, copy->memref, coordinates) : copy->value;
}

static Value *emit_term(NotationEmitter *e, const Term *term) {
  if (term->frozen && *term->frozen) return *term->frozen;
  e->counts->inlined_terms += e->open_calls > 0;
  const ArrayDecl *copy = map_get(&e->lifted, term);
  Location outer = e->b.loc;
  if (term->loc.source) e->b.loc = term->loc;
  Value *value = copy ? read_lifted(e, copy) : emit_located(e, term);
  e->b.loc = outer;
  return value;
}

// Temporaries

// A temporary whose range starts this near 0 is allocated from 0, so that its subscripts are its coordinates.
enum { LONGEST_MARGIN = 16 };

static Value *allocate_lengths(NotationEmitter *e, const ArrayDecl *array, Value *const *lengths, const char *name) {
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
  e->unsafe_ops++;
  return buffer;
}

// Whether a lower bound is a small literal, or is like `i + 1` where `i` itself starts near 0.
static bool starts_near_zero(const Term *bound) {
  if (bound->kind == TERM_LITERAL) return bound->bits >= 0 && bound->bits <= LONGEST_MARGIN;
  if (bound->kind == TERM_INDEX) return starts_near_zero(bound->index->lower);
  return bound->kind == TERM_CHAIN && bound->count == 2 &&
         operation_kind(bound->links->operation, FAMILY_SIGNED) == OP_ADDI && starts_near_zero(bound->operands[0]) &&
         bound->operands[1]->kind == TERM_LITERAL && starts_near_zero(bound->operands[1]);
}

// In memory a dimension runs from the least of its lower bounds to the greatest of its upper bounds. Sets its base, and
// returns its length.
static Value *lay_out(NotationEmitter *e, ArrayDecl *array, int dim) {
  const IndexVar *index = array->dims[dim];
  array->bases[dim] = NULL;
  if (index->size) return emit_size(e, index->size);
  if (!starts_near_zero(index->lower)) array->bases[dim] = emit_outermost_bound(e, index, false);
  Value *first = array->bases[dim] ? array->bases[dim] : emit_index(e, 0), *end = emit_outermost_bound(e, index, true);
  return emit_binary(e, OP_SUBI, prove_order(e, first, 0, end) ? end : emit_binary(e, OP_MAXSI, end, first), first);
}

static void allocate(NotationEmitter *e, ArrayDecl *array) {
  Value *lengths[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) lengths[dim] = lay_out(e, array, dim);
  array->memref = allocate_lengths(e, array, lengths, array->name);
}

static const char *name_old_contents(NotationEmitter *e, const ArrayDecl *array) {
  return arena_printf(e->b.context->arena, "%s.old", array->name);
}

// A temporary with the contents and the layout of `array`.
static Value *emit_snapshot(NotationEmitter *e, const ArrayDecl *array) {
  Value *lengths[MAX_RANK], *positions[MAX_RANK];
  Op *loops[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) lengths[dim] = build_dim(&e->b, array->memref, dim);
  Value *snapshot = allocate_lengths(e, array, lengths, name_old_contents(e, array));
  for (int dim = 0; dim < array->rank; dim++) {
    loops[dim] = begin_loop(e, &(IndexVar){0}, emit_index(e, 0), lengths[dim], NULL, 0);
    positions[dim] = for_index(loops[dim]);
  }
  ArrayDecl from = {.rank = array->rank}, to = {.rank = array->rank, .memref = snapshot};
  emit_store(e, &to, emit_load(e, &from, array->memref, positions), positions);
  for (int dim = array->rank; dim--;) build_for_end(&e->b, loops[dim], NULL);
  return snapshot;
}

// Tables

static bool is_constant_table(const ArrayDecl *array) {
  for (int i = 0; i < array->table->count; i++)
    if (array->table->operands[i]->kind != TERM_LITERAL) return false;
  return !array->is_reassigned;
}

static void declare_global(NotationEmitter *e, ArrayDecl *array, const Type *type) {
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
  const char *name = arena_printf(e->arena, "%s.%d", array->name, e->counts->tables++);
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

static void emit_constant_table(NotationEmitter *e, ArrayDecl *array) {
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

// A table whose elements are computed, or assigned later, is a temporary like any other.
static void emit_table(NotationEmitter *e, ArrayDecl *array) {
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

// Assignments. An assignment to an array is a perfect nest of loops, in the order of its left side. It is first emitted
// as written. If those loops would see new contents where the text means the old, they are erased and emitted again,
// after the terms that own_reads.c has decided to lift.

static void begin_nest(NotationEmitter *e, IndexVar *const *indices, int count, Op **loops) {
  for (int i = 0; i < count; i++) {
    Value *lower = emit_term(e, indices[i]->lower), *upper = emit_term(e, indices[i]->upper);
    loops[i] = begin_loop(e, indices[i], lower, upper, NULL, 0);
  }
}

static void end_nest(NotationEmitter *e, Op *const *loops, int count) {
  while (count--) build_for_end(&e->b, loops[count], NULL);
}

static Value *emit_updated(NotationEmitter *e, const Stmt *statement, Value *present, Value *value) {
  return emit_arithmetic(e, statement->update, statement->target->type, (Value *[]){present, value}, 2);
}

static void emit_nest(NotationEmitter *e, ArrayAssignment *a) {
  const Stmt *statement = a->statement;
  const ArrayDecl *array = statement->target->array;
  Op *loops[MAX_RANK] = {0};
  Value *subscripts[MAX_RANK];
  begin_nest(e, a->indices, a->count, loops);
  for (int i = 0; i < a->count; i++) a->counters[i] = for_index(loops[i]);
  for (int dim = 0; statement->defines && dim < array->rank; dim++) subscripts[dim] = array->dims[dim]->coordinate;
  if (!statement->defines) emit_checked_subscripts(e, statement->target, subscripts);
  Value *value = emit_term(e, statement->value);
  if (statement->update) value = emit_updated(e, statement, emit_load(e, array, array->memref, subscripts), value);
  a->store = emit_store(e, array, value, subscripts);
  e->unsafe_ops++;
  a->nest = loops[0];
  end_nest(e, loops, a->count);
}

// Computes a lifted term into its copy. It runs only if the statement's other indices have a point, since it might
// fault otherwise.
static void emit_lifted(NotationEmitter *e, const ArrayAssignment *a, LiftedTerm *lifted) {
  ArrayDecl *copy = &lifted->copy;
  Value *zero = emit_index(e, 0), *has_point = emit_compare(e, CMPI_EQ, zero, zero), *coordinates[MAX_RANK];
  for (int i = 0; i < a->count; i++) {
    IndexVar *index = a->indices[i];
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
  TentativeBranch guard = begin_guard(e, has_point, copy->rank ? NULL : copy->element->ir);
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

// Evaluates the `frozen` parts of a range. They come before the loops, so they have values even if some range is empty.
static void freeze(NotationEmitter *e, const Term *term) {
  for (int i = 0; i < term->count; i++) freeze(e, term->operands[i]);
  if (term->fallback) freeze(e, term->fallback);
  if (!term->frozen) return;
  *term->frozen = NULL;
  *term->frozen = emit_term(e, term);
}

static void emit_array_assignment(NotationEmitter *e, const Stmt *statement) {
  ArrayDecl *array = statement->target->array;
  ArrayAssignment *a = ARENA_NEW(e->arena, ArrayAssignment, 1);
  *a = (ArrayAssignment){statement, .contents = {.arena = e->arena}};
  a->count = list_indices(statement->index, indices_up_to(statement->index), a->indices);
  for (int i = 0; i < a->count; i++)
    if (a->indices[i]->has_own_range) freeze(e, a->indices[i]->lower), freeze(e, a->indices[i]->upper);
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

static void emit_scalar_assignment(NotationEmitter *e, const Stmt *statement) {
  ArrayDecl *scalar = statement->target->array;
  Value *value = emit_term(e, statement->value);
  scalar->value = value = statement->update ? emit_updated(e, statement, scalar->value, value) : value;
  if (value->op && value->op->operand_count && !value->name) value->name = scalar->name;
}

static void emit_assignment(NotationEmitter *e, const Stmt *statement) {
  ArrayDecl *array = statement->target->array;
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

// Loops and branches. The scalars that a block assigns are the values that its op carries.
//   for t in 0..n { x += 1 }      →      %x1 = scf.for %t = 0 to %n iter_args(%x = %x0) { scf.yield (%x + 1) }

static Value **carried_values(NotationEmitter *e, const Stmt *statement) {
  Value **values = ARENA_NEW(e->arena, Value *, statement->carried.count);
  for (int i = 0; i < statement->carried.count; i++) values[i] = statement->carried.items[i]->value;
  return values;
}

static void carry(const Stmt *statement, int i, Value *value) {
  ArrayDecl *scalar = statement->carried.items[i];
  scalar->value = value;
  value->name = scalar->name;
}

// Emits a bound or a condition, which counts as a statement of its own.
static Value *emit_header_term(NotationEmitter *e, const Term *term) {
  Block *nest = e->nest;
  e->statement = e->b.block;
  if (!nest) e->nest = e->b.block;
  Value *value = emit_term(e, term);
  e->nest = nest;
  return value;
}

static Op *emit_for(NotationEmitter *e, const Stmt *statement) {
  IndexVar *index = statement->index;
  Value *lower = emit_header_term(e, index->lower), *upper = emit_header_term(e, index->upper);
  Op *loop = begin_loop(e, index, lower, upper, carried_values(e, statement), statement->carried.count);
  statement->counter->value = index->coordinate;
  for (int i = 0; i < statement->carried.count; i++) carry(statement, i, for_carried(loop, i));
  emit_statements(e, &statement->body);
  build_for_end(&e->b, loop, carried_values(e, statement));
  e->unsafe_ops++;
  return loop;
}

static void enter_while_region(NotationEmitter *e, const Stmt *statement, Op *loop, int region) {
  Context *context = e->b.context;
  e->b = builder_at_end(context, block_append(context, &loop->regions[region]), statement->loc);
  for (int i = 0; i < loop->result_count; i++)
    carry(statement, i, block_add_argument(context, e->b.block, op_result(loop, i)->type));
}

static Op *emit_while(NotationEmitter *e, const Stmt *statement) {
  int count = statement->carried.count;
  Value **inits = carried_values(e, statement), **passed = ARENA_NEW(e->arena, Value *, 1 + count);
  Op *loop = build_op(&e->b, (OpState){.kind = OP_WHILE,
                                       .operands = inits,
                                       .operand_count = count,
                                       .result_types = value_types(e->arena, inits, count),
                                       .result_count = count,
                                       .region_count = 2});
  enter_while_region(e, statement, loop, 0);
  passed[0] = emit_header_term(e, statement->value);
  for (int i = 0; i < count; i++) passed[1 + i] = statement->carried.items[i]->value;
  build_simple(&e->b, OP_CONDITION, passed, 1 + count, NULL);
  enter_while_region(e, statement, loop, 1);
  emit_statements(e, &statement->body);
  build_simple(&e->b, OP_YIELD, carried_values(e, statement), count, NULL);
  e->b = builder_at_end(e->b.context, loop->block, statement->loc);
  e->unsafe_ops++;
  return loop;
}

static Op *emit_if(NotationEmitter *e, const Stmt *statement) {
  int count = statement->carried.count;
  Value *condition = emit_header_term(e, statement->value), **before = carried_values(e, statement);
  Op *branch = build_if_begin(&e->b, condition, value_types(e->arena, before, count), count);
  emit_statements(e, &statement->body);
  if (count || statement->otherwise.count) build_else(&e->b, branch, carried_values(e, statement));
  for (int i = 0; i < count; i++) statement->carried.items[i]->value = before[i];
  emit_statements(e, &statement->otherwise);
  build_if_end(&e->b, branch, carried_values(e, statement));
  return branch;
}

static void emit_compound(NotationEmitter *e, const Stmt *statement) {
  if (block_depth(e->b.block) - block_depth(e->entry) >= MAX_BLOCK_NESTING)
    EMIT_ERROR(e, statement->loc, "loops and branches are nested more than %d deep here", MAX_BLOCK_NESTING);
  Op *op = statement->kind == STATEMENT_FOR  ? emit_for(e, statement)
           : statement->kind == STATEMENT_IF ? emit_if(e, statement)
                                             : emit_while(e, statement);
  for (int i = 0; i < op->result_count; i++) carry(statement, i, op_result(op, i));
}

static void emit_statements(NotationEmitter *e, const StmtList *statements) {
  Location outer = e->b.loc;
  VEC_EACH (statement, *statements) {
    e->b.loc = statement->loc;
    e->statement = e->b.block;
    if (statement->kind == STATEMENT_ASSIGN)
      emit_assignment(e, statement);
    else if (statement->kind == STATEMENT_CALL)
      emit_call(e, statement->value);
    else
      emit_compound(e, statement);
  }
  e->b.loc = outer;
}

// Functions and calls. A `def` is emitted once as a function, and again in place of each call. Either way its
// parameters are first bound to values, and its sizes to the lengths of its arrays, so it means the same whoever calls
// it.

// The length of each dimension of one parameter.
typedef struct {
  Value *along[MAX_RANK];
} ParameterLengths;

static void forget_sizes(const ArrayDecl *array) {
  for (int dim = 0; dim < array->rank; dim++) {
    Invariant *size = array->dims[dim]->size;
    size->origin = NULL;
    if (!size->is_parameter) size->value = NULL;
  }
}

static void require_size(NotationEmitter *e, const ArrayDecl *array, int dim, Value *length) {
  const Invariant *size = array->dims[dim]->size;
  Value *wanted = emit_size(e, size);
  if (wanted == length) return;
  const char *message =
      arena_printf(e->arena, "%s has %s, but %s {1}%s%s", array->name, describe_length(e->arena, array, dim, "{0}"),
                   size->name ? arena_printf(e->arena, "%s is", size->name) : "needs", size->origin ? ", from " : "",
                   size->origin ? size->origin : "");
  if (e->after_sizes)
    require_sizes(e, CMPI_EQ, length, wanted, message);
  else
    build_check(&e->b, CMPI_EQ, length, wanted, "%s", message);
}

// The first array to have a size gives it its value, and the others must agree.
static void bind_size(NotationEmitter *e, const ArrayDecl *array, int dim, Value *length) {
  Invariant *size = array->dims[dim]->size;
  if (size->formula && !size->value) size->value = emit_term(e, size->formula);
  if (!size->name || size->value) {
    require_size(e, array, dim, length);
    return;
  }
  size->value = length;
  size->origin = array->name;
}

// Formulas come last, since they compute with the other sizes.
static void bind_sizes(NotationEmitter *e, const FunctionDef *def, const ParameterLengths *lengths) {
  VEC_EACH (parameter, def->parameters)
    if (parameter->array) forget_sizes(parameter->array);
  for (int binds_formulas = 0; binds_formulas < 2; binds_formulas++)
    for (int i = 0; i < def->parameters.count; i++) {
      const ArrayDecl *array = def->parameters.items[i].array;
      if (!e->after_sizes) e->b.loc = def->parameters.items[i].loc;
      for (int dim = 0; array && dim < array->rank; dim++)
        if (!!array->dims[dim]->size->formula == binds_formulas) bind_size(e, array, dim, lengths[i].along[dim]);
    }
}

// A callee's dimension starts at 0, and ends where the caller's does.
static Value *emit_length(NotationEmitter *e, const IndexVar *dim) {
  Value *end = emit_term(e, dim->upper), *zero = emit_index(e, 0);
  return dim->size || prove_order(e, zero, 0, end) ? end : emit_binary(e, OP_MAXSI, end, zero);
}

// As in a call from outside, an input that is also an output is copied first.
static bool is_also_an_output(const Term *call, const ArrayDecl *array) {
  for (int i = 0; i < call->count; i++) {
    const ArrayDecl *parameter = call->callee->parameters.items[i].array;
    if (parameter && parameter->is_assigned && call->operands[i]->array == array) return true;
  }
  return false;
}

static void bind_array(NotationEmitter *e, const Term *call, ArrayDecl *parameter, const Term *argument,
                       ParameterLengths *lengths) {
  const ArrayDecl *array = argument->array;
  parameter->memref =
      !parameter->is_assigned && is_also_an_output(call, array) ? emit_snapshot(e, array) : memory_read_by(argument);
  parameter->actual = array->actual ? array->actual : array;
  parameter->assignment = parameter->memref == array->memref ? array->assignment : NULL;
  parameter->argument = array->argument ? array->argument : argument;
  if (!parameter->assignment) parameter->argument = NULL;
  for (int dim = 0; dim < array->rank; dim++) {
    parameter->bases[dim] = array->bases[dim];
    lengths->along[dim] = emit_length(e, array->dims[dim]);
  }
}

// Returns null if the callee has no result.
static Value *emit_call(NotationEmitter *e, const Term *call) {
  if (++e->counts->inlined_terms > MAX_INLINED_TERMS)
    EMIT_ERROR(e, call->loc, "calls are inlined, and by this one they add more than %d terms; repeat with a loop",
               MAX_INLINED_TERMS);
  if (e->has_failed) return call->type ? emit_constant(e, call->type->ir, 0) : NULL;
  const FunctionDef *callee = call->callee;
  Value **scalars = ARENA_NEW(e->arena, Value *, call->count);
  ParameterLengths *lengths = ARENA_NEW(e->arena, ParameterLengths, call->count);
  // The arguments may call the same `def`, so nothing is bound until all have their values.
  for (int i = 0; i < call->count; i++)
    if (call->operands[i]->kind != TERM_ARRAY) scalars[i] = emit_term(e, call->operands[i]);
  for (int i = 0; i < call->count; i++) {
    const DefParameter *parameter = &callee->parameters.items[i];
    if (parameter->array)
      bind_array(e, call, parameter->array, call->operands[i], &lengths[i]);
    else
      parameter->scalar->value = scalars[i];
  }
  Block *statement = e->statement, *nest = e->nest;
  e->statement = e->b.block;
  bind_sizes(e, callee, lengths);
  if (nest == e->b.block) e->nest = NULL;
  e->open_calls++;
  emit_statements(e, &callee->statements);
  e->open_calls--;
  e->statement = statement;
  e->nest = nest;
  return callee->result_types.count ? def_result(callee, 0)->value : NULL;
}

static void bind_argument(NotationEmitter *e, const DefParameter *parameter, Value *argument,
                          ParameterLengths *lengths) {
  ArrayDecl *array = parameter->array;
  e->b.loc = parameter->loc;
  if (!array) {
    parameter->scalar->value = argument;
    if (parameter->scalar->is_size) know_range(e, argument, (Range){0, LONGEST_ARRAY});
    return;
  }
  array->memref = argument;
  array->actual = NULL;
  array->assignment = NULL;
  array->argument = NULL;
  for (int dim = 0; dim < array->rank; dim++) {
    const Invariant *size = array->dims[dim]->size;
    Value *length = lengths->along[dim] = size->name ? build_dim(&e->b, argument, dim) : emit_size(e, size);
    array->bases[dim] = NULL;
    if (!size->name) continue;
    if (!size->formula) length->name = size->name;
    know_range(e, length, (Range){0, LONGEST_ARRAY});
  }
}

// Proofs rely on sizes being at most LONGEST_ARRAY. Only an array that is empty in another dimension can exceed that.
static void limit_sizes(NotationEmitter *e, const FunctionDef *def) {
  Map limited = {.arena = e->arena};
  VEC_EACH (parameter, def->parameters)
    for (int dim = 0; parameter->array && parameter->array->rank > 1 && dim < parameter->array->rank; dim++) {
      const Invariant *size = parameter->array->dims[dim]->size;
      if (!size->name || !size->is_mentioned || map_get(&limited, size)) continue;
      map_put(&limited, size, size);
      e->b.loc = parameter->loc;
      build_check(&e->b, CMPI_SLE, size->value, emit_index(e, LONGEST_ARRAY),
                  "%s is {0}, but a size may be at most {1}", size->name);
    }
}

// Frees a buffer right after the last op of its block that uses it. The ops must be numbered.
static void free_after_last_use(Context *context, Value *buffer) {
  Op *last = buffer->op;
  FOR_EACH_USE (use, buffer) {
    Op *user = use->owner;
    while (user->block != buffer->op->block) user = op_parent(user);
    if (user->id > last->id) last = user;
  }
  Builder b = builder_after(context, last);
  build_simple(&b, OP_DEALLOC, &buffer, 1, NULL);
}

bool emit_function(Context *context, Op *func, Arena *arena, const FunctionDef *def, FileCounts *counts) {
  Map empty = {.arena = arena};
  NotationEmitter e = {builder_at_end(context, op_body(func), def->loc),
                       arena,
                       op_body(func),
                       .on_entry = empty,
                       .shared = empty,
                       .known = empty,
                       .tentative = empty,
                       .lifted = empty,
                       .counts = counts};
  ParameterLengths *lengths = ARENA_NEW(arena, ParameterLengths, def->parameters.count);
  for (int i = 0; i < def->parameters.count; i++)
    bind_argument(&e, &def->parameters.items[i], block_argument(e.entry, i), &lengths[i]);
  bind_sizes(&e, def, lengths);
  limit_sizes(&e, def);
  FOR_EACH_OP (op, e.entry)
    if (op->result_count) map_put(&e.on_entry, op->results, op);
  e.after_sizes = build_index(&e.b, 0)->op;
  emit_statements(&e, &def->statements);
  Value **results = ARENA_NEW(arena, Value *, def->result_types.count);
  for (int i = 0; i < def->result_types.count; i++) results[i] = def_result(def, i)->value;
  build_simple(&e.b, OP_RETURN, results, def->result_types.count, NULL);
  op_number(func);
  build_early_checks(&e);
  op_erase(e.after_sizes);
  op_number(func);
  VEC_EACH (buffer, e.buffers) free_after_last_use(context, *buffer);
  return !e.has_failed;
}
