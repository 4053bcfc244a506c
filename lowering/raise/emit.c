// Builds the Sair program of a group: a `map` for each statement, a `map_reduce` for each reduction, an `fby` for each
// delay of a recurrence, and a range for each loop. Each op is built when another first needs it, so bodies, ranges and
// parts call one another.
#include "lowering/raise/group.h"
#include "lowering/rewrite/rewrite.h"

#include <stdlib.h>

// A range of the program, by its bounds. If those depend on the index of one outer loop, that loop's range stands for
// the index in them, so that equal triangles of different statements share a range.
typedef struct {
  Linear lower, upper;
  Scalar step;
  Value *outer_range; // Null if the bounds depend on no loop.
  Value *range;
} KnownRange;

typedef struct {
  Context *context;
  Arena *arena;
  const StatementGroup *group;
  NestStatement *statement; // The one being built.
  Builder outside, inside;  // Just before the program, and at its end.
  Map scalars;              // From a value of the function to the Sair value that holds it.
  Map operands;             // From a memref and some ranges to their `from_memref`.
  Map buffer_names; // How often each name has been taken.
  VEC(KnownRange) ranges;
} GroupEmitter;

// The dimensions of an op.
typedef struct {
  NestDim *items[MAX_RANK];
  int count;
} DimList;

static const OpList no_ops;

// The members of `set`, outermost first. They are `innermost` or loops around it.
static DimList dims_in(NestDim *innermost, DimSet set) {
  DimList dims = {.count = __builtin_popcount(set)};
  for (int i = dims.count; i; innermost = innermost->outer)
    if (set & dim_bit(innermost)) dims.items[--i] = innermost;
  return dims;
}

// The mapping from the first `rank` dimensions of `from` to the dimensions `to`, which are all among those.
static const Mapping *mapping_between(Context *context, const DimList *from, int rank, const DimList *to) {
  int positions[MAX_RANK] = {0};
  for (int i = 0; i < to->count; i++)
    while (from->items[positions[i]] != to->items[i]) positions[i]++;
  return mapping_of_dims(context, rank, positions, to->count);
}

static Input input_along(GroupEmitter *p, const DimList *user, Value *value, const DimList *along) {
  return (Input){value, mapping_between(p->context, user, user->count, along)};
}

static Input scalar_input(GroupEmitter *p, Value *outer, int rank) {
  return build_scalar_input(&p->inside, &p->scalars, outer, rank);
}

static Domain domain_of(GroupEmitter *p, const DimList *dims, int parallel_rank);
static Input input_for(GroupEmitter *p, const DimList *dims, Value *value);

// Bodies. The body of a Sair op is a backward slice of its statement: the ops that it exists for, and all that they
// compute with, from any level of the nest. The slice ends at coordinates, constants, and whatever an input gives.

// A body is built first, in a block of its own, and collects its inputs as it goes. Its op is built afterwards, behind
// the ops that produce those inputs.
typedef struct {
  GroupEmitter *program;
  DimList dims;
  Builder b;
  Region region; // It has no block if the code goes before the program.
  VEC(Input) inputs;
  Map copies;         // From the statement's values to their copies. It also holds the ops of the slice.
  Map arguments;      // From each input to its block argument.
  const Op *own_part; // The part that this body computes, and so must not take as an input.
  bool rechecks;      // Its loads are checked again, since their checks may have gone to another op.
} BodyBuilder;

static BodyBuilder *body_create(GroupEmitter *p, Builder b) {
  return ARENA_COPY(p->arena, BodyBuilder,
                    &((BodyBuilder){p, .b = b, .copies.arena = p->arena, .arguments.arena = p->arena}), 1);
}

static BodyBuilder *body_open_outside(GroupEmitter *p) { return body_create(p, p->outside); }

static BodyBuilder *body_open(GroupEmitter *p, DimList dims, Location loc) {
  BodyBuilder *body = body_create(p, p->inside);
  body->dims = dims;
  body->b = builder_at_end(p->context, block_append(p->context, &body->region), loc);
  for (int i = 0; i < dims.count; i++) {
    Value *index = for_index(dims.items[i]->loop);
    Value *coordinate = block_add_argument(p->context, body->region.first, index->type);
    coordinate->name = index->name;
    map_put(&body->copies, index, coordinate);
  }
  return body;
}

static Value *body_add_input(BodyBuilder *body, Input input) {
  VEC_PUSH(body->program->arena, &body->inputs, input);
  return block_add_argument(body->program->context, body->region.first, input.value->type->element);
}

static Value *share_input(BodyBuilder *body, Input input) {
  const void *key = intern_bytes(body->program->context, &input, sizeof input);
  if (!map_get(&body->arguments, key)) map_put(&body->arguments, key, body_add_input(body, input));
  return map_get(&body->arguments, key);
}

// The constant, input or outer value that gives `value` to the body. Null if the body has to compute it.
static Value *find_given(BodyBuilder *body, Value *value) {
  GroupEmitter *p = body->program;
  if (!body->region.first) return op_defines_inside(p->statement->root, value) ? NULL : value;
  if (value_is(value, OP_CONSTANT)) {
    Builder start = builder_at_start(p->context, body->region.first, value->op->loc);
    return build_clone(&start, value->op, &body->copies)->results;
  }
  if (value->op && value->op == body->own_part) return NULL;
  Input input = input_for(p, &body->dims, value);
  return input.value ? share_input(body, input) : NULL;
}

static void add_op(BodyBuilder *body, OpList *slice, Op *op) {
  if (map_get(&body->copies, op)) return;
  map_put(&body->copies, op, op);
  VEC_PUSH(body->program->arena, slice, op);
}

static void add_value(BodyBuilder *body, OpList *slice, Value *value) {
  if (map_get(&body->copies, value)) return;
  Value *given = find_given(body, value);
  if (given)
    map_put(&body->copies, value, given);
  else
    add_op(body, slice, value->op);
}

static bool is_fetched(const BodyBuilder *body, const Op *op) {
  const ArrayRead *read = map_get(&body->program->statement->read_of, op);
  return read && read->fetch != FETCH_LOAD;
}

// The op after `op` inside `root`, skipping the regions of an op that an input replaces.
static Op *walk_computed(const BodyBuilder *body, const Op *root, const Op *op) {
  return is_fetched(body, op) ? walk_skip(root, op) : walk_next(root, op);
}

static void add_operands(BodyBuilder *body, OpList *slice, Op *root) {
  for (const Op *op = root; op; op = walk_computed(body, root, op))
    for (int i = 0; !is_fetched(body, op) && i < op->operand_count; i++)
      if (op == root || !op_defines_inside(root, op_operand(op, i))) add_value(body, slice, op_operand(op, i));
}

static void copy_op(BodyBuilder *body, Op *root) {
  Op *copy = build_clone(&body->b, root, &body->copies);
  for (const Op *op = root; op; op = walk_computed(body, root, op))
    if (is_fetched(body, op))
      op_replace(value_copy(&body->copies, op->results)->op, (Value *[]){find_given(body, op->results)});
  WALK_OPS_FROM (op, copy) op->is_in_bounds &= !body->rechecks;
}

static int compare_places(const void *a, const void *b) { return (*(Op *const *)a)->id - (*(Op *const *)b)->id; }

// Copies `ops`, and all that they and `values` need, in text order. Replaces `values` by their copies.
static void body_copy(BodyBuilder *body, OpList ops, Value **values, int count) {
  OpList slice = {0};
  VEC_EACH (op, ops) add_op(body, &slice, *op);
  for (int i = 0; i < count; i++) add_value(body, &slice, values[i]);
  for (int i = 0; i < slice.count; i++) add_operands(body, &slice, slice.items[i]);
  if (slice.count) qsort((void *)slice.items, (size_t)slice.count, sizeof *slice.items, compare_places);
  VEC_EACH (op, slice) copy_op(body, *op);
  for (int i = 0; i < count; i++) values[i] = value_copy(&body->copies, values[i]);
}

// Like `body_copy`, but the copies run only where the loops of `guard`, from `around` outwards, are not empty.
// Elsewhere `values` become `others`, or zeros if that is null.
static void body_copy_guarded(BodyBuilder *body, NestDim *around, DimSet guard, OpList ops, Value **values,
                              Value **others, int count) {
  if (!guard) {
    body_copy(body, ops, values, count);
    return;
  }
  Builder *b = &body->b;
  Arena *arena = body->program->arena;
  DimList loops = dims_in(around, guard);
  Value *has_point = build_bool(b, true);
  for (int i = 0; i < loops.count; i++) {
    Value *bounds[] = {for_lower(loops.items[i]->loop), for_upper(loops.items[i]->loop)};
    body_copy(body, no_ops, bounds, 2);
    has_point = build_binary(b, OP_ANDI, has_point, build_compare(b, CMPI_SLT, bounds[0], bounds[1]));
  }
  Op *branch = build_if_begin(b, has_point, value_types(arena, values, count), count);
  body_copy(body, ops, values, count);
  build_else(b, branch, values);
  for (int i = 0; i < count; i++) values[i] = others ? others[i] : build_constant(b, values[i]->type, 0);
  build_if_end(b, branch, values);
  for (int i = 0; i < count; i++) values[i] = op_result(branch, i);
}

// Builds the body's op. `kind` is OP_MAP or OP_MAP_REDUCE; or OP_COPY, which gives a `map` unless the body only passes
// on an input.
static Op *body_close(BodyBuilder *body, OpKind kind, int parallel_rank, Value *const *results, int count) {
  GroupEmitter *p = body->program;
  Domain domain = domain_of(p, &body->dims, parallel_rank);
  p->inside.loc = body->b.loc;
  if (kind == OP_COPY && count == 1 && !body->region.first->first && results[0]->index >= body->dims.count)
    return build_copy(&p->inside, domain, body->inputs.items[results[0]->index - body->dims.count])->op;
  build_simple(&body->b, OP_SAIR_RETURN, results, count, NULL);
  Op *op = build_domain_op(&p->inside, kind == OP_COPY ? OP_MAP : kind, domain, body->inputs.items, body->inputs.count,
                           value_types(p->arena, results, count), count);
  op->regions[0].first = op->regions[0].last = NULL;
  region_take(op->regions, &body->region);
  return op;
}

// Ranges

// The slot for the range with these bounds, which is null until that range is built.
static Value **known_range(GroupEmitter *p, const KnownRange *wanted) {
  VEC_EACH (known, p->ranges)
    if (known->step == wanted->step && known->outer_range == wanted->outer_range &&
        linear_equals(&known->lower, &wanted->lower) && linear_equals(&known->upper, &wanted->upper))
      return &known->range;
  VEC_PUSH(p->arena, &p->ranges, *wanted);
  return &VEC_LAST(p->ranges).range;
}

// The input that gives a bound of `dim` to its range. A bound that depends on neither loops nor data is computed before
// the program.
static Input bound_input(GroupEmitter *p, const NestDim *dim, const DimList *needed, Value *bound) {
  if (!op_defines_inside(p->statement->root, bound)) return scalar_input(p, bound, needed->count);
  ValueSources sources = statement_sources(p->statement, bound);
  DimList used = dims_in(dim->outer, dim->guard || sources.reads_data ? dim->needs : sources.dims);
  bool is_outside = !used.count && !sources.reads_data;
  BodyBuilder *body =
      is_outside ? body_open_outside(p) : body_open(p, used, bound->op ? bound->op->loc : dim->loop->loc);
  body->rechecks = dim->follows_check;
  body_copy_guarded(body, dim->outer, dim->guard, no_ops, &bound, NULL, 1);
  if (is_outside) return scalar_input(p, bound, needed->count);
  return input_along(p, needed, body_close(body, OP_MAP, used.count, &bound, 1)->results, &used);
}

static Value *build_dim_range(GroupEmitter *p, const NestDim *dim, const KnownRange *bounds) {
  if (dim_is_static(dim)) return build_static_range(&p->inside, bounds->upper.constant, bounds->step);
  DimList needed = dims_in(dim->outer, dim->needs);
  Input inputs[2];
  int count = 0;
  if (!value_equals(for_lower(dim->loop), 0)) inputs[count++] = bound_input(p, dim, &needed, for_lower(dim->loop));
  inputs[count++] = bound_input(p, dim, &needed, for_upper(dim->loop));
  Domain domain = domain_of(p, &needed, needed.count);
  p->inside.loc = dim->loop->loc;
  return build_dyn_range(&p->inside, domain, inputs, count, bounds->step);
}

static Value *range_of_dim(GroupEmitter *p, NestDim *dim) {
  if (dim->range) return dim->range;
  KnownRange bounds = {.lower = linear_of(for_lower(dim->loop)), .upper = linear_of(for_upper(dim->loop))};
  value_constant(for_step(dim->loop), &bounds.step);
  DimList needed = dims_in(dim->outer, dim->needs);
  if (needed.count == 1) {
    Value *index = for_index(needed.items[0]->loop);
    bounds.outer_range = range_of_dim(p, needed.items[0]);
    linear_add_term(&bounds.lower, bounds.outer_range, linear_remove(&bounds.lower, index));
    linear_add_term(&bounds.upper, bounds.outer_range, linear_remove(&bounds.upper, index));
  }
  bool is_shared = needed.count <= 1 && !dim->guard;
  if (is_shared && *known_range(p, &bounds)) return dim->range = *known_range(p, &bounds);
  dim->range = build_dim_range(p, dim, &bounds);
  const Value *named = value_equals(for_lower(dim->loop), 0) && !needed.count && for_upper(dim->loop)->name
                           ? for_upper(dim->loop)
                           : for_index(dim->loop);
  if (named->name) dim->range->name = arena_printf(p->context->arena, "%s_range", named->name);
  if (is_shared) *known_range(p, &bounds) = dim->range;
  return dim->range;
}

static Domain domain_of(GroupEmitter *p, const DimList *dims, int parallel_rank) {
  Value **ranges = ARENA_NEW(p->arena, Value *, dims->count);
  ShapeDim shape[MAX_RANK];
  for (int i = 0; i < dims->count; i++) {
    DimList needed = dims_in(dims->items[i]->outer, dims->items[i]->needs);
    ranges[i] = range_of_dim(p, dims->items[i]);
    shape[i] = (ShapeDim){ranges[i]->type, mapping_between(p->context, dims, i, &needed)};
  }
  return (Domain){ranges, parallel_rank, shape_make(p->context, shape, dims->count)};
}

// Memory

// The array's name, with a number after it if the program has used that name.
static const char *fresh_buffer_name(GroupEmitter *p, const Value *memref) {
  const Attr *stem = attr_string(p->context, memref->name ? memref->name : "array"), *name = stem;
  while (map_get_int(&p->buffer_names, name)) {
    map_put_int(&p->buffer_names, stem, map_get_int(&p->buffer_names, stem) + 1);
    long long number = map_get_int(&p->buffer_names, stem) - 1;
    name = attr_string(p->context, arena_printf(p->arena, "%s.%lld", stem->string, number));
  }
  map_put_int(&p->buffer_names, name, 1);
  return name->string;
}

// Builds the array's `from_memref`, or with `stored`, its `to_memref`.
static Op *build_transfer(GroupEmitter *p, Value *memref, Value *const *ranges, const Input *stored) {
  Domain domain = domain_of_ranges(p->context, ranges, (int)memref->type->rank, 0);
  Value *handle = scalar_input(p, memref, 0).value;
  return build_memref_transfer(&p->inside, domain, handle, stored, fresh_buffer_name(p, memref));
}

static Value *range_of_size(GroupEmitter *p, Value *memref, int dim) {
  const void *key = INTERN_ARRAY(p->context, ((const void *[]){&memref->type->sizes[dim], memref}), 2);
  if (map_get(&p->operands, key)) return map_get(&p->operands, key);
  Input size = scalar_input(p, build_size(&p->outside, memref, dim), 0);
  Value *range = build_dyn_range(&p->inside, domain_of_ranges(p->context, NULL, 0, 0), &size, 1, 1);
  map_put(&p->operands, key, range);
  return range;
}

// Whether the domain `user` has points whenever the dimensions `along` have.
static bool is_filled_by(GroupEmitter *p, const DimList *user, const DimList *along) {
  for (int i = 0; i < user->count; i++) {
    bool is_filled = dim_is_static(user->items[i]);
    for (int j = 0; j < along->count; j++)
      is_filled |= range_of_dim(p, user->items[i]) == range_of_dim(p, along->items[j]);
    if (!is_filled) return false;
  }
  return true;
}

// A `from_memref` faults if its array is too short, even where nothing reads it. Where that could happen, it ranges
// over the array's own size.
static Input operand_input(GroupEmitter *p, const DimList *user, const ArrayRead *read) {
  Value *memref = access_memref(read->load), *parts[MAX_RANK + 1] = {memref}, **ranges = parts + 1;
  DimList along = {.count = (int)memref->type->rank};
  for (int i = 0; i < along.count; i++) along.items[i] = read->along[i];
  DimSet unsure = read->unsure && !is_filled_by(p, user, &along) ? read->unsure : 0;
  for (int i = 0; i < along.count; i++)
    ranges[i] = unsure >> i & 1 ? range_of_size(p, memref, i) : range_of_dim(p, along.items[i]);
  const void *key = INTERN_ARRAY(p->context, parts, along.count + 1);
  p->inside.loc = read->load->loc;
  if (!map_get(&p->operands, key)) map_put(&p->operands, key, build_transfer(p, memref, ranges, NULL)->results);
  return input_along(p, user, map_get(&p->operands, key), &along);
}

// The domain of a statement's own `map`: its chain, with the dimension of a recurrence last.
static DimList statement_dims(const NestStatement *s) {
  DimSet all = ((DimSet)1 << s->chain.count) - 1;
  DimList dims = dims_in(s->innermost, s->sequential ? all & ~dim_bit(s->sequential) : all);
  if (s->sequential) dims.items[dims.count++] = s->sequential;
  return dims;
}

static Input read_input(GroupEmitter *p, const DimList *user, const ArrayRead *read) {
  if (read->fetch == FETCH_OPERAND) return operand_input(p, user, read);
  DimList along = statement_dims(read->source->statement);
  if (read->fetch == FETCH_CARRIED) return input_along(p, user, read->source->carried[read->delay - 1], &along);
  for (int i = 0; i < along.count; i++) along.items[i] = read->along[along.items[i]->depth];
  return input_along(p, user, read->source->value, &along);
}

// Parts

static void add_checks(GroupEmitter *p, const NestDim *inner, const NestDim *outer, OpList *checks) {
  for (; inner != outer; inner = inner->outer)
    FOR_EACH_OP (op, op_body(inner->loop))
      if (op_only_checks(op)) VEC_PUSH(p->arena, checks, op);
}

static BodyBuilder *part_body_open(GroupEmitter *p, const NestPart *part, DimList dims) {
  BodyBuilder *body = body_open(p, dims, part->op->loc);
  body->rechecks = part->follows_check;
  return body;
}

static bool is_outer_scalar(const GroupEmitter *p, const Value *value) {
  return !op_defines_inside(p->statement->root, value) &&
         !(value->op && map_get(&p->group->late, value->op) && !map_get(&p->scalars, value));
}

static Value *build_broadcast(GroupEmitter *p, const DimList *dims, Value *outer) {
  Input scalar = scalar_input(p, outer, dims->count);
  return build_copy(&p->inside, domain_of(p, dims, dims->count), scalar);
}

static Value *build_init(GroupEmitter *p, const NestPart *part, const DimList *dims, Value *init) {
  p->inside.loc = part->op->loc;
  if (is_outer_scalar(p, init)) return build_broadcast(p, dims, init);
  BodyBuilder *body = part_body_open(p, part, *dims);
  body_copy_guarded(body, part->outer, statement_sources(p->statement, init).reads_data ? part->guard : 0, no_ops,
                    &init, NULL, 1);
  return body_close(body, OP_COPY, dims->count, &init, 1)->results;
}

static Op *build_reduction(GroupEmitter *p, const NestPart *part) {
  const Op *loop = part->inner->loop;
  int count = loop->result_count;
  DimSet reduced = (2 * dim_bit(part->inner) - 1) & ~(part->outer ? 2 * dim_bit(part->outer) - 1 : 0);
  DimList parallel = dims_in(part->outer, part->dims);
  BodyBuilder *body = part_body_open(p, part, dims_in(part->inner, part->dims | reduced));
  Value **accumulators = ARENA_NEW(p->arena, Value *, count), **next = op_operand_values(p->arena, for_yield(loop), 0);
  for (int i = 0; i < count; i++) {
    Value *init = build_init(p, part, &parallel, for_init(part->op, i));
    accumulators[i] = body_add_input(body, input_identity(p->context, init, body->dims.count));
    accumulators[i]->name = for_carried(loop, i)->name;
    map_put(&body->copies, for_carried(loop, i), accumulators[i]);
  }
  OpList checks = {0};
  add_checks(p, part->inner, part->outer, &checks);
  body_copy_guarded(body, part->outer, part->guard, checks, next, accumulators, count);
  return body_close(body, OP_MAP_REDUCE, parallel.count, next, count);
}

static Op *build_part(GroupEmitter *p, NestPart *part) {
  if (part->made) return part->made;
  if (part->inner != part->outer) return part->made = build_reduction(p, part);
  BodyBuilder *body = part_body_open(p, part, dims_in(part->outer, part->dims));
  Value **results = op_result_values(p->arena, part->op);
  body->own_part = part->op;
  body_copy_guarded(body, part->outer, part->guard, no_ops, results, NULL, part->op->result_count);
  return part->made = body_close(body, OP_MAP, body->dims.count, results, part->op->result_count);
}

static NestPart *part_of(const GroupEmitter *p, const Value *value) {
  NestPart *part = value->op ? map_get(&p->statement->parts, value->op) : NULL;
  return part && part->is_raised ? part : NULL;
}

// The input that gives `value` to an op over `dims`. It has no value if the op's body must compute `value` itself.
static Input input_for(GroupEmitter *p, const DimList *dims, Value *value) {
  if (is_outer_scalar(p, value)) return scalar_input(p, value, dims->count);
  const NestStatement *s = p->statement;
  if (s->scan && value->block == op_body(s->scan))
    return input_identity(p->context, s->scanned[value->index - 1], dims->count);
  const ArrayRead *read = value->op ? map_get(&p->statement->read_of, value->op) : NULL;
  if (read && read->fetch != FETCH_LOAD) return read_input(p, dims, read);
  NestPart *part = part_of(p, value);
  if (!part) return (Input){0};
  DimList along = dims_in(part->outer, part->dims);
  return input_along(p, dims, op_result(build_part(p, part), value->index), &along);
}

// Recurrences

// The element that memory holds `delay` steps before the first point. Outside the array it is 0, which nothing reads.
static Value *build_earlier_element(GroupEmitter *p, const ArrayWrite *write, const DimList *parallel, int delay) {
  const ArrayAccess *store = write->access;
  const Op *loop = p->statement->sequential->loop;
  BodyBuilder *body = body_open(p, *parallel, store->op->loc);
  Builder *b = &body->b;
  Value *given[] = {for_lower(loop), store->memref}, *subscripts[MAX_RANK];
  body_copy(body, no_ops, given, 2);
  map_put(&body->copies, for_index(loop), build_binary_int(b, OP_ADDI, given[0], -delay));
  for (int dim = 0; dim < store->reference.rank; dim++) {
    Linear sum = store->reference.first[dim];
    for (int i = 0; i < sum.count; i++) body_copy(body, no_ops, &sum.terms[i].value, 1);
    subscripts[dim] = build_linear(b, &sum);
  }
  Op *branch = build_if_begin(b, build_is_inside(b, given[1], subscripts), &store->memref->type->element, 1);
  Value *element = build_load(b, given[1], subscripts);
  element->op->is_in_bounds = true;
  build_else(b, branch, &element);
  build_if_end(b, branch, (Value *[]){build_constant(b, element->type, 0)});
  return body_close(body, OP_MAP, parallel->count, (Value *[]){branch->results}, 1)->results;
}

// Builds an `fby` along the last dimension. `value` may be null until `close_cycle` sets it.
static Value *build_fby(GroupEmitter *p, const DimList *dims, Value *init, Value *value) {
  Input inputs[] = {input_identity(p->context, init, dims->count),
                    {value, mapping_identity(p->context, dims->count, dims->count)}};
  Domain domain = domain_of(p, dims, dims->count - 1);
  return build_domain_op(&p->inside, OP_FBY, domain, inputs, 2, &init->type->element, 1)->results;
}

static void close_cycle(GroupEmitter *p, Value *fby, Value *value) {
  op_set_input(p->context, fby->op, 1, input_identity(p->context, value, domain_rank(fby->op)));
}

static void build_scanned(GroupEmitter *p, const DimList *dims) {
  NestStatement *s = p->statement;
  DimList parallel = *dims;
  parallel.count--;
  NestPart start = {.op = s->scan, .outer = s->innermost->outer, .follows_check = s->innermost->follows_check};
  s->scanned = ARENA_NEW(p->arena, Value *, s->scan->result_count);
  for (int i = 0; i < s->scan->result_count; i++)
    s->scanned[i] = build_fby(p, dims, build_init(p, &start, &parallel, for_init(s->scan, i)), NULL);
}

// Builds an `fby` for each delay of the write. Each after the first delays the one before.
static void build_carried(GroupEmitter *p, ArrayWrite *write, const DimList *dims) {
  const Type *element = write->access->memref->type->element;
  DimList parallel = *dims;
  parallel.count--;
  write->carried = ARENA_NEW(p->arena, Value *, write->longest_delay);
  for (int i = 0; i < write->longest_delay; i++) {
    Value *init = write->starts_from_memory
                      ? build_earlier_element(p, write, &parallel, i + 1)
                      : build_broadcast(p, &parallel, build_constant(&p->outside, element, write->initial));
    write->carried[i] = build_fby(p, dims, init, i ? write->carried[i - 1] : NULL);
  }
}

// Statements

static Value *stored_value(const ArrayWrite *write) { return store_value(write->access->op); }

static bool needs_value(const ArrayWrite *write) {
  return write->is_forwarded || write->longest_delay || (write->is_needed && !write->is_in_body);
}

// The Sair value of a write that needs no `map`, because it stores an outer scalar or a whole part; else null.
static Value *find_whole_value(GroupEmitter *p, const ArrayWrite *write, const DimList *dims) {
  Value *stored = stored_value(write);
  NestPart *part = part_of(p, stored);
  if (p->statement->sequential) return NULL;
  if (is_outer_scalar(p, stored)) return build_broadcast(p, dims, stored);
  return part && __builtin_popcount(part->dims) == dims->count ? op_result(build_part(p, part), stored->index) : NULL;
}

// The checks and stores that the statement's body must keep.
static OpList find_effects(GroupEmitter *p) {
  const NestStatement *s = p->statement;
  OpList effects = {0};
  add_checks(p, s->innermost, NULL, &effects);
  FOR_EACH_OP (op, chain_body(&s->chain)) {
    const ArrayWrite *write = map_get(&s->write_of, op);
    if (write ? write->is_needed && write->is_in_body : op_writes(op)) VEC_PUSH(p->arena, &effects, op);
  }
  return effects;
}

static void finish_write(GroupEmitter *p, ArrayWrite *write, const DimList *dims) {
  const Op *store = write->access->op;
  Value *memref = write->access->memref, *ranges[MAX_RANK];
  if (write->value) write->value->name = memref->name;
  if (write->longest_delay) close_cycle(p, write->carried[0], write->value);
  if (!write->is_needed || write->is_in_body) return;
  DimList written = {.count = dims->count};
  for (int i = 0; i < written.count; i++) {
    written.items[i] = statement_dim(p->statement, access_index(store, i));
    ranges[i] = range_of_dim(p, written.items[i]);
  }
  p->inside.loc = store->loc;
  build_transfer(p, memref, ranges, (Input[]){input_along(p, &written, write->value, dims)});
}

static void build_statement(GroupEmitter *p) {
  const NestStatement *s = p->statement;
  DimList dims = statement_dims(s);
  ValueList results = {0};
  VEC_EACH (write, s->writes) {
    build_carried(p, *write, &dims);
    if (needs_value(*write) && !((*write)->value = find_whole_value(p, *write, &dims)))
      VEC_PUSH(p->arena, &results, stored_value(*write));
  }
  int scanned_count = s->scan ? s->scan->result_count : 0;
  if (s->scan) build_scanned(p, &dims);
  for (int i = 0; i < scanned_count; i++) VEC_PUSH(p->arena, &results, for_yielded(s->scan, i));
  OpList effects = find_effects(p);
  if (effects.count || results.count) {
    BodyBuilder *body = body_open(p, dims, s->root->loc);
    body_copy(body, effects, results.items, results.count);
    Value *result = body_close(body, OP_COPY, dims.count, results.items, results.count)->results;
    VEC_EACH (write, s->writes)
      if (needs_value(*write) && !(*write)->value) (*write)->value = result++;
    for (int i = 0; i < scanned_count; i++) close_cycle(p, s->scanned[i], result++);
  }
  VEC_EACH (write, s->writes) finish_write(p, *write, &dims);
}

Op *build_group_program(StatementGroup *g) {
  ValueList results = {0};
  VEC_EACH (statement, g->statements)
    for (int i = 0; i < (*statement)->root->result_count; i++)
      VEC_PUSH(g->arena, &results, op_result((*statement)->root, i));
  Builder b = builder_before(g->context, VEC_LAST(g->statements)->root);
  b.loc = g->statements.items[0]->root->loc;
  Op *program = build_program(&b, value_types(g->arena, results.items, results.count), results.count);
  GroupEmitter p = {g->context, g->arena, g, .outside = builder_before(g->context, program),
                    .inside = builder_at_end(g->context, op_body(program), b.loc)};
  p.scalars = p.operands = p.buffer_names = (Map){.arena = g->arena};
  VEC_EACH (statement, g->statements) {
    const Op *root = (p.statement = *statement)->root;
    p.outside.loc = p.inside.loc = root->loc;
    if (!root->result_count) build_statement(&p);
    for (int i = 0; i < root->result_count; i++) {
      Value *result = op_result(build_part(&p, map_get(&p.statement->parts, root)), i);
      result->name = op_result(root, i)->name;
      map_put(&p.scalars, op_result(root, i), result);
    }
  }
  VEC_EACH (result, results) *result = map_get(&p.scalars, *result);
  build_exit(&p.inside, results.items, results.count);
  return program;
}
