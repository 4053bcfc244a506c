// Stores and computes integers in the fewest bits that their ranges allow, so that a register holds more lanes. It
// finds the ranges, then narrows the arrays, and then the arithmetic between them.
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// Ranges. They are followed from the elements that the module reads, through bodies, Sair values, sums over static
// ranges, and temporaries.
//   T[y, x] = i32(X[y, x]) + 2 · i32(X[y + 1, x])      holds 0 to 765, if X holds unsigned bytes

enum { MAX_WEIGHT_DEPTH = 6 };

typedef struct {
  Map ranges;        // A Sair value or a memref has the range of its elements.
  Map unseen_writes; // For each temporary that is only loaded and stored: 1 + the writes that the walk has yet to meet.
} IntegerRanges;

static bool range_fits_signed(Range range, int bits) {
  return range.least >= -(INT64_C(1) << (bits - 1)) && range.greatest < INT64_C(1) << (bits - 1);
}

static bool range_fits_unsigned(Range range, int bits) {
  return range.least >= 0 && range.greatest < INT64_C(1) << bits;
}

// The scalar type in a scalar, a memref, or a Sair value of either.
static const Type *innermost_element(const Type *type) {
  while (type->kind == TYPE_VALUE || type->kind == TYPE_MEMREF) type = type->element;
  return type;
}

static Range range_union(Range a, Range b) {
  return (Range){min_int(a.least, b.least), max_int(a.greatest, b.greatest)};
}

// The range of `value`, read as signed.
static Range integer_range(const IntegerRanges *found, const Value *value) {
  const Range *known = map_get(&found->ranges, value);
  Scalar constant;
  if (known) return *known;
  const Type *type = innermost_element(value->type);
  if (!type_is_integer(type)) return ANY_INTEGER;
  if (value_constant(value, &constant)) return (Range){constant, constant};
  return (Range){INT64_MIN >> (64 - type->bits), INT64_MAX >> (64 - type->bits)};
}

static void integer_range_set(IntegerRanges *found, const Value *value, Range range) {
  map_put(&found->ranges, value, ARENA_COPY(found->ranges.arena, Range, &range, 1));
}

static bool has_body(const Op *op) { return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE; }

// Adds to `names` the values that are `alloc` under another name, in programs and their bodies. False if it has other
// uses than loads, stores and the boundaries of programs.
static bool temporary_find_names(Arena *arena, Value *alloc, ValueList *names) {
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
      memref = op_source(memref->op);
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

// A read has the range of its temporary only after all writes, since in a loop a later write may run first.
static void note_read(IntegerRanges *found, Value *memref, const Value *result) {
  Value *alloc = allocation_of(memref);
  if (map_get_int(&found->unseen_writes, alloc) == 1) integer_range_set(found, result, integer_range(found, alloc));
}

// An index space in which the result of one op has its definition, and every other value just its range.
typedef struct {
  IndexSpace space;
  const IntegerRanges *found;
  const Value *result;
} OneOpSpace;

static int one_op_depth(const IndexSpace *space, const void *variable) {
  return variable == ((const OneOpSpace *)space)->result;
}

static void one_op_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  const OneOpSpace *one = (const OneOpSpace *)space;
  if (variable != one->result) {
    definition->range = integer_range(one->found, variable);
    return;
  }
  value_space.define(&value_space, variable, definition);
  definition->has_condition = false;
}

// Compares two computations, since a body loads an element again for each mention of it.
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
  if (op->kind != OP_ADDI || !value_is(op_lhs(op), OP_MULI) || !value_is(op_rhs(op), OP_MULI)) return false;
  for (int form = 0; form < 8; form++) {
    const Op *left = op_operand(op, form & 1)->op, *right = op_operand(op, !(form & 1))->op;
    const Value *weight = op_operand(left, form >> 1 & 1), *rest = op_operand(right, form >> 2);
    Scalar total;
    if (!value_is(rest, OP_SUBI) || !are_equal(op_rhs(rest->op), weight, MAX_WEIGHT_DEPTH) ||
        !value_constant(op_lhs(rest->op), &total))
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
  Range operand = integer_range(found, op_source(op));
  if (op->kind == OP_ABSI && operand.least > integer_range(found, op->results).least)
    return (Range){0, max_int(-operand.least, operand.greatest)};
  Linear result = linear_variable(op->results);
  return range_of(&(OneOpSpace){{.depth = one_op_depth, .define = one_op_define}, found, op->results}.space, &result);
}

// DYNAMIC unless the reduced ranges are static.
static int64_t term_count(const Op *reduction) {
  int64_t count = 1;
  for (int dim = domain_parallel_rank(reduction); dim < domain_rank(reduction); dim++) {
    const Type *range = domain_range(reduction, dim)->type;
    count = dynamic_product(count, range->kind == TYPE_STATIC_RANGE ? ceil_div(range->bound, range->step) : DYNAMIC);
  }
  return count;
}

// Bounds a sum, a minimum or a maximum by its init and its terms.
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

static void note_ranges(IntegerRanges *found, Op *op) {
  int accumulators = op->kind == OP_MAP_REDUCE ? op->result_count : 0;
  for (int i = accumulators; has_body(op) && i < input_count(op); i++)
    integer_range_set(found, body_input(op, i), integer_range(found, op_input(op, i).value));
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) note_ranges(found, inner);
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
    if (type_is_integer(op_source(op)->type))
      integer_range_set(found, op->results, integer_range(found, op_source(op)));
    break;
  case OP_ALLOC:
  case OP_ALLOCA:
    if (type_is_integer(op->results->type->element)) count_writes(found, op->results);
    break;
  case OP_STORE: note_write(found, access_memref(op), store_value(op)); break;
  case OP_TO_MEMREF: note_write(found, op_input(op, 0).value, op_input(op, 1).value); break;
  case OP_LOAD: note_read(found, access_memref(op), op->results); break;
  case OP_FROM_MEMREF: note_read(found, op_input(op, 0).value, op->results); break;
  default:
    if (op_has(op, ELEMENTWISE) && type_is_integer(op->results->type) && op->results->type->bits > 1)
      integer_range_set(found, op->results, result_range(found, op));
  }
}

static IntegerRanges integer_ranges_find(Arena *arena, Op *module) {
  IntegerRanges found = {{.arena = arena}, {.arena = arena}};
  note_ranges(&found, module);
  return found;
}

// Storage. Sair values and temporaries get the narrowest element that holds their range. Their writers truncate, and
// their readers extend.
//   T: i32[h, w], from 0 to 4080   →   T: i16[h, w]

// A class of values that must keep one element type: a temporary under all its names, the values that are read from it
// or written to it, their copies, and a reduction with its init.
typedef struct {
  Context *context;
  Arena *arena;
  IntegerRanges *found;
  Map *firsts;    // For each value that some class holds, its first member.
  ValueList members;
  VEC(Use *) scalars;    // Where an init or a copy takes a `from_scalar`, which others may share.
  bool is_pinned; // The type of some member cannot change.
  const Type *wide, *narrow;
  bool is_signed;
} TypeClass;

// Converts to an integer type of more or fewer bits. `is_signed` says how to extend.
static Value *build_resized(Builder *b, Value *value, const Type *type, bool is_signed) {
  if (value->type->kind == TYPE_INDEX || type->kind == TYPE_INDEX)
    return build_cast(b, is_signed || type->kind != TYPE_INDEX ? OP_INDEX_CAST : OP_INDEX_CASTUI, value, type);
  return build_cast(b, type->bits < value->type->bits ? OP_TRUNCI : is_signed ? OP_EXTSI : OP_EXTUI, value, type);
}

static void add_member(TypeClass *c, Value *value) {
  const Value *first = map_get(c->firsts, value);
  c->is_pinned |= first && first != c->members.items[0]; // A class is left incomplete only if it is pinned.
  if (first) return;
  VEC_PUSH(c->arena, &c->members, value);
  map_put(c->firsts, value, c->members.items[0]);
}

static void add_source(TypeClass *c, Op *user, int input) {
  Use *use = &user->operands[domain_rank(user) + input];
  if (value_is(use->value, OP_FROM_SCALAR) && type_is_integer(use->value->type->element))
    VEC_PUSH(c->arena, &c->scalars, use);
  else
    add_member(c, use->value);
}

static void add_from_definition(TypeClass *c, Value *value) {
  Op *op = value->op;
  ValueList names = {0};
  if (!op) {
    const Op *owner = block_parent(value->block);
    c->is_pinned |= owner->kind != OP_MAP && owner->kind != OP_MAP_REDUCE;
    if (!c->is_pinned) add_member(c, op_operand(owner, value->index));
    return;
  }
  c->is_pinned |= op_has(op, IN_PROGRAM) && program_has_decisions(op_parent(op));
  switch (op->kind) {
  case OP_MAP: c->is_pinned |= !type_is_integer(value->type->element); break;
  case OP_MAP_REDUCE: add_source(c, op, value->index); break;
  case OP_COPY: add_source(c, op, 0); break;
  case OP_FROM_MEMREF: add_member(c, op_input(op, 0).value); break;
  case OP_FROM_SCALAR: add_member(c, op_source(op)); break;
  case OP_ALLOC:
  case OP_ALLOCA:
    c->is_pinned |= !temporary_find_names(c->arena, value, &names);
    VEC_EACH (name, names) add_member(c, *name);
    break;
  default: c->is_pinned = true;
  }
}

static void add_from_use(TypeClass *c, const Use *use) {
  Op *user = use->owner;
  if (!op_has(user, IN_PROGRAM) || user->kind == OP_FROM_SCALAR || user->kind == OP_MAP) return;
  if (user->kind == OP_COPY || user->kind == OP_FROM_MEMREF) {
    add_member(c, user->results);
  } else if (user->kind == OP_TO_MEMREF) {
    add_member(c, op_input(user, 0).value);
    if (use_input_index(use) == 0) add_source(c, user, 1);
  } else if (user->kind == OP_MAP_REDUCE) {
    if (use_input_index(use) < user->result_count) add_member(c, op_result(user, use_input_index(use)));
  } else {
    c->is_pinned = true;
  }
}

// Returns the range of all the members.
static Range find_members(TypeClass *c, Value *first) {
  Range range = integer_range(c->found, first);
  add_member(c, first);
  for (int i = 0; i < c->members.count; i++) {
    Value *member = c->members.items[i];
    add_from_definition(c, member);
    FOR_EACH_USE (use, member) add_from_use(c, use);
    bool holds_integers = member->type->kind == TYPE_VALUE && type_is_integer(member->type->element);
    if (holds_integers || value_is_allocation(member)) range = range_union(range, integer_range(c->found, member));
  }
  VEC_EACH (use, c->scalars) range = range_union(range, integer_range(c->found, (*use)->value));
  return range;
}

static const Type *with_narrow_element(const TypeClass *c, const Type *type) {
  if (type->kind != TYPE_VALUE) return type_with_element(c->context, type, c->narrow);
  return type_value(c->context, type->shape, with_narrow_element(c, type->element));
}

// A scalar that now comes narrow is extended for its users.
static void retype_scalar(TypeClass *c, Builder b, Value *scalar) {
  Range range = integer_range(c->found, scalar);
  Op *stand_in = build_simple(&b, OP_CONSTANT, NULL, 0, c->wide);
  value_replace_uses(scalar, stand_in->results);
  scalar->type = c->narrow;
  map_put(&c->found->ranges, scalar, NULL);
  Value *extended = build_resized(&b, scalar, c->wide, c->is_signed);
  integer_range_set(c->found, extended, range);
  op_replace(stand_in, &extended);
}

static void truncate_operand(TypeClass *c, Use *use) {
  Builder b = builder_before(c->context, use->owner);
  use_set(use, build_resized(&b, use->value, c->narrow, false));
}

static void retype(TypeClass *c, Value *member) {
  member->type = with_narrow_element(c, member->type);
  if (value_is(member, OP_MAP)) truncate_operand(c, block_yielded_use(op_body(member->op), member->index));
  FOR_EACH_USE (use, member) {
    Op *user = use->owner;
    if (user->kind == OP_STORE) truncate_operand(c, store_value_use(user));
    if (user->kind == OP_LOAD) retype_scalar(c, builder_after(c->context, user), user->results);
    if (user->region_count && type_is_integer(member->type->element))
      retype_scalar(c, builder_at_start(c->context, op_body(user), user->loc),
                    block_argument(op_body(user), use_index(use)));
  }
}

// Only a plain fold has a range, and it must stay one:  trunci(ext %held + %x)   →   %held + trunci %x
static void narrow_fold(TypeClass *c, Op *reduction, int index) {
  Value *held = body_input(reduction, index);
  const Use *link = value_only_use(held->first_use->owner->results);
  OpKind kind = link->owner->kind;
  if (!c->is_signed && kind != OP_ADDI) kind = kind == OP_MINSI ? OP_MINUI : OP_MAXUI;
  Builder b = builder_before(c->context, link->owner);
  Value *term = build_resized(&b, op_operand(link->owner, !use_index(link)), c->narrow, false);
  use_set(block_yielded_use(op_body(reduction), index), build_binary(&b, kind, held, term));
}

static void narrow_class(TypeClass *c, Value *first) {
  Range range = find_members(c, first);
  int bits = 8;
  while (bits < c->wide->bits && !range_fits_unsigned(range, bits) && !range_fits_signed(range, bits)) bits *= 2;
  if (c->is_pinned || bits >= c->wide->bits) return;
  c->narrow = type_integer(c->context, bits);
  c->is_signed = !range_fits_unsigned(range, bits);
  VEC_EACH (use, c->scalars) {
    Op *scalar = (*use)->value->op;
    Builder outside = builder_before(c->context, op_parent(scalar)), inside = builder_before(c->context, scalar);
    use_set(*use, build_from_scalar(&inside, build_resized(&outside, op_source(scalar), c->narrow, false)));
    if (!op_is_used(scalar)) op_erase(scalar);
  }
  VEC_EACH (member, c->members) retype(c, *member);
  VEC_EACH (member, c->members)
    if (value_is(*member, OP_MAP_REDUCE)) narrow_fold(c, (*member)->op, (*member)->index);
}

// Keeps `found` up to date.
static void narrow_storage(Context *context, Op *module, IntegerRanges *found) {
  Arena *arena = found->ranges.arena;
  ValueList firsts = {0};
  WALK_OPS (op, module)
    for (int i = 0; i < op->result_count; i++)
      if ((op->kind == OP_MAP || op->kind == OP_MAP_REDUCE || value_is_allocation(op->results)) &&
          type_is_integer(op->results[i].type->element))
        VEC_PUSH(arena, &firsts, op_result(op, i));
  Map classes = {.arena = arena};
  VEC_EACH (first, firsts)
    if (!map_get(&classes, *first))
      narrow_class(&(TypeClass){context, arena, found, &classes, .wide = (*first)->type->element}, *first);
}

// Arithmetic. Sums and products need only the low bits of their operands, whatever their range; a quotient or a
// comparison needs them whole. A sink is an op that takes wide integers and gives something else. The ops that feed the
// sinks are rebuilt at the narrower width.
//   trunci((extui %a + 2 · extui %b) / 3)   in `i32`   →   the same in `i16`

enum { MOST_BITS = 32 };

typedef struct {
  Context *context;
  const IntegerRanges *found;
  Op *map;
  Map widths; // For each wide value, a bit for each width at which it can be computed.
  int bits;   // The width that is chosen.
  Map narrow; // Each wide value, modulo 2^bits.
} Narrower;

static bool is_integer_cast(const Op *op) {
  return op_has(op, ELEMENTWISE) && op_infos[op->kind].syntax == SYNTAX_CAST && type_is_integer(op->results->type) &&
         type_is_integer(op_source(op)->type);
}

static bool extends_with_sign(const Op *cast) { return cast->kind != OP_EXTUI && cast->kind != OP_INDEX_CASTUI; }

// The unsigned form of an op that needs its operands whole; OP_UNREGISTERED for any other op.
static OpKind unsigned_kind(OpKind kind) {
  switch (kind) {
  case OP_MINSI:
  case OP_MINUI: return OP_MINUI;
  case OP_MAXSI:
  case OP_MAXUI: return OP_MAXUI;
  case OP_SHRSI:
  case OP_SHRUI: return OP_SHRUI;
  case OP_DIVSI:
  case OP_FLOORDIVSI:
  case OP_DIVUI: return OP_DIVUI;
  case OP_REMSI:
  case OP_REMUI: return OP_REMUI;
  default: return OP_UNREGISTERED;
  }
}

static bool reads_sign(const Op *op) {
  if (op->kind == OP_CMPI) return compare_predicate(op) < CMPI_ULT;
  return op->kind != OP_UITOFP && unsigned_kind(op->kind) != op->kind;
}

static Range operands_range(const Narrower *n, const Op *op) {
  Range range = integer_range(n->found, op_lhs(op));
  return op->operand_count > 1 ? range_union(range, integer_range(n->found, op_rhs(op))) : range;
}

static bool operands_fit(const Narrower *n, const Op *op, int bits) {
  Range range = operands_range(n, op);
  return (op->kind != OP_ABSI && range_fits_unsigned(range, bits)) ||
         (reads_sign(op) && range_fits_signed(range, bits));
}

static bool can_compute(const Narrower *n, const Value *value, int bits) {
  if (value->type->bits <= bits || value_is(value, OP_CONSTANT)) return true;
  if (value->block != op_body(n->map)) return map_get_int(&n->widths, value) & bits;
  return value->index >= domain_rank(n->map) && !op_input(n->map, value->index - domain_rank(n->map)).mapping->count;
}

static bool operands_can_be_computed(const Narrower *n, const Op *op, int bits) {
  for (int i = 0; i < op->operand_count; i++)
    if (!can_compute(n, op_operand(op, i), bits)) return false;
  return true;
}

static bool has_constant_below(const Op *op, int64_t limit) {
  Scalar constant;
  return value_constant(op_rhs(op), &constant) && constant > 0 && constant < limit;
}

static bool op_can_be_computed(const Narrower *n, const Op *op, int bits) {
  if (!is_integer_cast(op) && op->kind != OP_SELECT && op_infos[op->kind].types != TYPES_INTEGER) return false;
  if (!operands_can_be_computed(n, op, bits)) return false;
  switch (op->kind) {
  case OP_ADDI:
  case OP_SUBI:
  case OP_MULI:
  case OP_ANDI:
  case OP_ORI:
  case OP_XORI:
  case OP_SELECT: return true;
  case OP_SHLI: return has_constant_below(op, bits);
  case OP_SHRSI:
  case OP_SHRUI: return has_constant_below(op, bits) && operands_fit(n, op, bits);
  case OP_ABSI: return operands_fit(n, op, bits);
  default:
    if (is_integer_cast(op)) return true;
    return unsigned_kind(op->kind) != OP_UNREGISTERED && operands_fit(n, op, bits) &&
           (!op_has(op, MAY_FAIL) || has_constant_below(op, INT64_MAX));
  }
}

// A comparison for an assertion is no sink, since the message shows its operands.
static bool is_sink(const Op *op) {
  for (const Use *use = op->kind == OP_CMPI ? op->results->first_use : NULL; use; use = use->next)
    if (use->owner->kind == OP_ASSERT) return false;
  bool truncates = is_integer_cast(op) && op->results->type->bits < op_source(op)->type->bits;
  return (truncates || op->kind == OP_CMPI || op->kind == OP_SITOFP || op->kind == OP_UITOFP) &&
         type_is_integer(op_source(op)->type);
}

static bool sink_can_take(const Narrower *n, const Op *sink, int bits) {
  if (!operands_can_be_computed(n, sink, bits)) return false;
  return is_integer_cast(sink) ? sink->results->type->bits <= bits : operands_fit(n, sink, bits);
}

static bool is_wide_truncation(const Op *op, int bits) { return is_integer_cast(op) && op->results->type->bits > bits; }

// Whether nothing wider than `bits` would be left, but indices.
static bool body_fits(const Narrower *n, int bits) {
  WALK_OPS (op, n->map) {
    bool is_root = is_sink(op) && !is_wide_truncation(op, bits);
    for (int i = 0; i < op->operand_count; i++) {
      const Value *operand = op_operand(op, i);
      if (!type_is_scalar(operand->type)) continue;
      if (type_is_float(operand->type) && bits < MOST_BITS) return false;
      if (type_is_float(operand->type) || operand->type->bits <= bits) continue;
      bool is_data = operand->type->kind != TYPE_INDEX || (is_root && sink_can_take(n, op, MOST_BITS));
      if (is_data && (is_root ? !sink_can_take(n, op, bits) : !op_has(op, ELEMENTWISE))) return false;
    }
  }
  return true;
}

static Value *narrowed(Narrower *n, Builder *b, Value *value, bool is_signed) {
  Value *known = map_get(&n->narrow, value);
  return known ? known : build_resized(b, value, type_integer(n->context, n->bits), is_signed);
}

// Whether to use the unsigned form of an op. Those are the quicker, but a clamp with signs becomes a saturating pack.
static bool drops_sign(const Narrower *n, const Op *op) {
  Range range = operands_range(n, op);
  bool prefers_sign = op->kind == OP_MINSI || op->kind == OP_MAXSI || op->kind == OP_CMPI || op->kind == OP_SITOFP;
  return range_fits_unsigned(range, n->bits) && !(prefers_sign && range_fits_signed(range, n->bits));
}

static Value *build_narrow_op(Narrower *n, Builder *b, const Op *op) {
  if (is_integer_cast(op)) return narrowed(n, b, op_source(op), extends_with_sign(op));
  Value *operands[3] = {op->kind == OP_SELECT ? select_condition(op) : NULL};
  for (int i = op->kind == OP_SELECT; i < op->operand_count; i++) operands[i] = narrowed(n, b, op_operand(op, i), true);
  OpKind kind = unsigned_kind(op->kind) != OP_UNREGISTERED && drops_sign(n, op) ? unsigned_kind(op->kind) : op->kind;
  return build_elementwise(b, kind, operands, op->operand_count, type_integer(n->context, n->bits), NULL);
}

static Value *build_narrow_sink(Narrower *n, Builder *b, const Op *sink) {
  Value *first = narrowed(n, b, op_source(sink), true);
  if (is_integer_cast(sink)) return build_resized(b, first, sink->results->type, false);
  if (sink->kind != OP_CMPI)
    return build_cast(b, drops_sign(n, sink) ? OP_UITOFP : OP_SITOFP, first, sink->results->type);
  int predicate = compare_predicate(sink);
  if (predicate >= CMPI_SLT && predicate < CMPI_ULT && drops_sign(n, sink)) predicate += CMPI_ULT - CMPI_SLT;
  return build_compare(b, predicate, first, narrowed(n, b, op_rhs(sink), true));
}

// The wide ops stay for as long as anything uses them.
static void rebuild(Narrower *n, OpList ops) {
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    Builder b = builder_before(n->context, op);
    if (op->results->type->bits > n->bits && (map_get_int(&n->widths, op->results) & n->bits))
      map_put(&n->narrow, op->results, build_narrow_op(n, &b, op));
    else if (is_sink(op) && op_source(op)->type->bits > n->bits && sink_can_take(n, op, n->bits))
      op_replace(op, (Value *[]){build_narrow_sink(n, &b, op)});
  }
}

static void narrow_body(Narrower *n, Arena *arena) {
  OpList ops = {0};
  WALK_OPS (op, n->map) {
    if (!op_has(op, ELEMENTWISE) || !type_is_scalar(op->results->type)) continue;
    VEC_PUSH(arena, &ops, op);
    int widths = 0;
    for (int bits = 8; type_is_integer(op->results->type) && bits < op->results->type->bits && bits <= MOST_BITS;
         bits *= 2)
      if (op_can_be_computed(n, op, bits)) widths |= bits;
    map_put_int(&n->widths, op->results, widths);
  }
  for (n->bits = 8; n->bits < MOST_BITS && !body_fits(n, n->bits);) n->bits *= 2;
  rebuild(n, ops);
}

static bool extends_short_integers(const Op *module) {
  WALK_OPS (op, module)
    if (is_integer_cast(op) && op_source(op)->type->bits <= 16 && op_source(op)->type->bits > 1 &&
        op_enclosing(op, OP_PROGRAM))
      return true;
  return false;
}

void narrow_integers(Context *context, Op *module) {
  if (!extends_short_integers(module)) return;
  Arena *scratch = arena_child(context->arena);
  IntegerRanges found = integer_ranges_find(scratch, module);
  narrow_storage(context, module, &found);
  remove_dead_code(context, module);
  OpList programs = op_collect(scratch, module, OP_PROGRAM);
  VEC_EACH (program, programs) {
    if (program_has_decisions(*program)) continue;
    FOR_EACH_OP (op, op_body(*program))
      if (op->region_count && !op_holds(op, OP_PROGRAM))
        narrow_body(&(Narrower){context, &found, op, {.arena = scratch}, .narrow = {.arena = scratch}}, scratch);
  }
  arena_destroy(scratch);
  clean_up(context, module);
}
