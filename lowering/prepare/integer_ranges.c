#include "lowering/prepare/integer_ranges.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

enum { MAX_WEIGHT_DEPTH = 6 };

const Type *innermost_element(const Type *type) {
  while (type->kind == TYPE_VALUE || type->kind == TYPE_MEMREF) type = type->element;
  return type;
}

Range range_union(Range a, Range b) { return (Range){min_int(a.least, b.least), max_int(a.greatest, b.greatest)}; }

Range integer_range(const IntegerRanges *found, const Value *value) {
  const Range *known = map_get(&found->ranges, value);
  Scalar constant;
  if (known) return *known;
  const Type *type = innermost_element(value->type);
  if (!type_is_integer(type)) return ANY_INTEGER;
  if (value_constant(value, &constant)) return (Range){constant, constant};
  return (Range){INT64_MIN >> (64 - type->bits), INT64_MAX >> (64 - type->bits)};
}

void integer_range_set(IntegerRanges *found, const Value *value, Range range) {
  map_put(&found->ranges, value, ARENA_COPY(found->ranges.arena, Range, &range, 1));
}

static bool has_body(const Op *op) { return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE; }

bool temporary_find_names(Arena *arena, Value *alloc, ValueList *names) {
  int next = names->count;
  VEC_PUSH(arena, names, alloc);
  for (; next < names->count; next++)
    FOR_EACH_USE (use, names->items[next]) {
      Op *user = use->owner;
      if (user->kind == OP_FROM_SCALAR)
        VEC_PUSH(arena, names, user->results);
      else if (has_body(user) && (user->kind == OP_MAP || use_input_index(use) >= user->result_count))
        VEC_PUSH(arena, names, block_argument(op_body(user), use_index(use)));
      else if (user->kind == OP_LOAD || user->kind == OP_STORE ? use_index(use) != access_memref_position(user)
               : user->kind == OP_FROM_MEMREF || user->kind == OP_TO_MEMREF
                   ? use_input_index(use) != 0
                   : user->kind != OP_DIM && user->kind != OP_DEALLOC)
        return false;
    }
  return true;
}

static Value *allocation_of(Value *memref) {
  for (;;) {
    const Op *owner = block_parent(memref->block);
    if (value_is(memref, OP_FROM_SCALAR))
      memref = op_operand(memref->op, 0);
    else if (owner && has_body(owner))
      memref = op_operand(owner, memref->index);
    else
      return memref;
  }
}

static void count_writes(IntegerRanges *found, Value *alloc) {
  ValueList names = {0};
  if (!temporary_find_names(found->ranges.arena, alloc, &names)) return;
  int64_t count = 1;
  VEC_EACH (name, names)
    FOR_EACH_USE (use, *name) count += use->owner->kind == OP_STORE || use->owner->kind == OP_TO_MEMREF;
  map_put_int(&found->unseen_writes, alloc, count);
}

static void note_write(IntegerRanges *found, Value *memref, const Value *value) {
  Value *alloc = allocation_of(memref);
  int64_t unseen = map_get_int(&found->unseen_writes, alloc);
  if (!unseen) return;
  Range range = integer_range(found, value);
  if (map_get(&found->ranges, alloc)) range = range_union(range, integer_range(found, alloc));
  integer_range_set(found, alloc, range);
  map_put_int(&found->unseen_writes, alloc, unseen - 1);
}

// A write that comes later in the text may yet run earlier, in a loop.
static void note_read(IntegerRanges *found, Value *memref, const Value *result) {
  Value *alloc = allocation_of(memref);
  if (map_get_int(&found->unseen_writes, alloc) == 1) integer_range_set(found, result, integer_range(found, alloc));
}

// The result of one op has its definition, and all else just its range.
typedef struct {
  Space space;
  const IntegerRanges *found;
  const Value *result;
} OneOp;

static int one_op_depth(const Space *space, const void *variable) { return variable == ((const OneOp *)space)->result; }

static void one_op_define(const Space *space, const void *variable, Definition *definition) {
  const OneOp *one = (const OneOp *)space;
  if (variable != one->result) {
    definition->range = integer_range(one->found, variable);
    return;
  }
  value_space.define(&value_space, variable, definition);
  definition->has_condition = false;
}

// A body loads an element again for each mention of it.
static bool are_equal(const Value *a, const Value *b, int depth) {
  const Op *op = a->op;
  if (a == b) return true;
  if (!depth || !op || !value_is(b, op->kind) || op->attrs != b->op->attrs || a->type != b->type ||
      op->block != b->op->block || op->operand_count != b->op->operand_count)
    return false;
  if (op->kind == OP_LOAD ? op_effects(op_parent(op)) & WRITES : !op_has(op, ELEMENTWISE)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!are_equal(op_operand(op, i), op_operand(b->op, i), depth - 1)) return false;
  return true;
}

// a * w + b * (total - w) lies between a * total and b * total, which the ranges of its two terms do not tell.
static bool find_blend(const IntegerRanges *found, const Op *op, Range *range) {
  if (op->kind != OP_ADDI || !value_is(op_operand(op, 0), OP_MULI) || !value_is(op_operand(op, 1), OP_MULI))
    return false;
  for (int form = 0; form < 8; form++) {
    const Op *left = op_operand(op, form & 1)->op, *right = op_operand(op, !(form & 1))->op;
    const Value *weight = op_operand(left, form >> 1 & 1), *rest = op_operand(right, form >> 2);
    Scalar total;
    if (!value_is(rest, OP_SUBI) || !are_equal(op_operand(rest->op, 1), weight, MAX_WEIGHT_DEPTH) ||
        !value_constant(op_operand(rest->op, 0), &total))
      continue;
    Range weights = integer_range(found, weight), any = integer_range(found, op->results);
    Range ends = range_union(integer_range(found, op_operand(left, !(form >> 1 & 1))),
                             integer_range(found, op_operand(right, !(form >> 2))));
    return weights.least >= 0 && weights.greatest <= total &&
           !__builtin_mul_overflow(ends.least, total, &range->least) && range->least >= any.least &&
           !__builtin_mul_overflow(ends.greatest, total, &range->greatest) && range->greatest <= any.greatest;
  }
  return false;
}

static Range result_range(const IntegerRanges *found, const Op *op) {
  Range blend;
  if (find_blend(found, op, &blend)) return blend;
  Range operand = integer_range(found, op_operand(op, 0));
  if (op->kind == OP_ABSI && operand.least > integer_range(found, op->results).least)
    return (Range){0, max_int(-operand.least, operand.greatest)};
  Linear result = linear_variable(op->results);
  return range_of(&(OneOp){{.depth = one_op_depth, .define = one_op_define}, found, op->results}.space, &result);
}

// DYNAMIC unless its ranges are static.
static int64_t term_count(const Op *reduction) {
  int64_t count = 1;
  for (int dim = domain_parallel_rank(reduction); dim < domain_rank(reduction); dim++) {
    const Type *range = domain_range(reduction, dim)->type;
    count = dynamic_product(count, range->kind == TYPE_STATIC_RANGE ? ceil_div(range->bound, range->step) : DYNAMIC);
  }
  return count;
}

static void note_fold(IntegerRanges *found, const Op *reduction, int index) {
  const Value *held = body_input(reduction, index), *next = body_result(reduction, index);
  const Use *use = value_only_use(held);
  if (!use || use->owner != next->op || next->op->operand_count != 2 || !value_only_use(next) ||
      !type_is_integer(next->type))
    return;
  Range init = integer_range(found, op_input(reduction, index).value);
  Range term = integer_range(found, op_operand(next->op, !use_index(use))), all = range_union(init, term);
  if (next->op->kind == OP_ADDI) {
    all.least = dynamic_sum(init.least, dynamic_product(term_count(reduction), min_int(term.least, 0)));
    all.greatest = dynamic_sum(init.greatest, dynamic_product(term_count(reduction), max_int(term.greatest, 0)));
  } else if (next->op->kind != OP_MINSI && next->op->kind != OP_MAXSI) {
    return;
  }
  Range any = integer_range(found, held);
  if (all.least == DYNAMIC || all.greatest == DYNAMIC || all.least < any.least || all.greatest > any.greatest) return;
  integer_range_set(found, held, all);
  integer_range_set(found, next, all);
  integer_range_set(found, op_result(reduction, index), all);
}

static void visit(IntegerRanges *found, Op *op) {
  int accumulators = op->kind == OP_MAP_REDUCE ? op->result_count : 0;
  for (int i = accumulators; has_body(op) && i < input_count(op); i++)
    integer_range_set(found, body_input(op, i), integer_range(found, op_input(op, i).value));
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) visit(found, inner);
  switch (op->kind) {
  case OP_MAP:
    for (int i = 0; i < op->result_count; i++)
      integer_range_set(found, op_result(op, i), integer_range(found, body_result(op, i)));
    break;
  case OP_MAP_REDUCE:
    for (int i = 0; i < op->result_count; i++) note_fold(found, op, i);
    break;
  case OP_COPY: integer_range_set(found, op->results, integer_range(found, op_input(op, 0).value)); break;
  case OP_FROM_SCALAR:
    if (type_is_integer(op_operand(op, 0)->type))
      integer_range_set(found, op->results, integer_range(found, op_operand(op, 0)));
    break;
  case OP_ALLOC:
  case OP_ALLOCA:
    if (type_is_integer(op->results->type->element)) count_writes(found, op->results);
    break;
  case OP_STORE: note_write(found, access_memref(op), op_operand(op, 0)); break;
  case OP_TO_MEMREF: note_write(found, op_input(op, 0).value, op_input(op, 1).value); break;
  case OP_LOAD: note_read(found, access_memref(op), op->results); break;
  case OP_FROM_MEMREF: note_read(found, op_input(op, 0).value, op->results); break;
  default:
    if (op_has(op, ELEMENTWISE) && type_is_integer(op->results->type) && op->results->type->bits > 1)
      integer_range_set(found, op->results, result_range(found, op));
  }
}

IntegerRanges integer_ranges_find(Arena *arena, Op *module) {
  IntegerRanges found = {{.arena = arena}, {.arena = arena}};
  visit(&found, module);
  return found;
}
