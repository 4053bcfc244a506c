// Operations, values, blocks and regions. An op is stored as MLIR's generic form shows it: the same operands in the
// same order, and its properties as attributes under the same names.
#pragma once

#include "sair/ir/attr.h"
#include "sair/ops/ops.h"

typedef struct Op Op;
typedef struct Block Block;
typedef struct Use Use;

typedef struct {
  const Type *type;
  Op *op;       // The op whose result this is, or null for a block argument.
  Block *block; // The block whose argument this is, or null for a result.
  int index;    // Among those results or arguments.
  int id;       // See `op_number`.
  Use *first_use;
  const char *name; // As the user wrote it, without the `%`, or null. It need not be unique.
  Location loc;
} Value;

// An operand: a node in its value's use list. Only `use_set` changes it.
struct Use {
  Value *value;
  Op *owner;
  Use *next, **link;
};

typedef struct {
  Op *op;
  Block *first, *last;
} Region;

struct Block {
  Region *region;
  Block *prev, *next;
  Op *first, *last;
  struct {
    Value **items;
    int count, capacity;
  } arguments;
  int id;
};

struct Op {
  OpKind kind;
  int id;           // See `op_number`.
  const char *name; // Differs from its kind's only if it is unregistered.
  Location loc;
  Block *block;
  Op *prev, *next;
  int operand_count, result_count, region_count, successor_count;
  Use *operands;
  Value *results;
  Region *regions;
  Block **successors;
  const Attr *attrs; // A dictionary, or null.
  // Set on an access or a view whose maker has checked its bounds. This is never printed, so text that is read back is
  // checked anew.
  bool is_in_bounds;
};

typedef VEC(Op *) OpList;
typedef VEC(Value *) ValueList;

// Everything needed to make an op. An operand may be null until `use_set` fills it in. Regions start without blocks.
typedef struct {
  OpKind kind;
  Location loc;
  Value *const *operands;
  const Type *const *result_types;
  Block *const *successors;
  int operand_count, result_count, region_count, successor_count;
  const Attr *attrs;
} OpState;

// The new op is in no block.
Op *op_create(Context *context, const OpState *state);
// Moves `op`, which may be in no block, to just before `before` in `block`; to the end if `before` is null.
void op_move(Op *op, Block *block, Op *before);
void op_detach(Op *op);
// Detaches `op`, and drops the uses of it and of all ops inside it. Its results must be unused, or about to be.
void op_erase(Op *op);
// Redirects each result's uses to the matching one of `values`, and erases `op`.
void op_replace(Op *op, Value *const *values);
void op_set_operands(Context *context, Op *op, Value *const *values, int count);
// The operands' values, from `first` on, as an array.
Value **op_operand_values(Arena *arena, const Op *op, int first);
Value **op_result_values(Arena *arena, const Op *op);
const Type **value_types(Arena *arena, Value *const *values, int count);

void use_set(Use *use, Value *value);
void value_replace_uses(Value *value, Value *replacement);

Block *block_append(Context *context, Region *region);
Value *block_add_argument(Context *context, Block *block, const Type *type);
// The argument must be unused.
void block_erase_argument(Block *block, int index);
// Moves all blocks of `from` to the end of `to`.
void region_take(Region *to, Region *from);

static inline bool op_has(const Op *op, OpTrait traits) { return op_infos[op->kind].traits & traits; }
static inline Value *op_operand(const Op *op, int index) { return op->operands[index].value; }
static inline Value *op_result(const Op *op, int index) { return &op->results[index]; }
static inline Block *op_body(const Op *op) { return op->regions[0].first; }
static inline Op *block_parent(const Block *block) { return block && block->region ? block->region->op : NULL; }
static inline Op *op_parent(const Op *op) { return block_parent(op->block); }
static inline Value *block_argument(const Block *block, int index) { return block->arguments.items[index]; }
static inline Block *value_block(const Value *value) { return value->op ? value->op->block : value->block; }
static inline bool value_is(const Value *value, OpKind kind) { return value->op && value->op->kind == kind; }
static inline int use_index(const Use *use) { return (int)(use - use->owner->operands); }

// Null unless the value has exactly one use.
static inline Use *value_only_use(const Value *value) {
  return value->first_use && !value->first_use->next ? value->first_use : NULL;
}
static inline Op *value_only_user(const Value *value) { return value_only_use(value) ? value->first_use->owner : NULL; }

bool op_is_used(const Op *op);
// Whether `inner` is `op`, or lies somewhere inside it.
bool op_contains(const Op *op, const Op *inner);
// Whether `value` is defined somewhere inside the regions of `op`.
bool op_defines_inside(const Op *op, const Value *value);
// The nearest op of this kind around `op`, or null.
Op *op_enclosing(const Op *op, OpKind kind);

static inline const Attr *op_attr(const Op *op, const char *name) { return dict_get(op->attrs, name); }
int64_t op_int_attr(const Op *op, const char *name, int64_t absent);
// A null `value` removes the attribute.
void op_set_attr(Context *context, Op *op, const char *name, const Attr *value);

// The operands of one group, by `operandSegmentSizes`.
typedef struct {
  int first, count;
} Segment;
Segment op_segment(const Op *op, int segment);
void op_set_segments(Context *context, Op *op, const int64_t *sizes, int count);

// Gives `root` and the ops, blocks and values inside it dense ids in text order, to index side tables by.
// Ids hold until the IR changes, or a part of it is numbered again. Where that is awkward, use a Map.
typedef struct {
  int ops, blocks, values;
} IdCounts;
IdCounts op_number(Op *root);

// Copies `op` and its regions; the copy is in no block. `copies` maps old values and blocks to new ones: operands are
// looked up in it, and stay as they are if absent; whatever is cloned is added.
Op *op_clone(Context *context, const Op *op, Map *copies);
// The entry of `value` in `copies`, or else `value`.
Value *value_copy(const Map *copies, Value *value);

// The op after `op` in a pre-order walk of the inside of `root`, or null. `walk_skip` steps over the regions of `op`.
Op *walk_next(const Op *root, const Op *op);
Op *walk_skip(const Op *root, const Op *op);
// Whether some op inside `root` is of this kind.
bool op_holds(const Op *root, OpKind kind);
// The ops of this kind inside `root`, in pre-order. Rewrites loop over this list, since a walk cannot survive them.
OpList op_collect(Arena *arena, const Op *root, OpKind kind);

// The body of these three may erase or move the current item.
#define FOR_EACH_USE(use, value) \
  for (Use *use = (value)->first_use, *use##_next; use && (use##_next = use->next, true); use = use##_next)
#define FOR_EACH_OP(op, block) \
  for (Op *op = (block)->first, *op##_next; op && (op##_next = op->next, true); op = op##_next)
#define FOR_EACH_OP_REVERSED(op, block) \
  for (Op *op = (block)->last, *op##_prev; op && (op##_prev = op->prev, true); op = op##_prev)

#define FOR_EACH_BLOCK(block, region) for (Block *block = (region)->first; block; block = block->next)
// The blocks of all regions of `op`. This is two loops, so `break` leaves only one region.
#define FOR_EACH_CHILD_BLOCK(block, op)                                               \
  for (int block##_region = 0; block##_region < (op)->region_count; block##_region++) \
    FOR_EACH_BLOCK (block, &(op)->regions[block##_region])
// Every op inside `root`, in pre-order. The body must leave the current op in place.
#define WALK_OPS(op, root) for (Op *op = walk_next(root, root); op; op = walk_next(root, op))
