// The structure of the IR: use lists, making and moving ops, walks and deep copies. Ops and blocks lie in doubly linked
// lists, so no edit moves an op in memory.
#include "sair/ir/op.h"

void use_set(Use *use, Value *value) {
  if (use->value) {
    *use->link = use->next;
    if (use->next) use->next->link = use->link;
  }
  use->value = value;
  if (!value) return;
  use->next = value->first_use;
  use->link = &value->first_use;
  if (use->next) use->next->link = &use->next;
  value->first_use = use;
}

void value_replace_uses(Value *value, Value *replacement) {
  if (value == replacement) return;
  while (value->first_use) use_set(value->first_use, replacement);
}

static void drop_operands(Op *op) {
  for (int i = 0; i < op->operand_count; i++) use_set(&op->operands[i], NULL);
}

void op_set_operands(Context *context, Op *op, Value *const *values, int count) {
  drop_operands(op);
  op->operands = ARENA_NEW(context->arena, Use, count);
  op->operand_count = count;
  for (int i = 0; i < count; i++) {
    op->operands[i].owner = op;
    if (values) use_set(&op->operands[i], values[i]);
  }
}

Value **op_operand_values(Arena *arena, const Op *op, int first) {
  Value **values = ARENA_NEW(arena, Value *, op->operand_count - first);
  for (int i = first; i < op->operand_count; i++) values[i - first] = op_operand(op, i);
  return values;
}

const Type **value_types(Arena *arena, Value *const *values, int count) {
  const Type **types = ARENA_NEW(arena, const Type *, count);
  for (int i = 0; i < count; i++) types[i] = values[i]->type;
  return types;
}

Value **op_result_values(Arena *arena, const Op *op) {
  Value **values = ARENA_NEW(arena, Value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) values[i] = op_result(op, i);
  return values;
}

Op *op_create(Context *context, const OpState *state) {
  Op *op = ARENA_NEW(context->arena, Op, 1);
  *op = (Op){
      .kind = state->kind,
      .name = op_infos[state->kind].name,
      .loc = state->loc,
      .result_count = state->result_count,
      .region_count = state->region_count,
      .successor_count = state->successor_count,
      .results = ARENA_NEW(context->arena, Value, state->result_count),
      .regions = ARENA_NEW(context->arena, Region, state->region_count),
      .successors = ARENA_COPY(context->arena, Block *, state->successors, state->successor_count),
      .attrs = state->attrs,
  };
  op_set_operands(context, op, state->operands, state->operand_count);
  for (int i = 0; i < op->result_count; i++)
    op->results[i] = (Value){.type = state->result_types[i], .op = op, .index = i, .loc = op->loc};
  for (int i = 0; i < op->region_count; i++) op->regions[i].op = op;
  return op;
}

void op_detach(Op *op) {
  if (!op->block) return;
  *(op->prev ? &op->prev->next : &op->block->first) = op->next;
  *(op->next ? &op->next->prev : &op->block->last) = op->prev;
  op->block = NULL;
  op->prev = op->next = NULL;
}

void op_move(Op *op, Block *block, Op *before) {
  if (op == before) return;
  op_detach(op);
  op->block = block;
  op->next = before;
  op->prev = before ? before->prev : block->last;
  *(op->prev ? &op->prev->next : &block->first) = op;
  *(op->next ? &op->next->prev : &block->last) = op;
}

void op_erase(Op *op) {
  WALK_OPS (inner, op) drop_operands(inner);
  drop_operands(op);
  op_detach(op);
}

void op_replace(Op *op, Value *const *values) {
  for (int i = 0; i < op->result_count; i++) value_replace_uses(op_result(op, i), values[i]);
  op_erase(op);
}

static void region_append(Region *region, Block *block) {
  block->region = region;
  block->prev = region->last;
  block->next = NULL;
  *(region->last ? &region->last->next : &region->first) = block;
  region->last = block;
}

Block *block_append(Context *context, Region *region) {
  Block *block = ARENA_NEW(context->arena, Block, 1);
  region_append(region, block);
  return block;
}

Value *block_add_argument(Context *context, Block *block, const Type *type) {
  Value *argument = ARENA_NEW(context->arena, Value, 1);
  *argument = (Value){.type = type, .block = block, .index = block->arguments.count};
  if (block_parent(block)) argument->loc = block_parent(block)->loc;
  VEC_PUSH(context->arena, &block->arguments, argument);
  return argument;
}

void block_erase_argument(Block *block, int index) {
  block->arguments.count--;
  for (int i = index; i < block->arguments.count; i++) {
    block->arguments.items[i] = block->arguments.items[i + 1];
    block->arguments.items[i]->index = i;
  }
}

void region_take(Region *to, Region *from) {
  for (Block *block = from->first, *next; block; block = next) {
    next = block->next;
    region_append(to, block);
  }
  from->first = from->last = NULL;
}

bool op_is_used(const Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (op->results[i].first_use) return true;
  return false;
}

bool op_contains(const Op *op, const Op *inner) {
  while (inner && inner != op) inner = op_parent(inner);
  return inner;
}

bool op_defines_inside(const Op *op, const Value *value) { return op_contains(op, block_parent(value_block(value))); }

Op *op_enclosing(const Op *op, OpKind kind) {
  Op *parent = op_parent(op);
  while (parent && parent->kind != kind) parent = op_parent(parent);
  return parent;
}

int64_t op_int_attr(const Op *op, const char *name, int64_t absent) {
  const Attr *attr = op_attr(op, name);
  return attr && attr->kind == ATTR_SCALAR ? attr->integer : absent;
}

void op_set_attr(Context *context, Op *op, const char *name, const Attr *value) {
  if (op_attr(op, name) == value) return;
  const Attr *attrs = dict_set(context, op->attrs, name, value);
  op->attrs = attrs->count ? attrs : NULL;
}

Segment op_segment(const Op *op, int segment) {
  const int64_t *sizes = op_attr(op, "operandSegmentSizes")->ints;
  int64_t first = 0;
  for (int i = 0; i < segment; i++) first += sizes[i];
  return (Segment){(int)first, (int)sizes[segment]};
}

void op_set_segments(Context *context, Op *op, const int64_t *sizes, int count) {
  op_set_attr(context, op, "operandSegmentSizes", attr_ints(context, type_integer(context, 32), sizes, count));
}

// Walks. They follow the IR's own links, so they need neither a stack nor a callback.

// The first op of `parent` in `block` or a later block, where `block` belongs to region number `region`.
static Op *first_op_from(const Op *parent, int region, const Block *block) {
  for (;;) {
    for (; block; block = block->next)
      if (block->first) return block->first;
    if (++region >= parent->region_count) return NULL;
    block = parent->regions[region].first;
  }
}

Op *walk_skip(const Op *root, const Op *op) {
  for (; op != root; op = op_parent(op)) {
    if (op->next) return op->next;
    const Op *parent = op_parent(op);
    Op *cousin = first_op_from(parent, (int)(op->block->region - parent->regions), op->block->next);
    if (cousin) return cousin;
  }
  return NULL;
}

Op *walk_next(const Op *root, const Op *op) {
  Op *child = op->region_count ? first_op_from(op, 0, op_body(op)) : NULL;
  return child ? child : walk_skip(root, op);
}

bool op_holds(const Op *root, OpKind kind) {
  WALK_OPS (op, root)
    if (op->kind == kind) return true;
  return false;
}

OpList op_collect(Arena *arena, const Op *root, OpKind kind) {
  OpList ops = {0};
  WALK_OPS (op, root)
    if (op->kind == kind) VEC_PUSH(arena, &ops, op);
  return ops;
}

static void number_op(Op *op, IdCounts *counts) {
  op->id = counts->ops++;
  for (int i = 0; i < op->result_count; i++) op->results[i].id = counts->values++;
  FOR_EACH_CHILD_BLOCK (block, op) {
    block->id = counts->blocks++;
    VEC_EACH (argument, block->arguments) (*argument)->id = counts->values++;
    FOR_EACH_OP (inner, block) number_op(inner, counts);
  }
}

IdCounts op_number(Op *root) {
  IdCounts counts = {0};
  number_op(root, &counts);
  return counts;
}

// Deep copies. An op may use a value that is defined after it, so the structure is copied first, and the operands are
// set once every copy exists. Nothing inside the original is written, so threads can share it.

Value *value_copy(const Map *copies, Value *value) {
  Value *copy = map_get(copies, value);
  return copy ? copy : value;
}

static void record_copy(Map *copies, const Value *value, Value *copy) {
  copy->name = value->name;
  copy->loc = value->loc;
  map_put(copies, value, copy);
}

static void copy_blocks(Context *context, Region *to, const Region *from, Map *copies);

static Op *copy_structure(Context *context, const Op *op, Map *copies) {
  const Type **types = ARENA_NEW(context->arena, const Type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i].type;
  Op *copy = op_create(context, &(OpState){.kind = op->kind,
                                           .loc = op->loc,
                                           .result_types = types,
                                           .successors = op->successors,
                                           .operand_count = op->operand_count,
                                           .result_count = op->result_count,
                                           .region_count = op->region_count,
                                           .successor_count = op->successor_count,
                                           .attrs = op->attrs});
  copy->name = op->name;
  copy->is_in_bounds = op->is_in_bounds;
  for (int i = 0; i < op->result_count; i++) record_copy(copies, op_result(op, i), op_result(copy, i));
  for (int i = 0; i < op->region_count; i++) copy_blocks(context, &copy->regions[i], &op->regions[i], copies);
  return copy;
}

static void copy_blocks(Context *context, Region *to, const Region *from, Map *copies) {
  FOR_EACH_BLOCK (block, from) {
    Block *copy = block_append(context, to);
    map_put(copies, block, copy);
    VEC_EACH (argument, block->arguments)
      record_copy(copies, *argument, block_add_argument(context, copy, (*argument)->type));
    FOR_EACH_OP (op, block) op_move(copy_structure(context, op, copies), copy, NULL);
  }
}

static void connect(Op *root, const Op *original, const Map *copies) {
  const Op *old = original;
  for (Op *op = root; op; op = walk_next(root, op), old = walk_next(original, old)) {
    for (int i = 0; i < op->operand_count; i++) use_set(&op->operands[i], value_copy(copies, op_operand(old, i)));
    for (int i = 0; i < op->successor_count; i++) {
      Block *copy = map_get(copies, op->successors[i]);
      if (copy) op->successors[i] = copy;
    }
  }
}

Op *op_clone(Context *context, const Op *op, Map *copies) {
  Op *copy = copy_structure(context, op, copies);
  connect(copy, op, copies);
  return copy;
}
