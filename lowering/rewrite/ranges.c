// The ranges and scalar inputs of a Sair program, in terms of the values around the program.
//   %n_in = sair.from_scalar %n;  %r = sair.dyn_range %n_in      has the bounds 0 and %n
#include "lowering/rewrite/ranges.h"

Value *outer_scalar(const Value *value) { return value_is(value, OP_FROM_SCALAR) ? op_source(value->op) : NULL; }

static bool input_bound(const Op *range, int index, Linear *bound) {
  Value *scalar = outer_scalar(op_input(range, index).value);
  if (scalar) *bound = linear_of(scalar);
  return scalar;
}

bool range_bounds(const Value *range, Linear *lower, Linear *upper) {
  *lower = *upper = (Linear){0};
  if (value_is(range, OP_STATIC_RANGE)) {
    upper->constant = range->type->bound;
    return range->type->step == 1;
  }
  if (!value_is(range, OP_DYN_RANGE) || dyn_range_step(range->op) != 1) return false;
  int last = input_count(range->op) - 1;
  return input_bound(range->op, last, upper) && (last == 0 || input_bound(range->op, 0, lower));
}

Value *build_range_extent(Builder *b, const Value *range) {
  Linear lower, upper;
  return range_bounds(range, &lower, &upper) && linear_add(&upper, &lower, -1) ? build_linear(b, &upper) : NULL;
}

Value *build_has_points(Builder *b, const Op *op, uint32_t dims) {
  Value *all = build_bool(b, true);
  for (int dim = 0; dim < domain_rank(op); dim++) {
    Linear lower, upper;
    if (!(dims >> dim & 1) || value_is(domain_range(op, dim), OP_STATIC_RANGE)) continue;
    if (!range_bounds(domain_range(op, dim), &lower, &upper)) return NULL;
    Value *first = build_linear(b, &lower);
    all = build_binary(b, OP_ANDI, all, build_compare(b, CMPI_SLT, first, build_linear(b, &upper)));
  }
  return all;
}

bool has_independent_ranges(Context *context, const Op *op) {
  const Shape *shape = domain_shape(context, op);
  for (int dim = 0; dim < shape->rank; dim++)
    if (shape->dims[dim].dependency->count) return false;
  return true;
}

Value *build_dynamic_range(Builder *b, Value *lower, Value *upper) {
  Input bounds[2];
  int count = 0;
  if (!value_equals(lower, 0)) bounds[count++] = input_identity(b->context, build_from_scalar(b, lower), 0);
  bounds[count++] = input_identity(b->context, build_from_scalar(b, upper), 0);
  return build_dyn_range(b, domain_of_ranges(b->context, NULL, 0, 0), bounds, count, 1);
}

Input build_scalar_input(Builder *b, Map *scalars, Value *outer, int user_rank) {
  if (!map_get(scalars, outer)) map_put(scalars, outer, build_from_scalar(b, outer));
  return input_identity(b->context, map_get(scalars, outer), user_rank);
}

Op *build_memref_transfer(Builder *b, Domain domain, Value *memref, const Input *stored, const char *buffer_name) {
  const Type *array = memref->type->element;
  Input inputs[] = {input_identity(b->context, memref, (int)domain.shape->rank), stored ? *stored : (Input){0}};
  Op *op = stored ? build_domain_op(b, OP_TO_MEMREF, domain, inputs, 2, &array->element, 0)
                  : build_domain_op(b, OP_FROM_MEMREF, domain, inputs, 1, &array->element, 1);
  op_set_attr(b->context, op, "buffer_name", attr_string(b->context, buffer_name));
  return op;
}

Value *build_range(Builder *b, Value *lower, Value *upper) {
  Scalar bound;
  bool is_static = value_equals(lower, 0) && value_constant(upper, &bound) && bound > 0;
  return is_static ? build_static_range(b, bound, 1) : build_dynamic_range(b, lower, upper);
}

// A key that is equal for two ops exactly if they differ only in their locations.
static const void *op_key(Context *context, Arena *arena, const Op *op) {
  VEC(const void *) parts = {0};
  VEC_PUSH(arena, &parts, op->name);
  VEC_PUSH(arena, &parts, op->attrs);
  VEC_PUSH(arena, &parts, op->results[0].type);
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(arena, &parts, op_operand(op, i));
  return INTERN_ARRAY(context, parts.items, parts.count);
}

static void merge_kind(Context *context, Arena *arena, Op *program, OpKind kind) {
  Map firsts = {.arena = arena};
  FOR_EACH_OP (op, op_body(program)) {
    if (op->kind != kind) continue;
    const void *key = op_key(context, arena, op);
    Value *first = map_get(&firsts, key);
    if (first)
      op_replace(op, &first);
    else
      map_put(&firsts, key, op_result(op, 0));
  }
}

void merge_equal_sources(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  merge_kind(context, scratch, program, OP_FROM_SCALAR);
  merge_kind(context, scratch, program, OP_STATIC_RANGE);
  merge_kind(context, scratch, program, OP_DYN_RANGE);
  arena_destroy(scratch);
}
