// Collects the memory uses of ops, and states their subscripts in one space. A body is isolated, so each of its inputs
// that is a `from_scalar` is replaced by the value around the program, which all ops share. The variable of a
// coordinate is the address of its range operand, with a tag.
#include "sair/analysis/memory_uses.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/effects.h"
#include "sair/analysis/indices.h"

enum { COORDINATE_TAG = 2 };
enum { MAX_COMPARED_PAIRS = 1024 };

static const void *coordinate_variable(const Op *op, int dim) {
  return (const char *)&op->operands[dim] + COORDINATE_TAG;
}

// Null if the variable is a value.
static const Use *as_coordinate(const void *variable) {
  return (uintptr_t)variable & COORDINATE_TAG ? (const void *)((const char *)variable - COORDINATE_TAG) : NULL;
}

Linear coordinate_of(const Op *op, int dim) { return linear_variable(coordinate_variable(op, dim)); }

// The op of a program that has `value` as an argument of its body, or null.
static const Op *body_owner(const Value *value) {
  const Op *owner = block_parent(value->block);
  return owner && op_has(owner, IN_PROGRAM) ? owner : NULL;
}

// The value around the program that an argument of a body stands for, or else `value`.
static Value *look_outside(Value *value) {
  for (const Op *owner; (owner = body_owner(value)) && value->index >= domain_rank(owner);) {
    bool is_accumulator = owner->kind == OP_MAP_REDUCE && value->index < domain_rank(owner) + owner->result_count;
    const Value *input = op_operand(owner, value->index);
    if (is_accumulator || !value_is(input, OP_FROM_SCALAR)) break;
    value = op_source(input->op);
  }
  return value;
}

// Restates a sum of values in this space. An outer value is spelled out by `expand`.
static bool translate(Linear *sum, Linear (*expand)(Value *)) {
  Linear of_values;
  linear_copy(&of_values, sum);
  sum->count = 0;
  FOR_EACH_TERM (term, &of_values) {
    Value *value = look_outside(term->value);
    const Op *owner = body_owner(value);
    Linear part = linear_variable(value);
    if (owner && value->index < domain_rank(owner))
      part = coordinate_of(owner, value->index);
    else if (value != term->value && !op_enclosing(block_parent(value_block(value)), OP_PROGRAM))
      part = expand(value);
    if (!linear_add(sum, &part, term->coefficient)) return false;
  }
  return true;
}

Linear program_sum(Value *value) {
  Linear sum = linear_of(value);
  return translate(&sum, linear_of) ? sum : linear_variable(value);
}

// The coordinates of an op count as loops inside one another, around its body.
static int depth_in_block(const Block *block) {
  int depth = block_depth(block);
  for (const Op *op = block_parent(block); op; op = op_parent(op)) depth += op_has(op, IN_PROGRAM) ? MAX_RANK : 0;
  return depth;
}

static int variable_depth(const IndexSpace *space, const void *variable) {
  (void)space;
  const Use *coordinate = as_coordinate(variable);
  if (coordinate) return depth_in_block(coordinate->owner->block) + use_index(coordinate);
  const Block *block = value_block(variable);
  return depth_in_block(block) - block_depth(block) + value_space.depth(&value_space, variable);
}

// A bound that a `map` computes from its coordinates, in terms of those of `user`, which reads it through `mapping`.
static bool find_computed_bound(const Value *value, const Op *user, const Mapping *mapping, Linear *bound) {
  const Op *map = value->op;
  Linear own = program_sum(body_result(map, value->index));
  *bound = linear_constant(own.constant);
  FOR_EACH_TERM (term, &own) {
    const Use *coordinate = as_coordinate(term->variable);
    const Expr *expr = coordinate && coordinate->owner == map ? mapping->exprs[use_index(coordinate)] : NULL;
    if (expr ? expr->kind != EXPR_DIM || domain_range(user, expr->dim) != coordinate->value
             : !coordinate && op_defines_inside(map, term->value))
      return false;
    if (!linear_add_term(bound, expr ? coordinate_variable(user, expr->dim) : term->variable, term->coefficient))
      return false;
  }
  Range reach = range_of(&program_space, bound);
  return reach.least > INT64_MIN && reach.greatest < INT64_MAX;
}

// The shape of an op's domain is that of its attribute, or else of its result.
static const Mapping *dependency_of(const Op *op, int dim) {
  const Attr *shape = op_attr(op, "shape");
  return (shape ? shape->shape : op->results->type->shape)->dims[dim].dependency;
}

static bool find_bound(const Op *range, int input, const Use *coordinate, Linear *bound) {
  Input given = op_input(range, input);
  if (value_is(given.value, OP_FROM_SCALAR)) {
    *bound = linear_whole(op_source(given.value->op));
    return translate(bound, linear_whole);
  }
  if (coordinate->owner->kind == OP_SAIR_FREE || !value_is(given.value, OP_MAP)) return false;
  const Mapping *dependency = dependency_of(coordinate->owner, use_index(coordinate));
  const Expr *exprs[MAX_RANK];
  for (int dim = 0; dim < given.mapping->count; dim++) {
    if (given.mapping->exprs[dim]->kind != EXPR_DIM) return false;
    exprs[dim] = dependency->exprs[given.mapping->exprs[dim]->dim];
  }
  return find_computed_bound(given.value, coordinate->owner, &(Mapping){.exprs = exprs}, bound);
}

static void define_coordinate(const Use *coordinate, VariableDefinition *definition) {
  const Value *range = coordinate->value;
  definition->range = (Range){-FARTHEST_COORDINATE, FARTHEST_COORDINATE};
  if (value_is(range, OP_STATIC_RANGE)) definition->range = (Range){0, range->type->bound - 1};
  if (!value_is(range, OP_DYN_RANGE)) return;
  int last = input_count(range->op) - 1;
  bool has_lower = !last || find_bound(range->op, 0, coordinate, &definition->left);
  definition->kind = VARIABLE_INDEX;
  definition->step = has_lower ? dyn_range_step(range->op) : 1;
  if (!has_lower) definition->left = linear_constant(-FARTHEST_COORDINATE);
  if (!find_bound(range->op, last, coordinate, &definition->right))
    definition->right = linear_constant(FARTHEST_COORDINATE);
}

static void variable_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  (void)space;
  const Use *coordinate = as_coordinate(variable);
  if (coordinate) {
    define_coordinate(coordinate, definition);
    return;
  }
  const Value *value = variable;
  value_space.define(&value_space, value, definition);
  if (loop_of_index(value) && loop_is_stage(loop_of_index(value)))
    definition->range = (Range){-FARTHEST_COORDINATE, FARTHEST_COORDINATE};
  for (int i = 0; i < COUNT_OF(definition->operands); i++)
    if (!translate(&definition->operands[i], linear_whole)) definition->kind = VARIABLE_FREE;
}

const IndexSpace program_space = {.depth = variable_depth, .define = variable_define};

// Memory is indexed by positions, which count from the start of each range.
static bool find_position(const Op *op, int dim, Linear *position) {
  const Value *range = domain_range(op, dim);
  *position = coordinate_of(op, dim);
  if (value_is(range, OP_STATIC_RANGE)) return range->type->step == 1;
  if (!value_is(range, OP_DYN_RANGE) || dyn_range_step(range->op) != 1) return false;
  Linear lower;
  return input_count(range->op) == 1 ||
         (find_bound(range->op, 0, &op->operands[dim], &lower) && linear_add(position, &lower, -1));
}

// The use by an op that has its memref as its first input.
static MemoryUse use_by_op(Arena *arena, const Op *op, bool writes) {
  const Value *input = op_input(op, 0).value;
  MemoryUse use = {op, op, .writes = writes};
  if (!value_is(input, OP_FROM_SCALAR)) return use;
  use.memref = look_outside(op_source(input->op));
  if (op->kind == OP_SAIR_FREE) return use;
  const Attr *layout = op_attr(op, "layout");
  Linear *subscripts = ARENA_NEW(arena, Linear, use.memref->type->rank);
  for (int dim = 0; dim < use.memref->type->rank; dim++) {
    const Expr *expr = layout ? layout->mapping->exprs[dim] : NULL;
    if (expr && expr->kind != EXPR_DIM) return use;
    if (!find_position(op, expr ? expr->dim : domain_parallel_rank(op) + dim, &subscripts[dim])) return use;
  }
  use.subscripts = subscripts;
  return use;
}

static MemoryUse use_in_body(Arena *arena, const Op *op, const Op *access, bool writes) {
  MemoryUse use = {op, access, .writes = writes};
  Value *accessed = accessed_memref(access), *root = accessed ? look_outside(memref_root(accessed)) : NULL;
  if (!root || (op_defines_inside(op, root) && !value_is(root, OP_GET_GLOBAL))) return use;
  use.memref = root;
  if (memref_root(accessed) != accessed || (access->kind != OP_LOAD && access->kind != OP_STORE)) return use;
  use.subscripts = ARENA_NEW(arena, Linear, root->type->rank);
  for (int dim = 0; dim < root->type->rank; dim++) use.subscripts[dim] = program_sum(access_index(access, dim));
  return use;
}

// Outside any program, each op is its own access.
static void collect_plain_uses(const Context *context, Arena *arena, const Op *op, MemoryUses *uses) {
  unsigned effects = accessed_memref(op) ? op_own_effects(op) : op_outer_effects(context, op);
  if (effects & (READS | WRITES)) VEC_PUSH(arena, uses, use_in_body(arena, op, op, effects & WRITES));
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) memory_uses_collect(context, arena, inner, uses);
}

void memory_uses_collect(const Context *context, Arena *arena, const Op *op, MemoryUses *uses) {
  if (!op_has(op, IN_PROGRAM)) {
    collect_plain_uses(context, arena, op, uses);
    return;
  }
  switch (op->kind) {
  case OP_FROM_MEMREF:
  case OP_LOAD_FROM_MEMREF: VEC_PUSH(arena, uses, use_by_op(arena, op, false)); return;
  case OP_TO_MEMREF:
  case OP_STORE_TO_MEMREF:
  case OP_SAIR_FREE: VEC_PUSH(arena, uses, use_by_op(arena, op, true)); return;
  default: break;
  }
  WALK_OPS (access, op) {
    unsigned effects = op_outer_effects(context, access);
    if (effects) VEC_PUSH(arena, uses, use_in_body(arena, op, access, effects & WRITES));
  }
}

bool memory_uses_conflict(const MemoryUse *a, const MemoryUse *b) {
  return (a->writes || b->writes) && (!a->memref || !b->memref || memrefs_may_overlap(a->memref, b->memref));
}

static bool subscripts_are_comparable(const MemoryUse *a, const MemoryUse *b) {
  return a->subscripts && b->subscripts && a->memref == b->memref && memref_is_one_to_one(a->memref);
}

Range memory_uses_distance(const MemoryUse *from, const MemoryUse *to, const Value *index, const Distance *asked,
                           const Distance *givens, int given_count) {
  if (!memory_uses_conflict(from, to)) return (Range){1, 0};
  bool are_comparable =
      subscripts_are_comparable(from, to) && !(index && op_defines_inside(loop_of_index(index), from->memref));
  int rank = are_comparable ? (int)from->memref->type->rank : 0;
  ArrayReference a = {&program_space, rank, from->subscripts, from->subscripts, from->writes};
  ArrayReference b = {&program_space, rank, to->subscripts, to->subscripts, to->writes};
  int depth = index ? variable_depth(&program_space, index) : depth_in_block(from->op->block);
  return dependence_range(&a, &b, depth, asked, givens, given_count);
}

// The usual case, which needs no prover: some subscript of both is that coordinate, scaled and shifted alike.
static bool have_common_subscript(const MemoryUse *a, int a_dim, const MemoryUse *b, int b_dim) {
  for (int dim = 0; a_dim >= 0 && b_dim >= 0 && subscripts_are_comparable(a, b) && dim < a->memref->type->rank; dim++) {
    Linear shift = a->subscripts[dim], other = b->subscripts[dim];
    int64_t scale = linear_remove(&shift, coordinate_variable(a->op, a_dim));
    bool agree = scale && scale == linear_remove(&other, coordinate_variable(b->op, b_dim));
    FOR_EACH_TERM (term, &shift) agree &= variable_depth(&program_space, term->variable) < depth_in_block(a->op->block);
    if (agree && linear_equals(&shift, &other)) return true;
  }
  return false;
}

bool memory_uses_agree(MemoryUses a, int a_dim, MemoryUses b, int b_dim) {
  int pairs = 0;
  VEC_EACH (from, a)
    VEC_EACH (to, b) {
      bool is_mirrored = a.items == b.items && a.count == b.count && a_dim == b_dim && to < from;
      if (is_mirrored || !memory_uses_conflict(from, to) || have_common_subscript(from, a_dim, to, b_dim)) continue;
      if (++pairs > MAX_COMPARED_PAIRS) return false;
      Distance along = {linear_constant(0), linear_constant(1), .range = ANY_INTEGER};
      if (a_dim >= 0 && b_dim >= 0)
        along.from = coordinate_of(from->op, a_dim), along.to = coordinate_of(to->op, b_dim);
      Range distance = memory_uses_distance(from, to, NULL, &along, NULL, 0);
      if (!range_is_empty(distance) && (distance.least || distance.greatest)) return false;
    }
  return true;
}

bool memory_uses_meet(MemoryUses a, MemoryUses b) { return !memory_uses_agree(a, -1, b, -1); }
