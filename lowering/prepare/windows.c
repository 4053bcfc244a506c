// Lifts an operand whose windows overlap over its footprint, and not over its points. A program before the reduction
// fills an array with the padding in place, so each element is tested and converted once, and the reduction only loads.
//   Σ_r (X[2·y + r - 1] else 0) · W[r, o]     →     P[u] = X[u - 1] else 0;    Σ_r P[2·y + r] · W[r, o]
#include "lowering/prepare/expressions.h"
#include "lowering/prepare/prepare.h"
#include "lowering/prepare/writes.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

enum { MAX_WINDOW_STRIDE = 1 << 10 };

// The subscripts of the array, over the reduction's coordinates. Each is one coordinate, or a place and its taps.
typedef struct {
  const Op *reduction;
  int rank;
  Linear subscripts[MAX_RANK];
  DimSet dims;
  bool has_window;
} Footprint;

static bool is_coordinate(const Op *reduction, const Value *value) {
  return value->block == op_body(reduction) && value->index < domain_rank(reduction);
}

static Linear coordinate_part(const Op *reduction, Value *index) {
  Linear whole = linear_of(index), part = linear_constant(0);
  FOR_EACH_TERM (term, &whole)
    if (is_coordinate(reduction, term->value)) linear_add_term(&part, term->variable, term->coefficient);
  return part.count == 1 ? linear_variable(part.terms[0].variable) : part;
}

// The coordinate that takes single steps and so fills the gaps that the other leaves; null if there may be gaps.
static Value *tap_of(const Op *reduction, const Linear *subscript) {
  if (subscript->count == 1) return subscript->terms[0].value;
  for (int i = 0; subscript->count == 2 && i < 2; i++) {
    LinearTerm tap = subscript->terms[i];
    int64_t stride = subscript->terms[!i].coefficient;
    const Type *range = domain_range(reduction, tap.value->index)->type;
    bool overlaps = range->kind == TYPE_STATIC_RANGE ? range->bound > stride : stride == 1;
    if (tap.coefficient == 1 && stride > 0 && stride < MAX_WINDOW_STRIDE && overlaps &&
        tap.value->index >= domain_parallel_rank(reduction))
      return tap.value;
  }
  return NULL;
}

// False if the expression would then depend on a coordinate in two ways.
static bool add_subscript(Footprint *f, Value *index) {
  Linear subscript = coordinate_part(f->reduction, index);
  for (int dim = 0; dim < f->rank; dim++)
    if (linear_equals(&f->subscripts[dim], &subscript)) return true;
  if (!subscript.count) return true;
  FOR_EACH_TERM (term, &subscript) {
    Linear lower, upper;
    if ((f->dims >> term->value->index & 1) ||
        !range_bounds(domain_range(f->reduction, term->value->index), &lower, &upper) ||
        !linear_equals(&lower, &(Linear){0}))
      return false;
    f->dims |= UINT32_C(1) << term->value->index;
  }
  f->has_window |= subscript.count > 1;
  f->subscripts[f->rank++] = subscript;
  return tap_of(f->reduction, &subscript);
}

static bool gives_sum(const Op *op) {
  Linear sum = op->result_count == 1 && op->results->type->kind == TYPE_INDEX ? linear_of(op->results)
                                                                              : linear_variable(op->results);
  return !linear_coefficient(&sum, op->results);
}

// The loads go first, so that the array has the order of their dimensions.
static bool find_footprint(Footprint *f, const Expression *operand) {
  for (int are_loads = 1; are_loads >= 0; are_loads--)
    VEC_EACH (top, operand->ops)
      FOR_EACH_PART (op, *top)
        for (int i = 0; (op->kind == OP_LOAD) == are_loads && !gives_sum(op) && i < op->operand_count; i++)
          if (type_is_integer(op_operand(op, i)->type) && !add_subscript(f, op_operand(op, i))) return false;
  for (int i = 0; i < input_count(f->reduction); i++)
    if (map_get(&operand->is_used, body_input(f->reduction, i)) && !outer_scalar(op_input(f->reduction, i).value))
      return false;
  return f->has_window;
}

static Value *build_footprint_size(Builder *b, const Op *reduction, const Linear *subscript) {
  Value *size = build_index(b, 1);
  FOR_EACH_TERM (term, subscript) {
    Value *steps = build_binary_int(b, OP_ADDI, build_range_extent(b, domain_range(reduction, term->value->index)), -1);
    size = build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, steps, term->coefficient), size);
  }
  Linear sum = linear_of(size);
  return build_linear(b, &sum);
}

// The taps run over the whole footprint, and the places stay at 0.
static void build_filling(Builder *b, Arena *arena, const Footprint *f, const Expression *operand, Value *array,
                          Value *const *sizes) {
  Context *context = b->context;
  const Op *reduction = f->reduction;
  Value *zero = build_index(b, 0);
  Op *program = build_program(b, NULL, 0);
  Builder inside = builder_at_end(context, op_body(program), b->loc);
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < f->rank; dim++) {
    ranges[dim] = build_range(&inside, zero, sizes[dim]);
    ranges[dim]->name = domain_range(reduction, f->subscripts[dim].terms[0].value->index)->name;
  }
  Domain domain = domain_of_ranges(context, ranges, f->rank, f->rank);
  Op *map = build_domain_op(&inside, OP_MAP, domain, NULL, 0, &operand->root->type, 1);
  Builder body = builder_at_end(context, op_body(map), b->loc), before = builder_before(context, map);
  Map copies = {.arena = arena};
  for (int dim = 0; dim < f->rank; dim++) {
    FOR_EACH_TERM (term, &f->subscripts[dim]) map_put(&copies, term->value, build_index(&body, 0));
    map_put(&copies, tap_of(reduction, &f->subscripts[dim]), body_coordinate(map, dim));
  }
  for (int i = 0; i < input_count(reduction); i++) {
    if (!map_get(&operand->is_used, body_input(reduction, i))) continue;
    Value *scalar = build_from_scalar(&before, outer_scalar(op_input(reduction, i).value));
    map_put(&copies, body_input(reduction, i), map_add_input(context, map, input_identity(context, scalar, f->rank)));
  }
  build_expression_body(context, map, operand, &copies);

  domain.parallel_rank = 0;
  Input stored[] = {input_identity(context, build_from_scalar(&inside, array), f->rank),
                    input_identity(context, map->results, f->rank)};
  Op *store = build_domain_op(&inside, OP_TO_MEMREF, domain, stored, 2, &array->type->element, 0);
  op_set_attr(context, store, "buffer_name", attr_string(context, array->name));
  build_exit(&inside, NULL, 0);
}

static Value *build_array(Builder *b, Arena *arena, const Footprint *f, const Expression *operand, Value *has_points) {
  Value *sizes[MAX_RANK], *dynamic[MAX_RANK];
  int64_t shape[MAX_RANK];
  for (int dim = 0, count = 0; dim < f->rank; dim++) {
    sizes[dim] = build_footprint_size(b, f->reduction, &f->subscripts[dim]);
    if (value_constant(sizes[dim], &shape[dim]) && shape[dim] > 0) continue;
    shape[dim] = DYNAMIC;
    dynamic[count++] = build_select(b, has_points, sizes[dim], build_index(b, 0));
  }
  Value *array = build_alloc(b, OP_ALLOC, type_memref(b->context, operand->root->type, shape, f->rank), dynamic);
  array->name = "padded";
  Op *branch = value_equals(has_points, -1) ? NULL : build_if_begin(b, has_points, NULL, 0);
  build_filling(b, arena, f, operand, array, sizes);
  if (branch) build_if_end(b, branch, NULL);
  return array;
}

// Returns whether it has changed the reduction.
static bool lift_window(Context *context, Arena *arena, Op *reduction, const Expression *operand) {
  Footprint f = {.reduction = reduction};
  if (operand->root->op->kind == OP_LOAD || !find_footprint(&f, operand)) return false;
  Op *program = op_parent(reduction);
  Builder b = builder_before(context, program);
  b.loc = operand->root->op->loc;
  Value *has_points = build_has_points(&b, reduction, ~(DimSet)0);
  if (!has_points) return false;
  Value *array = build_array(&b, arena, &f, operand, has_points), *indices[MAX_RANK];
  b = builder_after(context, program);
  build_simple(&b, OP_DEALLOC, &array, 1, NULL);

  b = builder_before(context, reduction);
  Value *argument =
      map_add_input(context, reduction, input_identity(context, build_from_scalar(&b, array), domain_rank(reduction)));
  b = builder_before(context, operand->root->op);
  for (int dim = 0; dim < f.rank; dim++) indices[dim] = build_linear(&b, &f.subscripts[dim]);
  Value *element = build_load(&b, argument, indices);
  element->op->is_in_bounds = true;
  expression_replace(context, reduction, operand, element);
  return true;
}

void lift_windows(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  MemoryUses writes = program_writes(context, scratch, program);
  FOR_EACH_OP (op, op_body(program)) {
    if (op->kind != OP_MAP_REDUCE || op_contested_uses(context, scratch, op, writes).count) continue;
    for (bool has_changed = has_independent_ranges(context, op); has_changed;) {
      ExpressionList operands = reduction_operands(scratch, op, 0);
      has_changed = false;
      for (int i = 0; i < operands.count && !has_changed; i++)
        has_changed = lift_window(context, scratch, op, &operands.items[i]);
    }
  }
  arena_destroy(scratch);
}
