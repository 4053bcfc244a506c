// Says a run of nests in Sair. Each array has a current value: what a nest writes, later nests read as that value, and
// only the last one goes to memory, if anything can still look there.
//   fill 0 → %C;  matmul %A, %B → %C;  relu %C → %C
//   to_memref %C (map relu (map_reduce 0, from_memref %A, from_memref %B))
#include "lowering/import/program.h"

#include "lowering/import/import.h"
#include "lowering/import/plain_loops.h"
#include "lowering/import/sizes.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

typedef struct {
  Value *memref;
  int rank;
  Size *sizes[MAX_RANK];  // Of the dimensions that are not left out.
  Value *handle;          // The memref without those others, as a Sair value.
  Input initial, current; // Mappings are over those dimensions. Null until they are needed.
} Array;

typedef struct {
  ProgramMaker *maker;
  Context *context;
  Arena *scratch;
  Builder outside, inside;
  Sizes sizes;
  VEC(Array *) arrays;
  Map array_of;    // By access.
  Map scalars;     // From an outer value to its `from_scalar`.
  bool has_effect; // It stores, or asserts.
} Program;

// Finds the array of a mapped access. Its sizes are the same however they were come by.
static void find_array(Program *p, Builder *b, const NestAccess *access) {
  Array *array = NULL;
  VEC_EACH (known, p->arrays)
    if (!array && views_equal((*known)->memref, access->memref)) array = *known;
  if (!array)
    VEC_PUSH(p->scratch, &p->arrays, array = ARENA_COPY(p->scratch, Array, &(Array){.memref = access->memref}, 1));
  array->rank = 0;
  for (int dim = 0; dim < access->memref->type->rank; dim++) {
    if (dim_is_left_out(access->memref, dim)) continue;
    Size *size = size_of(&p->sizes, b, access->memref, dim), **known = &array->sizes[array->rank++];
    sizes_unite(*known ? *known : size, size);
    *known = size;
  }
  map_put(&p->array_of, access, array);
}

static Value *scalar_value(Program *p, Value *outer) {
  if (!map_get(&p->scalars, outer)) map_put(&p->scalars, outer, build_from_scalar(&p->inside, outer));
  return map_get(&p->scalars, outer);
}

static Input scalar_input(Program *p, Value *outer, int user_rank) {
  return input_identity(p->context, scalar_value(p, outer), user_rank);
}

static Value *size_range(Program *p, Size *size) {
  size = size_leader(size);
  if (size->range) return size->range;
  Scalar bound;
  if (value_constant(size->value, &bound) && bound > 0) return size->range = build_static_range(&p->inside, bound, 1);
  Input upper = scalar_input(p, size->value, 0);
  return size->range = build_dyn_range(&p->inside, domain_of_ranges(p->context, NULL, 0, 0), &upper, 1, 1);
}

static Domain domain_of_sizes(Program *p, Size *const *sizes, int rank, int parallel_rank) {
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) ranges[dim] = size_range(p, sizes[dim]);
  return domain_of_ranges(p->context, ranges, rank, parallel_rank);
}

static Value *build_squeezed(Builder *b, Value *memref, int rank) {
  if (rank == memref->type->rank) return memref;
  int64_t sizes[MAX_RANK];
  for (int dim = 0, kept = 0; dim < memref->type->rank; dim++)
    if (!dim_is_left_out(memref, dim)) sizes[kept++] = memref->type->sizes[dim];
  const Type *type = type_memref(b->context, memref->type->element, sizes, rank);
  Slice slice = build_whole_slice(b, memref);
  Value *squeezed = build_slice(b, memref, &slice, type);
  if (!memref->type->strides) squeezed->type = type;
  squeezed->name = memref->name;
  return squeezed;
}

// `from_memref`, or `to_memref` of `stored`.
static Op *build_transfer(Program *p, Array *array, const Input *stored) {
  if (!array->handle) array->handle = scalar_value(p, build_squeezed(&p->outside, array->memref, array->rank));
  Domain domain = domain_of_sizes(p, array->sizes, array->rank, 0);
  Input inputs[] = {input_identity(p->context, array->handle, array->rank), stored ? *stored : (Input){0}};
  Op *op = build_domain_op(&p->inside, stored ? OP_TO_MEMREF : OP_FROM_MEMREF, domain, inputs, stored ? 2 : 1,
                           &array->memref->type->element, !stored);
  const char *name = arena_printf(p->scratch, "buffer_%d", p->maker->buffer_count++);
  op_set_attr(p->context, op, "buffer_name", attr_string(p->context, name));
  return op;
}

// From the nest's Sair dimensions to those of the access's array.
static const Mapping *access_mapping(Context *context, const Nest *nest, const NestAccess *access) {
  int dims[MAX_RANK] = {0};
  for (int i = 0; i < access->rank; i++)
    while (nest->domain[dims[i]] != access->loops[i]) dims[i]++;
  return mapping_of_dims(context, nest->rank, dims, access->rank);
}

static Input emit_read(Program *p, const Nest *nest, const NestAccess *access) {
  Array *array = map_get(&p->array_of, access);
  if (!array->current.value) {
    Value *loaded = op_result(build_transfer(p, array, NULL), 0);
    loaded->name = array->memref->name;
    array->current = array->initial = input_identity(p->context, loaded, array->rank);
  }
  return (Input){array->current.value,
                 mapping_compose(p->context, access_mapping(p->context, nest, access), array->current.mapping)};
}

// `written` is over the nest's parallel dimensions.
static void emit_write(Program *p, const Nest *nest, const NestAccess *access, Input written) {
  const Mapping *to_array = mapping_resize(p->context, access_mapping(p->context, nest, access), nest->parallel_rank);
  Array *array = map_get(&p->array_of, access);
  array->current =
      (Input){written.value, mapping_compose(p->context, mapping_invert(p->context, to_array), written.mapping)};
}

static void forward_move(Program *p, const Nest *nest) {
  const Op *op = nest->linalg.op;
  Value *moved = linalg_yielded(op, 0);
  const NestAccess *source = moved->block == op_body(op) ? &nest->accesses.items[moved->index] : NULL;
  Input input = source && source->memref ? emit_read(p, nest, source)
                                         : scalar_input(p, source ? op_operand(op, moved->index) : moved, nest->rank);
  emit_write(p, nest, &nest->accesses.items[nest->linalg.input_count], input);
}

// The inputs of a `map` or `map_reduce`, and the values that its body sees them as.
typedef struct {
  VEC(Input) inputs;
  ValueList standing_for; // For each input: an argument of the linalg body, or an outer value.
  Map inner;              // From those to the arguments of the Sair body.
  Value *loops[MAX_RANK];
} Body;

static void add_input(Program *p, Body *body, Input input, Value *standing_for) {
  VEC_PUSH(p->scratch, &body->inputs, input);
  VEC_PUSH(p->scratch, &body->standing_for, standing_for);
}

// Constants are made again inside, where the folder and the scheduler see them.
static void add_outer_value(Program *p, const Nest *nest, Body *body, Value *outer) {
  if (value_is(outer, OP_CONSTANT) || map_get(&body->inner, outer)) return;
  map_put(&body->inner, outer, outer);
  add_input(p, body, scalar_input(p, outer, nest->rank), outer);
}

static Value *inner_value(Builder *b, Body *body, Value *outer) {
  if (!map_get(&body->inner, outer)) build_clone(b, outer->op, &body->inner);
  return map_get(&body->inner, outer);
}

static void collect_inputs(Program *p, const Nest *nest, Body *body) {
  const Op *op = nest->linalg.op;
  int first = nest->linalg.input_count;
  for (int n = 0; n < op->operand_count; n++) {
    int operand = (first + n) % op->operand_count; // A reduction takes its inits first.
    const NestAccess *access = &nest->accesses.items[operand];
    bool is_needed = linalg_reads(op, operand) || (access->writes && nest->parallel_rank < nest->rank);
    if (access->is_mapped && is_needed)
      add_input(p, body, emit_read(p, nest, access), linalg_argument(op, operand));
    else if (is_needed)
      add_outer_value(p, nest, body, op_operand(op, operand));
  }
  VEC_EACH (outer, nest->captured) add_outer_value(p, nest, body, *outer);
}

static Value *build_element(Builder *b, const Nest *nest, Body *body, int operand) {
  const Op *op = nest->linalg.op;
  if (nest->accesses.items[operand].is_mapped) return map_get(&body->inner, linalg_argument(op, operand));
  return build_operand_element(b, &nest->linalg, operand, inner_value(b, body, op_operand(op, operand)), body->loops);
}

// A Sair body uses no outer value.
static void redirect_outer_uses(Builder *b, const Op *op, Body *body) {
  WALK_OPS (inner, op)
    for (int i = 0; i < inner->operand_count; i++)
      if (!op_defines_inside(op, op_operand(inner, i)))
        use_set(&inner->operands[i], inner_value(b, body, op_operand(inner, i)));
}

static void build_body(Program *p, const Nest *nest, Body *body, Op *map) {
  const Op *op = nest->linalg.op;
  Builder b = builder_at_end(p->context, op_body(map), op->loc);
  for (int i = 0; i < body->inputs.count; i++) map_put(&body->inner, body->standing_for.items[i], body_input(map, i));
  for (int dim = 0; dim < nest->rank; dim++) body->loops[nest->domain[dim]] = body_coordinate(map, dim);
  for (int loop = 0; loop < nest->linalg.loop_count; loop++)
    if (!body->loops[loop]) body->loops[loop] = build_index(&b, 0);
  redirect_outer_uses(&b, op, body);
  Value **elements = ARENA_NEW(p->scratch, Value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++)
    if (linalg_reads(op, i)) elements[i] = build_element(&b, nest, body, i);
  Value **yielded = inline_linalg_body(&b, p->scratch, op, body->loops, elements);
  build_simple(&b, OP_SAIR_RETURN, yielded, map->result_count, NULL);
}

static void build_computation(Program *p, const Nest *nest, Size *const *extents) {
  const Op *op = nest->linalg.op;
  Size *sizes[MAX_RANK];
  for (int dim = 0; dim < nest->rank; dim++) sizes[dim] = extents[nest->domain[dim]];
  Domain domain = domain_of_sizes(p, sizes, nest->rank, nest->parallel_rank);
  Body body = {.inner.arena = p->scratch};
  collect_inputs(p, nest, &body);
  int count = destination_inits(op).count;
  const Type **elements = ARENA_NEW(p->scratch, const Type *, count);
  for (int i = 0; i < count; i++) elements[i] = destination_init(op, i)->type->element;
  OpKind kind = nest->parallel_rank < nest->rank ? OP_MAP_REDUCE : OP_MAP;
  Op *map = build_domain_op(&p->inside, kind, domain, body.inputs.items, body.inputs.count, elements, count);
  const Attr *name = op_attr(op, MARK_NAME);
  if (count && name && name->kind == ATTR_STRING) op_result(map, 0)->name = name->string;
  p->has_effect |= op_holds(op, OP_ASSERT);
  build_body(p, nest, &body, map);
  for (int i = 0; i < count; i++)
    emit_write(p, nest, &nest->accesses.items[nest->linalg.input_count + i],
               input_identity(p->context, op_result(map, i), nest->parallel_rank));
}

static bool outlives(const Program *p, const Array *array, const Op *last) {
  const Value *root = memref_root(array->memref);
  int64_t last_touch = map_get_int(&p->maker->last_touches, root);
  return !last_touch || root->op->block != last->block || last_touch > last->id;
}

static void store_array(Program *p, Array *array) {
  Input stored = array->current;
  if (stored.value == array->initial.value && stored.mapping == array->initial.mapping) return;
  bool is_computed = value_is(stored.value, OP_MAP) || value_is(stored.value, OP_MAP_REDUCE);
  // A buffer that stands for tensors takes the name of the latest.
  if (is_computed && stored.value->name && value_is_allocation(array->memref)) array->memref->name = stored.value->name;
  if (!is_computed) {
    Domain domain = domain_of_sizes(p, array->sizes, array->rank, array->rank);
    stored = input_identity(p->context, build_copy(&p->inside, domain, stored), array->rank);
  }
  build_transfer(p, array, &stored);
  p->has_effect = true;
}

// All checks come first: a range can be static only once every size that equals it is known.
static Size **check_shapes(Program *p, const Nest *nest) {
  Builder b = builder_before(p->context, nest->linalg.op);
  Size **extents = ARENA_NEW(p->scratch, Size *, nest->linalg.loop_count);
  VEC_EACH (access, nest->accesses)
    if (access->is_mapped) find_array(p, &b, access);
  build_shape_checks(&p->sizes, &b, nest, extents);
  return extents;
}

void program_from_nests(ProgramMaker *maker, Nest *const *nests, int count) {
  Context *context = maker->context;
  Arena *scratch = maker->scratch;
  Program p = {maker,
               context,
               scratch,
               .sizes = {context, scratch, {.arena = scratch}},
               .array_of.arena = scratch,
               .scalars.arena = scratch};
  Size ***extents = ARENA_NEW(scratch, Size **, count);
  for (int i = 0; i < count; i++) extents[i] = check_shapes(&p, nests[i]);

  Op *last = nests[count - 1]->linalg.op;
  p.outside = builder_before(context, last);
  Op *program = p.outside.before = build_program(&p.outside, NULL, 0);
  for (int i = 0; i < count; i++) {
    p.inside = builder_at_end(context, op_body(program), nests[i]->linalg.op->loc);
    if (nest_only_moves(nests[i]))
      forward_move(&p, nests[i]);
    else
      build_computation(&p, nests[i], extents[i]);
  }
  VEC_EACH (array, p.arrays)
    if (outlives(&p, *array, last)) store_array(&p, *array);
  build_exit(&p.inside, NULL, 0);

  for (int i = 0; i < count; i++) op_erase(nests[i]->linalg.op);
  if (!p.has_effect) op_erase(program);
}
