
// On a view of constants that are too many to stay in the caches from one call to the next.
#define MARK_COLD "sair.cold"

static inline bool memref_is_cold(const Value *memref) {
  for (; memref && memref->op && op_has(memref->op, VIEW); memref = op_operand(memref->op, 0))
    if (op_attr(memref->op, MARK_COLD)) return true;
  return false;
}
