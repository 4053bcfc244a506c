#include "lowering/prepare/narrow_storage.h"

#include "sair/dialects/dialects.h"

// Values that must keep one element type: a temporary under all its names, what is read from it or written to it,
// copies, and a reduction and its init.
typedef struct {
  Context *context;
  Arena *arena;
  IntegerRanges *found;
  Map *firsts; // For each value that some class holds, its first member.
  ValueList members;
  VEC(Use *) scalars; // Where an init or a copy takes a `from_scalar`, which others may share.
  bool is_pinned;
  const Type *wide, *narrow;
  bool is_signed;
} Class;

Value *build_resized(Builder *b, Value *value, const Type *type, bool is_signed) {
  if (value->type->kind == TYPE_INDEX || type->kind == TYPE_INDEX)
    return build_cast(b, is_signed || type->kind != TYPE_INDEX ? OP_INDEX_CAST : OP_INDEX_CASTUI, value, type);
  return build_cast(b, type->bits < value->type->bits ? OP_TRUNCI : is_signed ? OP_EXTSI : OP_EXTUI, value, type);
}

static void add(Class *c, Value *value) {
  const Value *first = map_get(c->firsts, value);
  c->is_pinned |= first && first != c->members.items[0]; // Only a pinned class leaves out any of its kin.
  if (first) return;
  VEC_PUSH(c->arena, &c->members, value);
  map_put(c->firsts, value, c->members.items[0]);
}

static void add_source(Class *c, Op *user, int input) {
  Use *use = &user->operands[domain_rank(user) + input];
  if (value_is(use->value, OP_FROM_SCALAR) && type_is_integer(use->value->type->element))
    VEC_PUSH(c->arena, &c->scalars, use);
  else
    add(c, use->value);
}

static void add_from_definition(Class *c, Value *value) {
  Op *op = value->op;
  ValueList names = {0};
  if (!op) {
    const Op *owner = block_parent(value->block);
    c->is_pinned |= owner->kind != OP_MAP && owner->kind != OP_MAP_REDUCE;
    if (!c->is_pinned) add(c, op_operand(owner, value->index));
    return;
  }
  c->is_pinned |= op_has(op, IN_PROGRAM) && program_has_decisions(op_parent(op));
  switch (op->kind) {
  case OP_MAP: c->is_pinned |= !type_is_integer(value->type->element); break;
  case OP_MAP_REDUCE: add_source(c, op, value->index); break;
  case OP_COPY: add_source(c, op, 0); break;
  case OP_FROM_MEMREF: add(c, op_input(op, 0).value); break;
  case OP_FROM_SCALAR: add(c, op_operand(op, 0)); break;
  case OP_ALLOC:
  case OP_ALLOCA:
    c->is_pinned |= !temporary_find_names(c->arena, value, &names);
    VEC_EACH (name, names) add(c, *name);
    break;
  default: c->is_pinned = true;
  }
}

static void add_from_use(Class *c, const Use *use) {
  Op *user = use->owner;
  if (!op_has(user, IN_PROGRAM) || user->kind == OP_FROM_SCALAR || user->kind == OP_MAP) return;
  if (user->kind == OP_COPY || user->kind == OP_FROM_MEMREF) {
    add(c, user->results);
  } else if (user->kind == OP_TO_MEMREF) {
    add(c, op_input(user, 0).value);
    if (use_input_index(use) == 0) add_source(c, user, 1);
  } else if (user->kind == OP_MAP_REDUCE) {
    if (use_input_index(use) < user->result_count) add(c, op_result(user, use_input_index(use)));
  } else {
    c->is_pinned = true;
  }
}

static Range find_members(Class *c, Value *first) {
  Range range = integer_range(c->found, first);
  add(c, first);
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

static const Type *with_narrow_element(const Class *c, const Type *type) {
  if (type->kind != TYPE_VALUE) return type_with_element(c->context, type, c->narrow);
  return type_value(c->context, type->shape, with_narrow_element(c, type->element));
}

// A scalar that now comes narrow is extended for its users.
static void retype_scalar(Class *c, Builder b, Value *scalar) {
  Range range = integer_range(c->found, scalar);
  Op *stand_in = build_simple(&b, OP_CONSTANT, NULL, 0, c->wide);
  value_replace_uses(scalar, stand_in->results);
  scalar->type = c->narrow;
  map_put(&c->found->ranges, scalar, NULL);
  Value *extended = build_resized(&b, scalar, c->wide, c->is_signed);
  integer_range_set(c->found, extended, range);
  op_replace(stand_in, &extended);
}

static void truncate_operand(Class *c, Use *use) {
  Builder b = builder_before(c->context, use->owner);
  use_set(use, build_resized(&b, use->value, c->narrow, false));
}

static void retype(Class *c, Value *member) {
  member->type = with_narrow_element(c, member->type);
  if (value_is(member, OP_MAP)) truncate_operand(c, &op_body(member->op)->last->operands[member->index]);
  FOR_EACH_USE (use, member) {
    Op *user = use->owner;
    if (user->kind == OP_STORE) truncate_operand(c, user->operands);
    if (user->kind == OP_LOAD) retype_scalar(c, builder_after(c->context, user), user->results);
    if (user->region_count && type_is_integer(member->type->element))
      retype_scalar(c, builder_at_start(c->context, op_body(user), user->loc),
                    block_argument(op_body(user), use_index(use)));
  }
}

// Only a plain fold has a range, and it must stay one:  trunci(ext %held + %x)   →   %held + trunci %x
static void narrow_fold(Class *c, Op *reduction, int index) {
  Value *held = body_input(reduction, index);
  const Use *link = value_only_use(held->first_use->owner->results);
  OpKind kind = link->owner->kind;
  if (!c->is_signed && kind != OP_ADDI) kind = kind == OP_MINSI ? OP_MINUI : OP_MAXUI;
  Builder b = builder_before(c->context, link->owner);
  Value *term = build_resized(&b, op_operand(link->owner, !use_index(link)), c->narrow, false);
  use_set(&op_body(reduction)->last->operands[index], build_binary(&b, kind, held, term));
}

static void narrow_class(Class *c, Value *first) {
  Range range = find_members(c, first);
  int bits = 8;
  while (bits < c->wide->bits && !range_fits_unsigned(range, bits) && !range_fits_signed(range, bits)) bits *= 2;
  if (c->is_pinned || bits >= c->wide->bits) return;
  c->narrow = type_integer(c->context, bits);
  c->is_signed = !range_fits_unsigned(range, bits);
  VEC_EACH (use, c->scalars) {
    Op *scalar = (*use)->value->op;
    Builder outside = builder_before(c->context, op_parent(scalar)), inside = builder_before(c->context, scalar);
    use_set(*use, build_from_scalar(&inside, build_resized(&outside, op_operand(scalar, 0), c->narrow, false)));
    if (!op_is_used(scalar)) op_erase(scalar);
  }
  VEC_EACH (member, c->members) retype(c, *member);
  VEC_EACH (member, c->members)
    if (value_is(*member, OP_MAP_REDUCE)) narrow_fold(c, (*member)->op, (*member)->index);
}

void narrow_storage(Context *context, Op *module, IntegerRanges *found) {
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
      narrow_class(&(Class){context, arena, found, &classes, .wide = (*first)->type->element}, *first);
}
