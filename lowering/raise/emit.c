// Statements as Sair ops: a `map` for each statement, a `map_reduce` for each fold, an `fby` for each step of a
// recurrence, and a range for each loop. Each op is built when another first needs it.
#include "lowering/raise/body.h"
#include "lowering/rewrite/rewrite.h"

static const OpList no_ops;

Dims dims_in(Dim *innermost, DimSet set) {
  Dims dims = {.count = __builtin_popcount(set)};
  for (int i = dims.count; i; innermost = innermost->outer)
    if (set & dim_bit(innermost)) dims.items[--i] = innermost;
  return dims;
}

// From `from` to the dimensions `to`, which are all among the first `rank` of those.
static const Mapping *mapping_between(Context *context, const Dims *from, int rank, const Dims *to) {
  int positions[MAX_RANK] = {0};
  for (int i = 0; i < to->count; i++)
    while (from->items[positions[i]] != to->items[i]) positions[i]++;
  return mapping_of_dims(context, rank, positions, to->count);
}

static Input input_along(Program *p, const Dims *user, Value *value, const Dims *along) {
  return (Input){value, mapping_between(p->context, user, user->count, along)};
}

Input scalar_input(Program *p, Value *outer, int rank) {
  if (!map_get(&p->scalars, outer)) map_put(&p->scalars, outer, build_from_scalar(&p->inside, outer));
  return input_identity(p->context, map_get(&p->scalars, outer), rank);
}

// Ranges

// The place of a range with these bounds, which is null until one is made.
static Value **known_range(Program *p, const KnownRange *wanted) {
  VEC_EACH (known, p->ranges)
    if (known->step == wanted->step && known->anchor == wanted->anchor &&
        linear_equals(&known->lower, &wanted->lower) && linear_equals(&known->upper, &wanted->upper))
      return &known->range;
  VEC_PUSH(p->arena, &p->ranges, *wanted);
  return &VEC_LAST(p->ranges).range;
}

static Input bound_input(Program *p, const Dim *dim, const Dims *needed, Value *bound) {
  if (!op_defines_inside(p->statement->root, bound)) return scalar_input(p, bound, needed->count);
  Sources sources = statement_sources(p->statement, bound);
  Dims used = dims_in(dim->outer, dim->guard || sources.reads_data ? dim->needs : sources.dims);
  bool is_outside = !used.count && !sources.reads_data;
  Body *body = is_outside ? body_open_outside(p) : body_open(p, used, bound->op ? bound->op->loc : dim->loop->loc);
  body->rechecks = dim->follows_check;
  body_copy_guarded(body, dim->outer, dim->guard, no_ops, &bound, NULL, 1);
  if (is_outside) return scalar_input(p, bound, needed->count);
  return input_along(p, needed, body_close(body, OP_MAP, used.count, &bound, 1)->results, &used);
}

static Value *build_dim_range(Program *p, const Dim *dim, const KnownRange *bounds) {
  if (dim_is_static(dim)) return build_static_range(&p->inside, bounds->upper.constant, bounds->step);
  Dims needed = dims_in(dim->outer, dim->needs);
  Input inputs[2];
  int count = 0;
  if (!value_equals(for_lower(dim->loop), 0)) inputs[count++] = bound_input(p, dim, &needed, for_lower(dim->loop));
  inputs[count++] = bound_input(p, dim, &needed, for_upper(dim->loop));
  Domain domain = domain_of(p, &needed, needed.count);
  p->inside.loc = dim->loop->loc;
  return build_dyn_range(&p->inside, domain, inputs, count, bounds->step);
}

static Value *range_of_dim(Program *p, Dim *dim) {
  if (dim->range) return dim->range;
  KnownRange bounds = {.lower = linear_of(for_lower(dim->loop)), .upper = linear_of(for_upper(dim->loop))};
  value_constant(for_step(dim->loop), &bounds.step);
  Dims needed = dims_in(dim->outer, dim->needs);
  if (needed.count == 1) {
    Value *index = for_index(needed.items[0]->loop);
    bounds.anchor = range_of_dim(p, needed.items[0]);
    linear_add_term(&bounds.lower, bounds.anchor, linear_remove(&bounds.lower, index));
    linear_add_term(&bounds.upper, bounds.anchor, linear_remove(&bounds.upper, index));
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

Domain domain_of(Program *p, const Dims *dims, int parallel_rank) {
  Value **ranges = ARENA_NEW(p->arena, Value *, dims->count);
  ShapeDim shape[MAX_RANK];
  for (int i = 0; i < dims->count; i++) {
    Dims needed = dims_in(dims->items[i]->outer, dims->items[i]->needs);
    ranges[i] = range_of_dim(p, dims->items[i]);
    shape[i] = (ShapeDim){ranges[i]->type, mapping_between(p->context, dims, i, &needed)};
  }
  return (Domain){ranges, parallel_rank, shape_make(p->context, shape, dims->count)};
}

// Memory

// `from_memref`, or with a `value`, `to_memref`.
static Op *build_transfer(Program *p, Value *memref, Value *const *ranges, const Input *value) {
  int rank = (int)memref->type->rank;
  Input inputs[] = {scalar_input(p, memref, rank), value ? *value : (Input){0}};
  Op *op =
      build_domain_op(&p->inside, value ? OP_TO_MEMREF : OP_FROM_MEMREF, domain_of_ranges(p->context, ranges, rank, 0),
                      inputs, 1 + !!value, &memref->type->element, !value);
  const Attr *stem = attr_string(p->context, memref->name ? memref->name : "array"), *name = stem;
  while (map_get_int(&p->buffer_names, name)) {
    map_put_int(&p->buffer_names, stem, map_get_int(&p->buffer_names, stem) + 1);
    long long number = map_get_int(&p->buffer_names, stem) - 1;
    name = attr_string(p->context, arena_printf(p->arena, "%s.%lld", stem->string, number));
  }
  map_put_int(&p->buffer_names, name, 1);
  op_set_attr(p->context, op, "buffer_name", name);
  return op;
}

static Value *range_of_size(Program *p, Value *memref, int dim) {
  const void *key = INTERN_ARRAY(p->context, ((const void *[]){&memref->type->sizes[dim], memref}), 2);
  if (map_get(&p->operands, key)) return map_get(&p->operands, key);
  Input size = scalar_input(p, build_size(&p->outside, memref, dim), 0);
  Value *range = build_dyn_range(&p->inside, domain_of_ranges(p->context, NULL, 0, 0), &size, 1, 1);
  map_put(&p->operands, key, range);
  return range;
}

// Whether the user has points wherever the dimensions `along` have.
static bool is_filled_by(Program *p, const Dims *user, const Dims *along) {
  for (int i = 0; i < user->count; i++) {
    bool is_filled = dim_is_static(user->items[i]);
    for (int j = 0; j < along->count; j++)
      is_filled |= range_of_dim(p, user->items[i]) == range_of_dim(p, along->items[j]);
    if (!is_filled) return false;
  }
  return true;
}

// A `from_memref` faults if its array is too short, even where nothing reads it. Then it takes the array as it is.
static Input operand_input(Program *p, const Dims *user, const ArrayRead *read) {
  Value *memref = access_memref(read->load), *parts[MAX_RANK + 1] = {memref}, **ranges = parts + 1;
  Dims along = {.count = (int)memref->type->rank};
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
static Dims statement_dims(const NestStatement *s) {
  DimSet all = ((DimSet)1 << s->chain.count) - 1;
  Dims dims = dims_in(s->innermost, s->sequential ? all & ~dim_bit(s->sequential) : all);
  if (s->sequential) dims.items[dims.count++] = s->sequential;
  return dims;
}

static Input read_input(Program *p, const Dims *user, const ArrayRead *read) {
  if (read->fetch == FETCH_OPERAND) return operand_input(p, user, read);
  Dims along = statement_dims(read->source->statement);
  if (read->fetch == FETCH_CARRIED) return input_along(p, user, read->source->carried[read->delay - 1], &along);
  for (int i = 0; i < along.count; i++) along.items[i] = read->along[along.items[i]->depth];
  return input_along(p, user, read->source->value, &along);
}

// Parts

static void add_checks(Program *p, const Dim *inner, const Dim *outer, OpList *checks) {
  for (; inner != outer; inner = inner->outer)
    FOR_EACH_OP (op, op_body(inner->loop))
      if (op_only_checks(op)) VEC_PUSH(p->arena, checks, op);
}

static Body *part_body_open(Program *p, const Part *part, Dims dims) {
  Body *body = body_open(p, dims, part->op->loc);
  body->rechecks = part->follows_check;
  return body;
}

static bool is_outer_scalar(const Program *p, const Value *value) {
  return !op_defines_inside(p->statement->root, value) &&
         !(value->op && map_get(&p->group->late, value->op) && !map_get(&p->scalars, value));
}

static Value *build_broadcast(Program *p, const Dims *dims, Value *outer) {
  Input scalar = scalar_input(p, outer, dims->count);
  return build_copy(&p->inside, domain_of(p, dims, dims->count), scalar);
}

static Value *build_init(Program *p, const Part *part, const Dims *dims, Value *init) {
  p->inside.loc = part->op->loc;
  if (is_outer_scalar(p, init)) return build_broadcast(p, dims, init);
  Body *body = part_body_open(p, part, *dims);
  body_copy_guarded(body, part->outer, statement_sources(p->statement, init).reads_data ? part->guard : 0, no_ops,
                    &init, NULL, 1);
  return body_close(body, OP_COPY, dims->count, &init, 1)->results;
}

static Op *build_fold(Program *p, const Part *part) {
  const Op *loop = part->inner->loop;
  int count = loop->result_count;
  DimSet reduced = (2 * dim_bit(part->inner) - 1) & ~(part->outer ? 2 * dim_bit(part->outer) - 1 : 0);
  Dims parallel = dims_in(part->outer, part->dims);
  Body *body = part_body_open(p, part, dims_in(part->inner, part->dims | reduced));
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

static Op *build_part(Program *p, Part *part) {
  if (part->made) return part->made;
  if (part->inner != part->outer) return part->made = build_fold(p, part);
  Body *body = part_body_open(p, part, dims_in(part->outer, part->dims));
  Value **results = op_result_values(p->arena, part->op);
  body->own_part = part->op;
  body_copy_guarded(body, part->outer, part->guard, no_ops, results, NULL, part->op->result_count);
  return part->made = body_close(body, OP_MAP, body->dims.count, results, part->op->result_count);
}

static Part *part_of(const Program *p, const Value *value) {
  Part *part = value->op ? map_get(&p->statement->parts, value->op) : NULL;
  return part && part->is_raised ? part : NULL;
}

Input input_for(Program *p, const Dims *dims, Value *value) {
  if (is_outer_scalar(p, value)) return scalar_input(p, value, dims->count);
  const NestStatement *s = p->statement;
  if (s->scan && value->block == op_body(s->scan))
    return input_identity(p->context, s->scanned[value->index - 1], dims->count);
  const ArrayRead *read = value->op ? map_get(&p->statement->read_of, value->op) : NULL;
  if (read && read->fetch != FETCH_LOAD) return read_input(p, dims, read);
  Part *part = part_of(p, value);
  if (!part) return (Input){0};
  Dims along = dims_in(part->outer, part->dims);
  return input_along(p, dims, op_result(build_part(p, part), value->index), &along);
}

// Recurrences

// What memory holds `delay` steps before the first point. Outside the array nothing reads it.
static Value *build_earlier_element(Program *p, const ArrayWrite *write, const Dims *parallel, int delay) {
  const ArrayAccess *store = write->access;
  const Op *loop = p->statement->sequential->loop;
  Body *body = body_open(p, *parallel, store->op->loc);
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

// Along the last dimension. `value` may be null until the statement has one.
static Value *build_fby(Program *p, const Dims *dims, Value *init, Value *value) {
  Input inputs[] = {input_identity(p->context, init, dims->count),
                    {value, mapping_identity(p->context, dims->count, dims->count)}};
  Domain domain = domain_of(p, dims, dims->count - 1);
  return build_domain_op(&p->inside, OP_FBY, domain, inputs, 2, &init->type->element, 1)->results;
}

static void close_cycle(Program *p, Value *fby, Value *value) {
  op_set_input(p->context, fby->op, 1, input_identity(p->context, value, domain_rank(fby->op)));
}

static void build_scanned(Program *p, const Dims *dims) {
  NestStatement *s = p->statement;
  Dims parallel = *dims;
  parallel.count--;
  Part start = {.op = s->scan, .outer = s->innermost->outer, .follows_check = s->innermost->follows_check};
  s->scanned = ARENA_NEW(p->arena, Value *, s->scan->result_count);
  for (int i = 0; i < s->scan->result_count; i++)
    s->scanned[i] = build_fby(p, dims, build_init(p, &start, &parallel, for_init(s->scan, i)), NULL);
}

// Each `fby` after the first delays the one before.
static void build_carried(Program *p, ArrayWrite *write, const Dims *dims) {
  const Type *element = write->access->memref->type->element;
  Dims parallel = *dims;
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

static Value *stored_value(const ArrayWrite *write) { return op_operand(write->access->op, 0); }

static bool needs_value(const ArrayWrite *write) {
  return write->is_forwarded || write->longest_delay || (write->is_needed && !write->is_in_body);
}

// The value of a write that takes no `map`, or null.
static Value *find_whole_value(Program *p, const ArrayWrite *write, const Dims *dims) {
  Value *stored = stored_value(write);
  Part *part = part_of(p, stored);
  if (p->statement->sequential) return NULL;
  if (is_outer_scalar(p, stored)) return build_broadcast(p, dims, stored);
  return part && __builtin_popcount(part->dims) == dims->count ? op_result(build_part(p, part), stored->index) : NULL;
}

static OpList find_effects(Program *p) {
  const NestStatement *s = p->statement;
  OpList effects = {0};
  add_checks(p, s->innermost, NULL, &effects);
  FOR_EACH_OP (op, chain_body(&s->chain)) {
    const ArrayWrite *write = map_get(&s->write_of, op);
    if (write ? write->is_needed && write->is_in_body : op_writes(op)) VEC_PUSH(p->arena, &effects, op);
  }
  return effects;
}

static void finish_write(Program *p, ArrayWrite *write, const Dims *dims) {
  const Op *store = write->access->op;
  Value *memref = write->access->memref, *ranges[MAX_RANK];
  if (write->value) write->value->name = memref->name;
  if (write->longest_delay) close_cycle(p, write->carried[0], write->value);
  if (!write->is_needed || write->is_in_body) return;
  Dims written = {.count = dims->count};
  for (int i = 0; i < written.count; i++) {
    written.items[i] = statement_dim(p->statement, access_index(store, i));
    ranges[i] = range_of_dim(p, written.items[i]);
  }
  p->inside.loc = store->loc;
  build_transfer(p, memref, ranges, (Input[]){input_along(p, &written, write->value, dims)});
}

static void build_statement(Program *p) {
  const NestStatement *s = p->statement;
  Dims dims = statement_dims(s);
  ValueList results = {0};
  VEC_EACH (write, s->writes) {
    build_carried(p, *write, &dims);
    if (needs_value(*write) && !((*write)->value = find_whole_value(p, *write, &dims)))
      VEC_PUSH(p->arena, &results, stored_value(*write));
  }
  int scanned_count = s->scan ? s->scan->result_count : 0;
  if (s->scan) build_scanned(p, &dims);
  for (int i = 0; i < scanned_count; i++) VEC_PUSH(p->arena, &results, op_operand(for_yield(s->scan), i));
  OpList effects = find_effects(p);
  if (effects.count || results.count) {
    Body *body = body_open(p, dims, s->root->loc);
    body_copy(body, effects, results.items, results.count);
    Value *result = body_close(body, OP_COPY, dims.count, results.items, results.count)->results;
    VEC_EACH (write, s->writes)
      if (needs_value(*write) && !(*write)->value) (*write)->value = result++;
    for (int i = 0; i < scanned_count; i++) close_cycle(p, s->scanned[i], result++);
  }
  VEC_EACH (write, s->writes) finish_write(p, *write, &dims);
}

Op *build_group_program(Group *g) {
  ValueList results = {0};
  VEC_EACH (statement, g->statements)
    for (int i = 0; i < (*statement)->root->result_count; i++)
      VEC_PUSH(g->arena, &results, op_result((*statement)->root, i));
  Builder b = builder_before(g->context, VEC_LAST(g->statements)->root);
  b.loc = g->statements.items[0]->root->loc;
  Op *program = build_program(&b, value_types(g->arena, results.items, results.count), results.count);
  Program p = {g->context, g->arena, g, .outside = builder_before(g->context, program),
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
