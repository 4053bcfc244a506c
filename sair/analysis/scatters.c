#include "sair/analysis/scatters.h"

#include "sair/analysis/indices.h"
#include "sair/analysis/totals.h"
#include "sair/dialects/dialects.h"

static bool is_computed(const Op *map, const Value *term) {
  if (term->block != op_body(map)) return !loop_of_index(term);
  return term->index >= domain_rank(map) && op_input(map, term->index - domain_rank(map)).mapping->count;
}

bool op_is_scatter(const Op *map, const Op *op) {
  for (int dim = 0; op->kind == OP_STORE && dim < access_memref(op)->type->rank; dim++) {
    Linear subscript = linear_of(access_index(op, dim));
    FOR_EACH_TERM (term, &subscript)
      if (is_computed(map, term->value)) return true;
  }
  return false;
}

Update update_of(Arena *arena, const Op *store) {
  Op *load = store->kind == OP_STORE && type_is_scalar(op_operand(store, 0)->type) ? load_before_store(store) : NULL;
  if (!load) return (Update){0};
  Reduction reduction = reduction_between(arena, load->results, store->operands);
  return (Update){reduction.kind == REDUCTION_PLAIN ? load : NULL, reduction};
}
