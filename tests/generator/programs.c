// Grows a random program an op at a time. Each op takes its domain from a recent value, so that ops form chains that
// can be fused; whatever is left unused at the end becomes an output.
#include "tests/generator/maker.h"

#include <math.h>

static const Type *item_element(const Item *item) { return item->value->type->element; }

static Item keep(Maker *m, Value *value, double magnitude, Dims dims) {
  VEC_PUSH(m->context->arena, &m->items, (Item){value, magnitude, dims});
  return VEC_LAST(m->items);
}

// A scalar, or an array over some of the independent dimensions of `dims`.
static Item make_input(Maker *m, const Dims *dims, const Type *element) {
  Dims own = {0};
  bool reverses = random_chance(m->random, 25);
  for (int i = 0; i < dims->rank; i++) {
    int dim = reverses ? dims->rank - 1 - i : i;
    if (dims->parents[dim] != INDEPENDENT || random_chance(m->random, 25)) continue;
    own.ranges[own.rank] = dims->ranges[dim];
    own.parents[own.rank++] = INDEPENDENT;
  }
  if (!own.rank && random_chance(m->random, 80))
    return (Item){make_scalar_argument(m, element, random_between(m->random, -3, 3)), 3, own};
  return keep(m, make_array_input(m, element, &own), 3, own);
}

static bool try_operand(Maker *m, Operands *operands, const Dims *dims, const Item *item) {
  const Mapping *mapping = dims_read(m, dims, item);
  if (!mapping) return false;
  operands->inputs[operands->count] = (Input){item->value, mapping};
  operands->magnitudes[operands->count++] = item->magnitude;
  return true;
}

static Item recent_item(Maker *m) {
  int back = 0;
  while (back + 1 < m->items.count && random_chance(m->random, 35)) back++;
  return m->items.items[m->items.count - 1 - back];
}

// `element` may be null for any.
static void add_operand(Maker *m, Operands *operands, const Dims *dims, const Type *element) {
  for (int attempt = 0; attempt < 2; attempt++) {
    Item item = recent_item(m);
    if ((!element || item_element(&item) == element) && try_operand(m, operands, dims, &item)) return;
  }
  Item item;
  do item = make_input(m, dims, element ? element : m->element);
  while (!try_operand(m, operands, dims, &item));
}

static void add_body_operands(Maker *m, Operands *operands, const Dims *dims, const Item *source) {
  try_operand(m, operands, dims, source);
  for (int i = random_below(m->random, 3); i > 0; i--) add_operand(m, operands, dims, NULL);
  if (random_chance(m->random, 20)) try_operand(m, operands, dims, &(Item){.value = make_table(m, dims)});
}

static const Type *result_element(Maker *m) { return random_chance(m->random, 12) ? random_element(m) : m->element; }

static Op *build_over(Maker *m, OpKind kind, const Dims *dims, int parallel_rank, const Operands *operands,
                      const Type *const *elements, int count) {
  return build_domain_op(&m->inside, kind, dims_domain(m, dims, parallel_rank), operands->inputs, operands->count,
                         elements, count);
}

static void finish_op(Maker *m, Body *body, const Item *results, Dims dims) {
  body_end(body, results, body->op->result_count);
  for (int r = 0; r < body->op->result_count; r++) keep(m, op_result(body->op, r), results[r].magnitude, dims);
}

static void map_over(Maker *m, const Operands *operands, const Dims *dims) {
  const Type *elements[2] = {m->element, result_element(m)};
  int count = 1 + random_chance(m->random, 15);
  Op *map = build_over(m, OP_MAP, dims, dims->rank, operands, &elements[2 - count], count);
  Body body = body_begin(m, map, dims, operands, 0);
  Item results[2];
  for (int r = 0; r < count; r++) results[r] = body_term(&body, op_result(map, r)->type->element);
  finish_op(m, &body, results, *dims);
}

static Item make_copy(Maker *m, const Operands *operands, const Dims *dims) {
  Value *copy = build_copy(&m->inside, dims_domain(m, dims, dims->rank), operands->inputs[0]);
  return (Item){copy, operands->magnitudes[0], *dims};
}

// A user who schedules a reduction gives its init a copy of its own.
static void add_init(Maker *m, Operands *operands, const Dims *parallel, const Type *element) {
  Operands init = {0};
  add_operand(m, &init, parallel, element);
  if (random_chance(m->random, 60))
    init.inputs[0] = input_identity(m->context, make_copy(m, &init, parallel).value, parallel->rank);
  operands->inputs[operands->count] = init.inputs[0];
  operands->magnitudes[operands->count++] = init.magnitudes[0];
}

static void make_reduction(Maker *m, const Item *source, const Dims *dims, int parallel_rank) {
  Dims parallel = dims_prefix(*dims, parallel_rank);
  int count = 1 + random_chance(m->random, 30);
  bool finds_place = count == 2 && dims->rank > 0 && random_chance(m->random, 60);
  const Type *elements[2] = {m->element, finds_place ? type_integer(m->context, 32) : result_element(m)};
  Operands operands = {0};
  for (int r = 0; r < count; r++) add_init(m, &operands, &parallel, elements[r]);
  add_body_operands(m, &operands, dims, source);
  Op *op = build_over(m, OP_MAP_REDUCE, dims, parallel_rank, &operands, elements, count);
  Body body = body_begin(m, op, dims, &operands, count);
  Item results[2];
  if (finds_place) body_arg_extreme(&body, &results[0], &results[1]);
  for (int r = 0; r < count && !finds_place; r++) results[r] = body_fold(&body, r, dims_points(dims, parallel_rank));
  finish_op(m, &body, results, parallel);
}

// `value` may be null until it is made.
static Item make_fby(Maker *m, const Dims *dims, int parallel_rank, const Type *element, Input value) {
  Dims parallel = dims_prefix(*dims, parallel_rank);
  Operands operands = {0};
  add_init(m, &operands, &parallel, element);
  operands.inputs[operands.count++] = value;
  return (Item){op_result(build_over(m, OP_FBY, dims, parallel_rank, &operands, &element, 1), 0),
                operands.magnitudes[0], *dims};
}

static void add_identity(Maker *m, Operands *operands, const Item *item) {
  operands->inputs[operands->count] = input_identity(m->context, item->value, item->dims.rank);
  operands->magnitudes[operands->count++] = item->magnitude;
}

static Item make_projection(Maker *m, OpKind kind, const Item *source, int parallel_rank) {
  Operands operands = {0};
  add_identity(m, &operands, source);
  const Type *element = item_element(source);
  Op *op = build_over(m, kind, &source->dims, parallel_rank, &operands, &element, 1);
  return keep(m, op_result(op, 0), source->magnitude, dims_prefix(source->dims, parallel_rank));
}

// The identity, or sometimes a transposition of the first two dimensions.
static const Mapping *carrying_mapping(Maker *m, const Dims *dims, int parallel_rank) {
  bool is_square = parallel_rank >= 2 && dims_are_independent(dims) && dims->ranges[0] == dims->ranges[1];
  int swaps = is_square && random_chance(m->random, 50);
  return mapping_of_dims(m->context, dims->rank, (int[MAX_DIMS]){swaps, !swaps, 2, 3}, dims->rank);
}

// The cycle may have a second `fby`, for a recurrence of two steps, and may pass through a further map or a reduction.
static void make_scan(Maker *m, const Item *source, const Dims *dims, int parallel_rank) {
  Input open = {NULL, mapping_identity(m->context, dims->rank, dims->rank)};
  Item before = make_fby(m, dims, parallel_rank, m->element, open);
  Operands operands = {0};
  add_identity(m, &operands, &before);
  bool is_simple = random_chance(m->random, 60), is_longer = !is_simple && random_chance(m->random, 60);
  if (!is_simple && !is_longer) {
    Item earlier = make_fby(m, dims, parallel_rank, m->element, (Input){before.value, open.mapping});
    add_identity(m, &operands, &earlier);
  }
  add_body_operands(m, &operands, dims, source);
  Body body = body_begin(m, build_over(m, OP_MAP, dims, dims->rank, &operands, &m->element, 1), dims, &operands, 1);
  Item next = body_fold(&body, 0, dims_points(dims, parallel_rank));
  finish_op(m, &body, &next, *dims);
  next = VEC_LAST(m->items);
  if (is_longer) {
    Dims wider = *dims;
    if (random_chance(m->random, 50)) dims_widen(m, &wider);
    Operands through = {0};
    add_identity(m, &through, &next);
    Op *op = build_over(m, OP_MAP_REDUCE, &wider, dims->rank, &through, &m->element, 1);
    body = body_begin(m, op, &wider, &through, 1);
    next = body_fold(&body, 0, dims_points(&wider, dims->rank));
    finish_op(m, &body, &next, *dims);
    next = VEC_LAST(m->items);
  }
  if (!is_simple && type_is_float(m->element)) m->sample->rounds = true;
  op_set_input(m->context, before.value->op, 1, (Input){next.value, carrying_mapping(m, dims, parallel_rank)});
  if (random_chance(m->random, 25)) keep(m, before.value, before.magnitude + next.magnitude, *dims);
  if (random_chance(m->random, 20)) parallel_rank = random_below(m->random, dims->rank + 1);
  if (random_chance(m->random, 40)) make_projection(m, OP_PROJ_LAST, &next, parallel_rank);
}

static void make_delay(Maker *m, const Item *source, const Dims *dims, int parallel_rank) {
  const Mapping *mapping = dims_read(m, dims, source);
  if (!mapping) return;
  Item delayed = make_fby(m, dims, parallel_rank, item_element(source), (Input){source->value, mapping});
  keep(m, delayed.value, fmax(delayed.magnitude, source->magnitude), *dims);
}

// The projected dimension is one that the value does not vary along.
static void make_any_projection(Maker *m, const Item *source) {
  Dims wider = source->dims;
  dims_widen(m, &wider);
  Operands operands = {0};
  operands.inputs[0] = input_identity(m->context, source->value, wider.rank);
  operands.magnitudes[0] = source->magnitude;
  Item repeated = make_copy(m, &operands, &wider);
  make_projection(m, OP_PROJ_ANY, &repeated, source->dims.rank);
}

// Reads the last dimension block by block, as a program that is tiled by hand does. Often goes back to the whole.
static void make_blocked_map(Maker *m, const Item *source) {
  Context *context = m->context;
  int last = source->dims.rank - 1;
  if (last < 0 || last + 1 == MAX_DIMS || source->dims.parents[last] != INDEPENDENT) return;
  const int64_t factors[] = {random_between(m->random, 2, 5), 1};
  const MadeRange *points = make_blocks(m, source->dims.ranges[last], factors[0]);
  Dims blocked = dims_prefix(source->dims, last);
  dims_add(&blocked, points, dims_add(&blocked, points->parent, INDEPENDENT));
  const Expr *entries[MAX_DIMS];
  for (int dim = 0; dim < blocked.rank; dim++) entries[dim] = expr_dim(context, dim);
  entries[last] = expr_unstripe(context, &entries[last], factors, 2);
  const Mapping *joining = mapping_make(context, blocked.rank, entries, last + 1);
  map_over(m, &(Operands){{{source->value, joining}}, {source->magnitude}, 1}, &blocked);
  Item made = VEC_LAST(m->items);
  if (random_chance(m->random, 60))
    map_over(m, &(Operands){{{made.value, mapping_invert(context, joining)}}, {made.magnitude}, 1}, &source->dims);
}

static void make_op(Maker *m) {
  Item source = recent_item(m);
  Dims dims = dims_vary(m, &source.dims);
  int parallel_rank = dims.rank ? dims.rank - 1 : 0;
  while (parallel_rank > 0 && random_chance(m->random, 30)) parallel_rank--;
  Operands operands = {0};
  switch (random_below(m->random, 15)) {
  case 0:
    if (try_operand(m, &operands, &dims, &source))
      keep(m, make_copy(m, &operands, &dims).value, source.magnitude, dims);
    break;
  case 1: make_projection(m, OP_PROJ_LAST, &source, random_below(m->random, source.dims.rank + 1)); break;
  case 2: make_delay(m, &source, &dims, parallel_rank); break;
  case 3:
  case 4: make_scan(m, &source, &dims, parallel_rank); break;
  case 5:
  case 6:
  case 7:
  case 8: make_reduction(m, &source, &dims, parallel_rank); break;
  case 9: (random_chance(m->random, 30) ? make_any_projection : make_blocked_map)(m, &source); break;
  default: add_body_operands(m, &operands, &dims, &source); map_over(m, &operands, &dims);
  }
}

static void make_scatter(Maker *m) {
  Item source = recent_item(m);
  Dims dims = dims_vary(m, &source.dims);
  int64_t sizes[] = {RANDOM_PICK(m->random, int, 2, 5, 19), 3};
  int rank = 1 + random_chance(m->random, 20), count = 1 + random_chance(m->random, 20);
  Operands operands = {0};
  try_operand(m, &operands, &dims, &(Item){.value = make_array_argument(m, m->element, sizes, rank, false)});
  add_body_operands(m, &operands, &dims, &source);
  Body body = body_begin(m, build_over(m, OP_MAP, &dims, dims.rank, &operands, NULL, 0), &dims, &operands, 1);
  for (int i = 0; i < count; i++) body_scatter(&body, count * dims_points(&dims, 0));
  body_end(&body, NULL, 0);
  m->sample->scatters = true;
  // Two different operators may take the total anywhere.
  if (count > 1 && type_is_float(m->element)) m->sample->rounds = true;
}

// The memref of an input that `item` fits, so that the program updates it in place; or a new one.
static Value *choose_destination(Maker *m, const Item *item, Operands *operands, Dims *dims) {
  VEC_EACH (input, m->items) {
    if (!value_is(input->value, OP_FROM_MEMREF) || item_element(input) != item_element(item)) continue;
    if (input->dims.rank < item->dims.rank || !random_chance(m->random, 30)) continue;
    if (!try_operand(m, operands, &input->dims, item)) continue;
    *dims = input->dims;
    return op_input(input->value->op, 0).value;
  }
  add_identity(m, operands, item);
  return make_covering_argument(m, item_element(item), dims);
}

static void make_output(Maker *m, const Item *item) {
  Operands operands = {.count = 1};
  Dims dims = item->dims;
  Value *memref = choose_destination(m, item, &operands, &dims);
  operands.inputs[0] = input_identity(m->context, memref, dims.rank);
  name_buffer(m, build_over(m, OP_TO_MEMREF, &dims, 0, &operands, NULL, 0));
}

// Apart from the cycle of an `fby`.
static bool is_used(const Value *value) {
  FOR_EACH_USE (use, value)
    if (use->owner->kind != OP_FBY) return true;
  return false;
}

// A value over a dependent range has no array to go to, so it is folded first.
static ValueList make_outputs(Maker *m) {
  ValueList returned = {0};
  for (int i = 0; i < m->items.count; i++) {
    Item item = m->items.items[i];
    if (is_used(item.value) && !random_chance(m->random, 8)) continue;
    if (value_is(item.value, OP_FROM_MEMREF) && !random_chance(m->random, 10)) continue;
    int independent = 0;
    while (independent < item.dims.rank && item.dims.parents[independent] == INDEPENDENT) independent++;
    if (independent < item.dims.rank)
      make_reduction(m, &item, &item.dims, independent);
    else if (item.dims.rank == 0 && random_chance(m->random, 70))
      VEC_PUSH(m->context->arena, &returned, item.value);
    else
      make_output(m, &item);
  }
  return returned;
}

static void begin_function(Maker *m) {
  Sample *sample = m->sample;
  sample->module = op_create(m->context, &(OpState){.kind = OP_MODULE, .region_count = 1});
  Builder b = builder_at_end(m->context, block_append(m->context, sample->module->regions), (Location){0});
  sample->function = build_op(&b, (OpState){.kind = OP_FUNC, .region_count = 1});
  op_set_attr(m->context, sample->function, "sym_name", attr_string(m->context, "sample"));
  m->outside = builder_at_end(m->context, block_append(m->context, sample->function->regions), b.loc);
  sample->program = build_program(&m->outside, NULL, 0);
  m->inside = builder_at_end(m->context, op_body(sample->program), b.loc);
}

// The types of the results are known only now, so the ops move to a new program.
static void end_function(Maker *m, ValueList returned) {
  Context *context = m->context;
  Sample *sample = m->sample;
  build_exit(&m->inside, returned.items, returned.count);
  const Type **results = ARENA_NEW(context->arena, const Type *, returned.count);
  for (int i = 0; i < returned.count; i++) results[i] = returned.items[i]->type->element;
  Op *program = build_program(&m->outside, results, returned.count);
  FOR_EACH_OP (op, op_body(sample->program)) op_move(op, op_body(program), NULL);
  op_erase(sample->program);
  sample->program = program;
  for (int i = 0; i < returned.count; i++) returned.items[i] = op_result(program, i);
  build_simple(&m->outside, OP_RETURN, returned.items, returned.count, NULL);

  const Type **inputs = ARENA_NEW(context->arena, const Type *, sample->arguments.count);
  VEC_EACH (argument, op_body(sample->function)->arguments) inputs[(*argument)->index] = (*argument)->type;
  const Type *type = type_function(context, inputs, sample->arguments.count, results, returned.count);
  op_set_attr(context, sample->function, "function_type", attr_type(context, type));
}

void sample_make_program(Sample *sample) {
  Maker m = {.sample = sample, .context = sample->context, .random = &sample->random};
  sample->block_sizes = (Map){.arena = m.context->arena};
  sample->is_large = random_chance(m.random, 4);
  m.has_special_floats = random_chance(m.random, 20);
  m.element = random_element(&m);
  begin_function(&m);
  for (int i = random_between(m.random, 1, 4); i > 0; i--) make_range(&m);
  while (!m.items.count) {
    Dims dims = dims_vary(&m, &(Dims){0});
    make_input(&m, &dims, m.element);
  }
  for (int i = RANDOM_PICK(m.random, int, 1, 1, 2, 2, 3, 3, 4, 5, 7); i > 0; i--) make_op(&m);
  Random aside = {~m.random->state}; // So that the other programs stay as their seeds have them.
  if (random_chance(&aside, 15)) make_scatter(&m);
  end_function(&m, make_outputs(&m));
}
