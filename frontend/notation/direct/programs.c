// Statements as Sair ops: a `map` for each statement, a `map_reduce` for each reduction, and an `fby` for each step of
// a recurrence. A body is built first, in a block of its own, and collects its inputs as it goes; its op comes after
// the ops that produce those.
#include "frontend/notation/direct/emitter.h"
#include "sair/dialects/program.h"

typedef struct {
  Context *context;
  Arena *arena;
  Builder outside, inside; // Just before the program, and at its end.
  int number;
  Map scalars; // From a value of the function to its `from_scalar`.
  Map ranges;  // By size.
  Map views;   // From a memref and some ranges to their `from_memref`.
  Map buffer_names;
  ValueList carried; // The `fby` of the current statement for each delay, from 1.
} Program;

// The dimensions of an op.
typedef struct {
  Index *indices[MAX_RANK];
  int rank;
} Dims;

typedef struct Body {
  Program *program;
  Dims dims;
  Emitter e;
  Region region;
  VEC(Input) inputs;
  Map arguments;           // By input.
  Value *hidden[MAX_RANK]; // The coordinates that the indices have in the body around this one.
} Body;

static Domain domain_of(Program *p, const Dims *dims, int parallel_rank);

static Dims dims_of(Index *innermost, IndexSet set) {
  Dims dims;
  dims.rank = list_indices(innermost, set, dims.indices);
  return dims;
}

// The mapping from the first `rank` of `from` to `to`, whose indices are all among those.
static const Mapping *mapping_between(Context *context, const Dims *from, int rank, const Dims *to) {
  int positions[MAX_RANK] = {0};
  for (int dim = 0; dim < to->rank; dim++)
    while (from->indices[positions[dim]] != to->indices[dim]) positions[dim]++;
  return mapping_of_dims(context, rank, positions, to->rank);
}

static Input broadcast(Program *p, Value *outer, int rank) {
  Value *scalar = map_get(&p->scalars, outer);
  if (!scalar) map_put(&p->scalars, outer, scalar = build_from_scalar(&p->inside, outer));
  return input_identity(p->context, scalar, rank);
}

static Value *add_input(Body *body, Input input, const char *name) {
  Program *p = body->program;
  Value *argument = block_add_argument(p->context, body->region.first, input.value->type->element);
  argument->name = name;
  VEC_PUSH(p->arena, &body->inputs, input);
  return argument;
}

static Value *share_input(Body *body, Input input, const char *name) {
  const void *key = intern_bytes(body->program->context, &input, sizeof input);
  if (!map_get(&body->arguments, key)) map_put(&body->arguments, key, add_input(body, input, name));
  return map_get(&body->arguments, key);
}

static Body *body_begin(Program *p, Dims dims, Location loc) {
  Body *body = ARENA_NEW(p->arena, Body, 1);
  *body = (Body){p, dims, .arguments = {.arena = p->arena}};
  body->e = (Emitter){builder_at_end(p->context, block_append(p->context, &body->region), loc), body};
  for (int dim = 0; dim < dims.rank; dim++) {
    Index *index = dims.indices[dim];
    body->hidden[dim] = index->coordinate;
    index->coordinate = block_add_argument(p->context, body->region.first, type_index(p->context));
    index->coordinate->name = index->name;
  }
  return body;
}

static Op *body_end(Body *body, OpKind kind, int parallel_rank, Value *const *results, int count) {
  Program *p = body->program;
  const Type *elements[2];
  for (int i = 0; i < count; i++) elements[i] = results[i]->type;
  build_simple(&body->e.b, OP_SAIR_RETURN, results, count, NULL);
  for (int dim = 0; dim < body->dims.rank; dim++) body->dims.indices[dim]->coordinate = body->hidden[dim];
  Domain domain = domain_of(p, &body->dims, parallel_rank);
  p->inside.loc = body->e.b.loc;
  Op *op = build_domain_op(&p->inside, kind, domain, body->inputs.items, body->inputs.count, elements, count);
  op->regions[0].first = op->regions[0].last = NULL;
  region_take(op->regions, &body->region);
  return op;
}

// A bound as an input of an op over `dims`.
static Input build_bound(Program *p, const Term *bound, const Dims *dims) {
  if (term_is_invariant(bound)) return broadcast(p, emit_invariant(&p->outside, bound), dims->rank);
  Dims used = dims_of(dims->rank ? dims->indices[dims->rank - 1] : NULL, bound->uses);
  Body *body = body_begin(p, used, bound->loc);
  Value *value = direct_term(&body->e, bound);
  return (Input){body_end(body, OP_MAP, used.rank, &value, 1)->results,
                 mapping_between(p->context, dims, dims->rank, &used)};
}

static Value *plain_range(Program *p, const Invariant *size) {
  Value *range = map_get(&p->ranges, size);
  if (range) return range;
  if (size->number) {
    range = build_static_range(&p->inside, size->number, 1);
  } else {
    Input bound = broadcast(p, size->value, 0);
    range = build_dyn_range(&p->inside, domain_of_ranges(p->context, NULL, 0, 0), &bound, 1, 1);
  }
  if (size->name) range->name = arena_printf(p->context->arena, "%s_range", size->name);
  map_put(&p->ranges, size, range);
  return range;
}

static Value *range_of(Program *p, Index *index) {
  if (index->size) return plain_range(p, index->size);
  if (index->range) return index->range;
  Dims needed = dims_of(index->outer, index->needs);
  Input lower = build_bound(p, index->lower, &needed), upper = build_bound(p, index->upper, &needed);
  index->range = build_dyn_range(&p->inside, domain_of(p, &needed, needed.rank), (Input[]){lower, upper}, 2, 1);
  index->range->name = arena_printf(p->context->arena, "%s_range", index->name);
  return index->range;
}

static Domain domain_of(Program *p, const Dims *dims, int parallel_rank) {
  Value **ranges = ARENA_NEW(p->arena, Value *, dims->rank);
  ShapeDim shape[MAX_RANK];
  for (int dim = 0; dim < dims->rank; dim++) {
    Index *index = dims->indices[dim];
    Dims needed = dims_of(index->outer, index->needs);
    ranges[dim] = range_of(p, index);
    shape[dim] = (ShapeDim){ranges[dim]->type, mapping_between(p->context, dims, dim, &needed)};
  }
  return (Domain){ranges, parallel_rank, shape_make(p->context, shape, dims->rank)};
}

// `from_memref`, or with a `value`, `to_memref`.
static Op *build_memref_op(Program *p, const Array *array, const Dims *dims, const Input *value) {
  Domain domain = domain_of(p, dims, 0);
  Input inputs[] = {broadcast(p, array->memref, dims->rank), value ? *value : (Input){0}};
  Op *op = build_domain_op(&p->inside, value ? OP_TO_MEMREF : OP_FROM_MEMREF, domain, inputs, 1 + !!value,
                           &array->element->ir, !value);
  int64_t earlier = map_get_int(&p->buffer_names, array->name);
  map_put_int(&p->buffer_names, array->name, earlier + 1);
  const char *name = earlier ? arena_printf(p->arena, "%s.%lld", array->name, (long long)earlier) : array->name;
  op_set_attr(p->context, op, "buffer_name", attr_string(p->context, name));
  return op;
}

static Dims subscripts_of(const Term *access) {
  Dims dims = {.rank = access->count};
  for (int dim = 0; dim < dims.rank; dim++) dims.indices[dim] = access->operands[dim]->index;
  return dims;
}

// The elements that a mapping selects, as a Sair value. `*dims` receives its dimensions.
static Value *value_of(Program *p, const Term *access, Dims *dims) {
  const Array *array = access->array;
  *dims = subscripts_of(access);
  if (array->value && array->defining_program == p->number) {
    for (int dim = 0; dim < array->rank; dim++) dims->indices[dim] = access->operands[array->order[dim]->depth]->index;
    return array->value;
  }
  const void *parts[MAX_RANK + 1] = {array};
  for (int dim = 0; dim < array->rank; dim++) parts[dim + 1] = dims->indices[dim]->size;
  const void *key = INTERN_ARRAY(p->context, parts, array->rank + 1);
  if (!map_get(&p->views, key)) map_put(&p->views, key, build_memref_op(p, array, dims, NULL)->results);
  return map_get(&p->views, key);
}

Value *body_capture(Body *body, Value *outer) {
  return share_input(body, broadcast(body->program, outer, body->dims.rank), NULL);
}

Value *body_read(Body *body, const Term *access) {
  Program *p = body->program;
  Dims dims = body->dims;
  p->inside.loc = access->loc;
  Value *value = access->fetch == FETCH_CARRIED ? p->carried.items[access->delay - 1] : value_of(p, access, &dims);
  return share_input(body, (Input){value, mapping_between(p->context, &body->dims, body->dims.rank, &dims)}, NULL);
}

// A copy of `input` over the first `rank` dimensions, for a recurrence or a reduction to start from.
static Input build_init(Program *p, Dims dims, int rank, Input input) {
  int whole_rank = dims.rank;
  dims.rank = rank;
  return input_identity(p->context, build_copy(&p->inside, domain_of(p, &dims, rank), input), whole_rank);
}

// A value over the reduction's free indices.
static Value *build_reduction(Program *p, const Term *reduction) {
  Dims parallel = dims_of(reduction->index, reduction->uses),
       all = dims_of(reduction->index, reduction->uses | reduced_indices(reduction));
  Body *body = body_begin(p, all, reduction->loc);
  p->inside.loc = reduction->loc;
  Accumulators carried = emit_identity(&p->outside, reduction, NULL);
  carried.values[0] = add_input(body, build_init(p, all, parallel.rank, broadcast(p, carried.values[0], parallel.rank)),
                                reduction->operation.spelling);
  if (carried.count > 1) {
    Op *range = range_of(p, reduction->index)->op;
    Dims needed = dims_of(reduction->index, reduction->index->needs);
    Input start = reduction->index->size ? broadcast(p, build_index(&p->outside, 0), 0) : op_input(range, 0);
    start.mapping =
        mapping_compose(p->context, mapping_between(p->context, &parallel, parallel.rank, &needed), start.mapping);
    carried.values[1] = add_input(body, build_init(p, all, parallel.rank, start), "position");
  }
  carried = emit_accumulation(&body->e.b, reduction, carried, direct_term(&body->e, reduction->operands[0]));
  return op_result(body_end(body, OP_MAP_REDUCE, parallel.rank, carried.values, carried.count), carried.count - 1);
}

Value *body_reduce(Body *body, const Term *reduction) {
  Program *p = body->program;
  Dims dims = dims_of(reduction->index, reduction->uses);
  return add_input(
      body, (Input){build_reduction(p, reduction), mapping_between(p->context, &body->dims, body->dims.rank, &dims)},
      NULL);
}

// The first `fby` gets its value once the statement has one; each further one delays the one before.
static void build_carries(Program *p, const Statement *statement, const Dims *dims) {
  const Type *element = statement->target->type->ir;
  Input initial = broadcast(p, build_constant(&p->outside, element, statement->initial), dims->rank - 1);
  Input previous = {NULL, mapping_identity(p->context, dims->rank, dims->rank)};
  p->carried = (ValueList){0};
  while (p->carried.count < statement->longest_delay) {
    Input inputs[] = {build_init(p, *dims, dims->rank - 1, initial), previous};
    previous.value =
        build_domain_op(&p->inside, OP_FBY, domain_of(p, dims, dims->rank - 1), inputs, 2, &element, 1)->results;
    VEC_PUSH(p->arena, &p->carried, previous.value);
  }
}

// The statement's indices, with that of a recurrence last.
static Dims order_dims(const Statement *statement) {
  Index *innermost = statement->index, *sequential = statement->sequential;
  IndexSet all = ((IndexSet)1 << statement->target->count) - 1;
  Dims dims = dims_of(innermost, sequential ? all & ~index_bit(sequential) : all);
  if (sequential) dims.indices[dims.rank++] = sequential;
  return dims;
}

static Value *build_value(Program *p, const Statement *statement, Dims dims) {
  const Term *term = statement->value;
  if (term->kind == TERM_REDUCTION && !term->is_loop && __builtin_popcount(term->uses) == dims.rank)
    return build_reduction(p, term);
  if (statement->sequential) build_carries(p, statement, &dims);
  Body *body = body_begin(p, dims, statement->target->loc);
  Value *element = direct_term(&body->e, term), *value = body_end(body, OP_MAP, dims.rank, &element, 1)->results;
  if (statement->sequential)
    op_set_input(p->context, p->carried.items[0]->op, 1, input_identity(p->context, value, dims.rank));
  return value;
}

static void build_statement(Program *p, const Statement *statement) {
  Array *array = statement->target->array;
  Dims dims = order_dims(statement);
  if (statement->stores) {
    Body *body = body_begin(p, dims, statement->target->loc);
    direct_store(&body->e, statement->target, direct_term(&body->e, statement->value));
    body_end(body, OP_MAP, dims.rank, NULL, 0);
    return;
  }
  array->value = build_value(p, statement, dims);
  array->value->name = array->name;
  for (int dim = 0; dim < dims.rank; dim++) array->order[dim] = dims.indices[dim];
  if (!array->memref) return;
  Dims written = subscripts_of(statement->target);
  build_memref_op(p, array, &written,
                  &(Input){array->value, mapping_between(p->context, &written, written.rank, &dims)});
}

// The length of a temporary's dimension in memory: from the least of its lower bounds to the greatest of its upper.
static Value *build_length(Builder *b, Array *array, int dim) {
  const Index *index = array->dims[dim];
  if (index->size) return index->size->value;
  Value *first = direct_outermost_bound(b, index, false), *end = direct_outermost_bound(b, index, true);
  Value *length = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, end, first), first);
  array->bases[dim] = first;
  return length;
}

static Value *build_buffer(Builder *b, Array *array) {
  // A size that would overflow is left to fail at run time.
  int64_t sizes[MAX_RANK], bytes = type_bytes(array->element->ir);
  Value *lengths[MAX_RANK];
  int dynamic_count = 0;
  for (int dim = 0; dim < array->rank; dim++) {
    const Invariant *size = array->dims[dim]->size;
    sizes[dim] = size && !size->name && dynamic_product(bytes, size->number) != DYNAMIC ? size->number : DYNAMIC;
    if (sizes[dim] > 0) bytes *= sizes[dim];
    if (sizes[dim] == DYNAMIC) lengths[dynamic_count++] = build_length(b, array, dim);
  }
  return build_alloc(b, OP_ALLOC, type_memref(b->context, array->element->ir, sizes, array->rank), lengths);
}

static void allocate(Program *p, const Statement *statement, ValueList *buffers) {
  Array *array = statement->target->array;
  if (statement->needs_snapshot) {
    array->snapshot = build_buffer(&p->outside, array);
    build_simple(&p->outside, OP_MEMREF_COPY, (Value *[]){array->memref, array->snapshot}, 2, NULL);
    array->snapshot->name = arena_printf(p->context->arena, "%s.old", array->name);
    VEC_PUSH(p->arena, buffers, array->snapshot);
  } else if (array->needs_buffer && !array->is_parameter) {
    array->memref = build_buffer(&p->outside, array);
    array->memref->name = array->name;
    VEC_PUSH(p->arena, buffers, array->memref);
  }
}

// Builds the program of the statements from `first` up to `end`. The last program gives the results.
static Op *build_one_program(Builder *b, Arena *arena, const Kernel *kernel, int first, int end, ValueList *buffers) {
  const Statement *statements = kernel->statements.items;
  int result_count = end == kernel->statements.count ? kernel->result_types.count : 0;
  b->loc = statements[first].target->loc;
  Op *op = build_program(b, result_count ? result_ir_types(arena, kernel) : NULL, result_count);
  Map empty = {.arena = arena};
  Program p = {b->context,
               arena,
               builder_before(b->context, op),
               builder_at_end(b->context, op_body(op), b->loc),
               statements[first].program,
               empty,
               empty,
               empty,
               .buffer_names = empty};
  for (int i = first; i < end; i++) {
    p.outside.loc = p.inside.loc = statements[i].target->loc;
    allocate(&p, &statements[i], buffers);
    build_statement(&p, &statements[i]);
  }
  Value **results = ARENA_NEW(arena, Value *, result_count);
  for (int i = 0; i < result_count; i++)
    results[i] = value_of(&p, statements[end - result_count + i].target, &(Dims){0});
  build_exit(&p.inside, results, result_count);
  return op;
}

// Frees a buffer right after the last op of the function's body that uses it. The ops must be numbered.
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

void build_statements(Builder *b, Arena *arena, const Kernel *kernel) {
  const Statement *statements = kernel->statements.items;
  ValueList buffers = {0};
  Op *last = NULL;
  for (int first = 0, end = 0; first < kernel->statements.count; first = end) {
    while (end < kernel->statements.count && statements[end].program == statements[first].program) end++;
    last = build_one_program(b, arena, kernel, first, end, &buffers);
  }
  if (last) op_number(op_parent(last));
  VEC_EACH (buffer, buffers) free_after_last_use(b->context, *buffer);
  Value **results = ARENA_NEW(arena, Value *, kernel->result_types.count);
  for (int i = 0; last && i < last->result_count; i++) results[i] = op_result(last, i);
  build_simple(b, OP_RETURN, results, kernel->result_types.count, NULL);
}
