// Keeps an element of memory in a register: each load becomes the value last stored, and loops and branches hand it on.
//   for k { store (load S) + x, S }      →      for k iter_args(%s) { yield %s + x }
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SCALARS = 256 }; // Of one function. Each takes a walk of its block.

typedef struct {
  Rewriter *r;
  Map effects; // READS and WRITES, of the accesses and of the ops around them.
} Element;

static Value *pass_through(Element *e, Op *first, const Op *end, Value *current);

static ValueList operands_and(Arena *arena, const Op *op, Value *last) {
  ValueList operands = {0};
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(arena, &operands, op_operand(op, i));
  if (last) VEC_PUSH(arena, &operands, last);
  return operands;
}

static void also_yield(Element *e, Block *block, Value *value) {
  ValueList yielded = operands_and(e->r->arena, block->last, value);
  op_set_operands(e->r->context, block->last, yielded.items, yielded.count);
}

// `init` is for a loop.
static Value *add_result(Element *e, Op *op, Value *init, const Type *type) {
  const Type **types = ARENA_NEW(e->r->arena, const Type *, op->result_count + 1);
  for (int i = 0; i <= op->result_count; i++) types[i] = i < op->result_count ? op_result(op, i)->type : type;
  Op *rebuilt = op_rebuild(e->r->context, op, operands_and(e->r->arena, op, init), types, op->result_count + 1);
  op_replace(op, op_result_values(e->r->arena, rebuilt));
  return op_result(rebuilt, rebuilt->result_count - 1);
}

static Value *pass_through_loop(Element *e, Op *loop, Value *current) {
  Block *body = op_body(loop);
  also_yield(e, body, pass_through(e, body->first, NULL, block_add_argument(e->r->context, body, current->type)));
  return add_result(e, loop, current, current->type);
}

// `if (x > top) top = x` becomes a select, which is how a maximum is recognised.
static Value *pass_through_branch(Element *e, Op *branch, Value *current) {
  Context *context = e->r->context;
  if (!if_else(branch)) {
    Builder b = builder_at_end(context, block_append(context, &branch->regions[1]), branch->loc);
    build_simple(&b, OP_YIELD, NULL, 0, NULL);
  }
  Value *if_true = pass_through(e, if_then(branch)->first, NULL, current);
  Value *if_false = pass_through(e, if_else(branch)->first, NULL, current);
  if (!op_defines_inside(branch, if_true) && !op_defines_inside(branch, if_false)) {
    Builder b = builder_before(context, branch);
    return build_select(&b, op_operand(branch, 0), if_true, if_false);
  }
  also_yield(e, if_then(branch), if_true);
  also_yield(e, if_else(branch), if_false);
  return add_result(e, branch, NULL, current->type);
}

static Value *pass_through(Element *e, Op *first, const Op *end, Value *current) {
  for (Op *op = first, *next; op != end; op = next) {
    next = op->next;
    int64_t effects = map_get_int(&e->effects, op);
    if (!effects) continue;
    if (op->kind == OP_LOAD) {
      op_replace(op, &current);
    } else if (op->kind == OP_STORE) {
      current = op_operand(op, 0);
      op_erase(op);
    } else if (effects & WRITES) {
      current = (op->kind == OP_FOR ? pass_through_loop : pass_through_branch)(e, op, current);
    } else {
      FOR_EACH_CHILD_BLOCK (block, op) pass_through(e, block->first, NULL, current);
    }
  }
  return current;
}

Value *keep_in_register(Rewriter *r, OpList accesses, Op *first, const Op *end, Value *initial) {
  Element e = {r, {.arena = r->arena}};
  VEC_EACH (access, accesses)
    for (const Op *op = *access; op != op_parent(first); op = op_parent(op))
      map_put_int(&e.effects, op, map_get_int(&e.effects, op) | ((*access)->kind == OP_STORE ? WRITES : READS));
  return pass_through(&e, first, end, initial);
}

// Empty unless all are loads and stores that `keep_in_register` can follow, and one of them is in a loop.
static OpList scalar_accesses(Arena *arena, const Op *alloc) {
  OpList accesses = {0}, none = {0};
  bool is_in_loop = false;
  FOR_EACH_USE (use, op_result(alloc, 0)) {
    Op *access = use->owner;
    if (access->kind == OP_DEALLOC && access->block == alloc->block) continue;
    if ((access->kind != OP_LOAD && access->kind != OP_STORE) || !keeps_no_reference(use)) return none;
    for (int dim = 0; dim < op_result(alloc, 0)->type->rank; dim++)
      if (!value_equals(access_index(access, dim), 0)) return none;
    for (const Op *op = access; op->block != alloc->block; op = op_parent(op)) {
      const Op *around = op_parent(op);
      if ((around->kind != OP_FOR && around->kind != OP_IF) || !op_is_open(around)) return none;
      is_in_loop |= around->kind == OP_FOR;
    }
    VEC_PUSH(arena, &accesses, access);
  }
  return is_in_loop ? accesses : none;
}

static bool allocates_scalar(const Op *op) {
  const Type *type = op->kind == OP_ALLOC || op->kind == OP_ALLOCA ? op_result(op, 0)->type : NULL;
  return type && type_is_scalar(type->element) && type_element_count(type) == 1;
}

// The op that frees `alloc` in its block, or null.
static const Op *find_dealloc(const Op *alloc) {
  const Op *op = alloc;
  while (op && (op->kind != OP_DEALLOC || op_operand(op, 0)->op != alloc)) op = op->next;
  return op;
}

// An access after the free stays, and so does its fault.
void keep_scalars_in_registers(Rewriter *r, Op *function) {
  OpList allocs = ops_where(r->arena, function, allocates_scalar);
  for (int i = 0; i < allocs.count && i < MAX_SCALARS; i++) {
    Op *alloc = allocs.items[i];
    OpList accesses = scalar_accesses(r->arena, alloc);
    if (!accesses.count) continue;
    Builder b = builder_before(r->context, alloc);
    keep_in_register(r, accesses, alloc, find_dealloc(alloc), build_constant(&b, alloc->results->type->element, 0));
  }
}
