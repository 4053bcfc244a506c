// Recognises the loops that can be raised, and compares the elements that two perfect nests go over.
#include "lowering/raise/nests.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// A Sair range may be at most 2^63 long. With a step up to this limit, a loop over a longer range would never finish.
enum { MAX_RANGE_STEP = 1 << 19 };
enum { MAX_SHORT_TRIPS = 16 };

static bool is_aggregate(const Type *type) { return !type_is_scalar(type); }

static bool op_is_plain(const Op *op) {
  switch (op->kind) {
  case OP_LOAD:
  case OP_STORE: return type_is_scalar(access_memref(op)->type->element);
  case OP_ALLOC:
  case OP_ALLOCA:
  case OP_DIM:
  case OP_GET_GLOBAL:
  case OP_ASSERT: return true;
  case OP_DEALLOC: return value_is(dealloc_memref(op), OP_ALLOC) && dealloc_memref(op)->op->block == op->block;
  case OP_FOR: return !(op->attrs && op->attrs->count) && !op_mentions(op, is_aggregate);
  case OP_IF:
  case OP_WHILE:
  case OP_YIELD:
  case OP_CONDITION:
  case OP_CONSTANT: return !op_mentions(op, is_aggregate);
  default: return op_has(op, ELEMENTWISE) && !op_mentions(op, is_aggregate);
  }
}

bool nest_is_plain(const Op *op) {
  if (!op_is_plain(op)) return false;
  WALK_OPS (inner, op)
    if (!op_is_plain(inner)) return false;
  return true;
}

bool loop_is_range(const Op *op) {
  Scalar step;
  return op_is_indexed_loop(op) && value_constant(for_step(op), &step) && step > 0 && step <= MAX_RANGE_STEP;
}

bool loop_is_short(const Op *loop) {
  Linear extent = for_extent(loop);
  return range_is_at_most(&value_space, &extent, MAX_SHORT_TRIPS);
}

bool loop_surely_runs(const Op *loop) {
  Linear extent = for_extent(loop);
  return range_is_at_least(&value_space, &extent, 1);
}

bool op_allows_raising(const Op *op) {
  if (op->kind == OP_FOR)
    return !op_attr(op, MARK_VECTORIZE) && !op_attr(op, MARK_UNROLL) && !op_attr(op, MARK_PIPELINE);
  return op->kind == OP_FUNC || op->kind == OP_WHILE || op->kind == OP_PARALLEL ||
         (op->kind == OP_IF && (!op_attr(op, MARK_RARE) || op_writes(op)));
}

OpList plain_nests(Arena *arena, const Op *root) {
  OpList nests = {0};
  for (Op *op = walk_next(root, root); op;) {
    bool is_plain = loop_is_plain(op);
    if (is_plain) VEC_PUSH(arena, &nests, op);
    op = !is_plain && op_allows_raising(op) ? walk_next(root, op) : walk_skip(root, op);
  }
  return nests;
}

// Chains

Op *next_in_chain(const Op *loop) {
  Op *next = NULL;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op_effects(op) & (WRITES | ALLOCATES)) {
      if (next) return NULL;
      next = op;
    } else if (op_only_checks(op) && (next || !op_attr(op, MARK_BOUNDS))) {
      return NULL;
    }
  }
  return next;
}

LoopChain chain_of(Op *loop) {
  LoopChain chain = {0};
  for (; loop && chain.count < MAX_RANK && loop_is_range(loop) && !loop->result_count; loop = next_in_chain(loop))
    chain.loops[chain.count++] = loop;
  return chain;
}

int chain_find(const LoopChain *chain, const Value *index) {
  int level = chain->count - 1;
  while (level >= 0 && for_index(chain->loops[level]) != index) level--;
  return level;
}

// Whether `value` equals `image` when each index of the chain is replaced by the index of its image.
static bool equals_image(const LoopChain *chain, Op *const *images, Value *value, Value *image) {
  Linear sum = linear_of(value), renamed = linear_constant(sum.constant), other = linear_of(image);
  FOR_EACH_TERM (term, &sum) {
    int level = chain_find(chain, term->value);
    if (level < 0 && op_defines_inside(chain->loops[0], term->value)) return false;
    if (!linear_add_term(&renamed, level < 0 ? term->value : for_index(images[level]), term->coefficient)) return false;
  }
  return linear_equals(&renamed, &other);
}

// The one loop in the nest `root` whose index is a term of `subscript`, or null.
static Op *only_loop_of(const Op *root, Value *subscript) {
  Linear sum = linear_of(subscript);
  Op *found = NULL;
  FOR_EACH_TERM (term, &sum) {
    if (!op_defines_inside(root, term->value)) continue;
    if (found || !loop_of_index(term->value)) return NULL;
    found = loop_of_index(term->value);
  }
  return found;
}

bool chain_covers(const LoopChain *chain, const Op *store, const Op *root, const Op *access, Op **images) {
  int rank = (int)access_memref(store)->type->rank;
  if (access_memref(store) != access_memref(access) || !memref_is_one_to_one(access_memref(store))) return false;
  for (int level = 0; level < chain->count; level++) {
    const Op *loop = chain->loops[level];
    int dim = 0;
    while (dim < rank && only_loop_of(chain->loops[0], access_index(store, dim)) != loop) dim++;
    images[level] = dim < rank ? only_loop_of(root, access_index(access, dim)) : NULL;
    if (!images[level]) return false;
    for (int outer = 0; outer < level; outer++)
      if (images[outer] == images[level]) return false;
    if (!equals_image(chain, images, for_lower(loop), for_lower(images[level])) ||
        !equals_image(chain, images, for_upper(loop), for_upper(images[level])) ||
        !equals_image(chain, images, for_step(loop), for_step(images[level])))
      return false;
  }
  for (int dim = 0; dim < rank; dim++)
    if (!equals_image(chain, images, access_index(store, dim), access_index(access, dim))) return false;
  return true;
}
