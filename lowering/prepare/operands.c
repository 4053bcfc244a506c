// Lifts the operands out of a reduction. An operand is a largest expression of the body that some parallel dimension
// does not change. As a map of its own, it runs where the scheduler would pack it, so conversions, guards and gathers
// are done once for each panel, and not for each product.
//   Σ_k f32(A[i, k]) · B[max(j, k), min(j, k)]
//   →  a[i, k] = f32(A[i, k]);  b[j, k] = B[…];  Σ_k a[i, k] · b[j, k]
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

// Finding expressions

// `op`, and then each op inside it.
#define FOR_EACH_PART(part, op) for (const Op *part = (op); part; part = walk_next(op, part))

// A bit for each dimension of a domain.
typedef uint32_t DomainDims;

typedef struct {
  Value *root;
  DomainDims dims;
  OpList ops;       // In order: the ops of the body that compute the root, and the assertions that guard them.
  Map is_used;      // Those ops, and the arguments of the body that they read.
  bool has_effects; // It loads, or may fault.
} BodyExpression;

typedef VEC(BodyExpression) BodyExpressionList;

// The sources of a value are the dimensions that it depends on, and these two bits.
#define READS_ARRAY (UINT32_C(1) << MAX_RANK)
#define STAYS \
  (UINT32_C(1) << (MAX_RANK + 1)) // It needs an accumulator, a value of the program, or an op that may not move.
#define ALL_DIMS (READS_ARRAY - 1)
enum { MAX_OPERANDS = 8 };

static DomainDims input_sources(const Op *reduction, int index) {
  Input input = op_input(reduction, index);
  if ((reduction->kind == OP_MAP_REDUCE && index < reduction->result_count) || !mapping_is_plain(input.mapping))
    return STAYS;
  if (outer_scalar(input.value)) return 0;
  return (DomainDims)mapping_dims(input.mapping) | (value_is(input.value, OP_FROM_MEMREF) ? READS_ARRAY : STAYS);
}

static DomainDims op_sources(const Map *sources, const Op *op) {
  DomainDims all = op_has(op, TERMINATOR) ? STAYS : 0;
  FOR_EACH_PART (part, op) {
    if (op_own_effects(part) & (WRITES | ALLOCATES) || part->kind == OP_WHILE || part->kind == OP_PROGRAM) all |= STAYS;
    if (op_has(part, READS)) all |= READS_ARRAY;
    for (int i = 0; i < part->operand_count; i++) all |= (DomainDims)map_get_int(sources, op_operand(part, i));
  }
  return all;
}

// The sources of each argument, op and result of the body.
static Map find_sources(Arena *arena, const Op *reduction) {
  Map sources = {.arena = arena};
  for (int dim = 0; dim < domain_rank(reduction); dim++)
    map_put_int(&sources, body_coordinate(reduction, dim), 1 << dim);
  for (int i = 0; i < input_count(reduction); i++)
    map_put_int(&sources, body_input(reduction, i), input_sources(reduction, i));
  FOR_EACH_OP (op, op_body(reduction)) {
    DomainDims all = op_sources(&sources, op);
    map_put_int(&sources, op, all);
    for (int i = 0; i < op->result_count; i++) map_put_int(&sources, op_result(op, i), all);
  }
  return sources;
}

// Whether a value of the body of `op` with these sources could be lifted.
typedef bool LiftTest(const Op *op, DomainDims sources, DomainDims apart);

static bool could_be_operand(const Op *reduction, DomainDims sources, DomainDims apart) {
  DomainDims parallel = (UINT32_C(1) << domain_parallel_rank(reduction)) - 1, dims = sources & ALL_DIMS;
  return (sources & READS_ARRAY) && !(sources & STAYS) && (dims & parallel) && (parallel & ~dims) &&
         (dims & ~parallel) && !(apart && (dims & apart) == apart);
}

static bool is_broadcast(const Op *op, DomainDims sources, DomainDims apart) {
  DomainDims parallel = (UINT32_C(1) << domain_parallel_rank(op)) - 1, dims = sources & ALL_DIMS;
  return dims && !(sources & STAYS) && (op->kind == OP_MAP ? dims != parallel : parallel && !(dims & parallel)) &&
         !apart;
}

// Whether no user of `value` could be lifted along with it.
static bool is_largest(const Op *reduction, const Map *sources, const Value *value, LiftTest *test, DomainDims apart) {
  FOR_EACH_USE (use, value)
    if (test(reduction, (DomainDims)map_get_int(sources, ancestor_in(op_body(reduction), use->owner)), apart))
      return false;
  return value->first_use && type_is_scalar(value->type) && value->type->kind != TYPE_INDEX && value->type->bits > 1;
}

static BodyExpression expression_of(Arena *arena, const Op *reduction, const Map *sources, Value *root) {
  BodyExpression expression = {root, (DomainDims)map_get_int(sources, root) & ALL_DIMS, .is_used = {.arena = arena}};
  map_put(&expression.is_used, root->op, root);
  for (const Op *op = root->op; op; op = op->prev) {
    DomainDims own = (DomainDims)map_get_int(sources, op);
    if (op->kind == OP_ASSERT && !(own & STAYS) && !(own & ALL_DIMS & ~expression.dims))
      map_put(&expression.is_used, op, op);
    if (!map_get(&expression.is_used, op)) continue;
    expression.has_effects |= op_effects(op) != 0;
    FOR_EACH_PART (part, op)
      for (int i = 0; i < part->operand_count; i++) {
        const Value *operand = op_operand(part, i);
        if (value_block(operand) == op_body(reduction))
          map_put(&expression.is_used, operand->op ? (const void *)operand->op : operand, operand);
      }
  }
  FOR_EACH_OP (op, op_body(reduction))
    if (map_get(&expression.is_used, op)) VEC_PUSH(arena, &expression.ops, op);
  return expression;
}

static BodyExpressionList find_expressions(Arena *arena, const Op *reduction, LiftTest *test, DomainDims apart) {
  Map sources = find_sources(arena, reduction);
  BodyExpressionList operands = {0};
  FOR_EACH_OP (op, op_body(reduction)) {
    // We cannot tell what an assertion that stays guards, so nothing after it may move before it.
    if (op->kind == OP_ASSERT && (map_get_int(&sources, op) & STAYS)) break;
    if (op->result_count == 1 && test(reduction, (DomainDims)map_get_int(&sources, op), apart) &&
        is_largest(reduction, &sources, op->results, test, apart) && operands.count < MAX_OPERANDS)
      VEC_PUSH(arena, &operands, expression_of(arena, reduction, &sources, op->results));
  }
  return operands;
}

// The operands that read memory, and nothing that the program computes. None depends on all of the dimensions `apart`.
static BodyExpressionList reduction_operands(Arena *arena, const Op *reduction, DomainDims apart) {
  if (holds_dot(reduction)) return (BodyExpressionList){0}; // The instruction takes whole words.
  return find_expressions(arena, reduction, could_be_operand, apart);
}

// The expressions of a map or a reduction that take as long as a division, cannot fault, and are the same along some
// dimension. In a reduction, they must be the same along all parallel dimensions.
static BodyExpressionList broadcast_functions(Arena *arena, const Op *op) {
  BodyExpressionList all = find_expressions(arena, op, is_broadcast, 0), functions = {0};
  VEC_EACH (expression, all) {
    int work = 0;
    VEC_EACH (part, expression->ops) work += op_cost(*part).instructions + op_work(*part);
    if (!expression->has_effects && work >= costs.division.instructions) VEC_PUSH(arena, &functions, *expression);
  }
  return functions;
}

// Makes the expression the body of `map`. `copies` has the arguments that its ops read.
static void build_expression_body(Context *context, Op *map, const BodyExpression *expression, Map *copies) {
  Builder b = builder_at_end(context, op_body(map), map->loc);
  VEC_EACH (op, expression->ops) build_clone(&b, *op, copies);
  build_simple(&b, OP_SAIR_RETURN, (Value *[]){value_copy(copies, expression->root)}, 1, NULL);
}

// Makes the reduction use `replacement` for the root, and drops the ops and inputs that it then no longer needs.
static void expression_replace(Context *context, Op *reduction, const BodyExpression *expression, Value *replacement) {
  value_replace_uses(expression->root, replacement);
  for (int i = expression->ops.count - 1; i >= 0; i--)
    if (!op_is_used(expression->ops.items[i])) op_erase(expression->ops.items[i]);
  for (int i = input_count(reduction) - 1; i >= (reduction->kind == OP_MAP ? 0 : reduction->result_count); i--) {
    const Value *argument = body_input(reduction, i);
    if (!argument->first_use && map_get(&expression->is_used, argument)) map_erase_input(context, reduction, i);
  }
}

// Lifting an expression into a map

// A lifted operand runs outside the loops that it does not depend on, yet must not access memory if one of those is
// empty. So one of the `shared` ranges is made empty in that case too. False if none is a dynamic reduced range.
static bool empty_together(Context *context, Op *reduction, DomainDims shared) {
  int rank = domain_rank(reduction), depth = rank - 1;
  Builder b = builder_before(context, op_parent(reduction));
  Value *has_points = build_has_points(&b, reduction, ~shared);
  if (!has_points || value_equals(has_points, -1)) return has_points;
  while (depth >= domain_parallel_rank(reduction) &&
         (!(shared >> depth & 1) || !value_is(domain_range(reduction, depth), OP_DYN_RANGE)))
    depth--;
  Linear lower, upper;
  if (depth < domain_parallel_rank(reduction) || !range_bounds(domain_range(reduction, depth), &lower, &upper))
    return false;
  Value *first = build_linear(&b, &lower), *end = build_select(&b, has_points, build_linear(&b, &upper), first);
  Builder inside = builder_before(context, reduction);
  Value *range = build_dynamic_range(&inside, first, end);
  range->name = domain_range(reduction, depth)->name;
  use_set(&reduction->operands[depth], range);
  return true;
}

static Op *lift(Context *context, Arena *arena, Op *reduction, const BodyExpression *operand) {
  int dims[MAX_RANK], places[MAX_RANK] = {0}, rank = 0;
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < domain_rank(reduction); dim++) {
    if (!(operand->dims >> dim & 1)) continue;
    ranges[places[dim] = rank] = domain_range(reduction, dim);
    dims[rank++] = dim;
  }
  Builder b = builder_before(context, reduction);
  b.loc = operand->root->op->loc;
  Op *map =
      build_domain_op(&b, OP_MAP, domain_of_ranges(context, ranges, rank, rank), NULL, 0, &operand->root->type, 1);
  Map copies = {.arena = arena};
  for (int i = 0; i < rank; i++) map_put(&copies, body_coordinate(reduction, dims[i]), body_coordinate(map, i));
  const Mapping *point = mapping_of_dims(context, rank, places, domain_rank(reduction));
  for (int i = 0; i < input_count(reduction); i++) {
    Input input = op_input(reduction, i);
    if (!map_get(&operand->is_used, body_input(reduction, i))) continue;
    input.mapping = mapping_compose(context, point, input.mapping);
    map_put(&copies, body_input(reduction, i), map_add_input(context, map, input));
  }
  build_expression_body(context, map, operand, &copies);
  Input lifted = {map->results, mapping_of_dims(context, domain_rank(reduction), dims, rank)};
  expression_replace(context, reduction, operand, map_add_input(context, reduction, lifted));
  return map;
}

bool lift_operands(Context *context, Op *reduction, DomainDims apart, Map *lifted) {
  if (reduction->kind != OP_MAP_REDUCE || !has_independent_ranges(context, reduction) ||
      (op_effects(reduction) & WRITES))
    return false;
  BodyExpressionList operands = reduction_operands(lifted->arena, reduction, apart);
  DomainDims shared = ~(DomainDims)0;
  VEC_EACH (operand, operands)
    if (operand->has_effects) shared &= operand->dims;
  if (!operands.count || !empty_together(context, reduction, shared)) return false;
  // Operands may share ops, so each is found anew.
  for (int count = operands.count; count && operands.count; count--) {
    Op *map = lift(context, lifted->arena, reduction, operands.items);
    map_put(lifted, map, map);
    operands = reduction_operands(lifted->arena, reduction, apart);
  }
  return true;
}

// Slow functions are lifted out of maps too:
//   Y[i, j] = X[i, j] · exp(R[j])     →     r[j] = exp(R[j]);  Y[i, j] = X[i, j] · r[j]
void lift_functions(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  FOR_EACH_OP (op, op_body(program)) {
    if ((op->kind != OP_MAP && op->kind != OP_MAP_REDUCE) || domain_rank(op) < 2 ||
        !has_independent_ranges(context, op) || op_work(op) < costs.division.instructions)
      continue;
    for (BodyExpressionList found; (found = broadcast_functions(scratch, op)).count;)
      lift(context, scratch, op, found.items);
  }
  arena_destroy(scratch);
}

// Lifting windows. An operand whose windows overlap is lifted over its footprint, and not over its points. A program
// before the reduction fills an array with the padding in place, so each element is tested and converted once.
//   Σ_r (X[2·y + r - 1] else 0) · W[r, o]     →     P[u] = X[u - 1] else 0;    Σ_r P[2·y + r] · W[r, o]

enum { MAX_WINDOW_STRIDE = 1 << 10 };

// The subscripts of the padded array, over the reduction's coordinates. Each is one coordinate, or a multiple of a
// window's position plus a tap.
typedef struct {
  const Op *reduction;
  int rank;
  Linear subscripts[MAX_RANK];
  DomainDims dims;
  bool has_window;
} WindowFootprint;

static bool is_coordinate(const Op *reduction, const Value *value) {
  return value->block == op_body(reduction) && value->index < domain_rank(reduction);
}

static Linear coordinate_part(const Op *reduction, Value *index) {
  Linear whole = linear_of(index), part = linear_constant(0);
  FOR_EACH_TERM (term, &whole)
    if (is_coordinate(reduction, term->value)) linear_add_term(&part, term->variable, term->coefficient);
  return part.count == 1 ? linear_variable(part.terms[0].variable) : part;
}

// The coordinate whose single steps fill the gaps between the other's strides; null if gaps may remain.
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
static bool add_subscript(WindowFootprint *f, Value *index) {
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
static bool find_footprint(WindowFootprint *f, const BodyExpression *operand) {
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

// Builds the program that fills `array`. Each tap runs over the whole footprint, and the position stays at 0.
static void build_filling(Builder *b, Arena *arena, const WindowFootprint *f, const BodyExpression *operand,
                          Value *array, Value *const *sizes) {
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
  Input stored = input_identity(context, map->results, f->rank);
  build_memref_transfer(&inside, domain, build_from_scalar(&inside, array), &stored, array->name);
  build_exit(&inside, NULL, 0);
}

static Value *build_array(Builder *b, Arena *arena, const WindowFootprint *f, const BodyExpression *operand,
                          Value *has_points) {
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
static bool lift_window(Context *context, Arena *arena, Op *reduction, const BodyExpression *operand) {
  WindowFootprint f = {.reduction = reduction};
  if (operand->root->op->kind == OP_LOAD || !find_footprint(&f, operand)) return false;
  Op *program = op_parent(reduction);
  Builder b = builder_before(context, program);
  b.loc = operand->root->op->loc;
  Value *has_points = build_has_points(&b, reduction, ~(DomainDims)0);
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
      BodyExpressionList operands = reduction_operands(scratch, op, 0);
      has_changed = false;
      for (int i = 0; i < operands.count && !has_changed; i++)
        has_changed = lift_window(context, scratch, op, &operands.items[i]);
    }
  }
  arena_destroy(scratch);
}
