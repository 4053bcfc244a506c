#include "sair/dialects/symbols.h"

#include "sair/dialects/calling.h"
#include "sair/dialects/standard.h"

Op *referenced_by(const Map *symbols, const Op *op) {
  for (int i = 0; op->attrs && i < op->attrs->count; i++)
    if (op->attrs->entries[i].value->kind == ATTR_SYMBOL) return map_get(symbols, op->attrs->entries[i].value->string);
  return NULL;
}

Op *module_around(Context *context, const Map *symbols, const Op *func) {
  Arena *scratch = arena_child(context->arena);
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = func->loc, .region_count = 1});
  Block *body = block_append(context, module->regions);
  Map copies = {.arena = scratch};
  op_move(op_clone(context, func, &copies), body, NULL);
  map_put(&copies, func, body->last);
  WALK_OPS (op, module) { // It goes on into what is added.
    const Op *symbol = referenced_by(symbols, op);
    if (!symbol || map_get(&copies, symbol)) continue;
    op_move(op_clone(context, symbol, &copies), body, NULL);
    map_put(&copies, symbol, body->last);
  }
  arena_destroy(scratch);
  return module;
}

void drop_unreached_functions(Context *context, Op *module, const Op *func) {
  Arena *scratch = arena_child(context->arena);
  Map symbols = module_symbols(scratch, module), is_reached = {.arena = scratch};
  VEC(const Op *) pending = {0};
  VEC_PUSH(scratch, &pending, func);
  while (pending.count) {
    const Op *symbol = VEC_POP(&pending);
    if (map_get(&is_reached, symbol)) continue;
    map_put(&is_reached, symbol, symbol);
    WALK_OPS (op, symbol)
      if (referenced_by(&symbols, op)) VEC_PUSH(scratch, &pending, referenced_by(&symbols, op));
  }
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_FUNC && !map_get(&is_reached, op)) op_erase(op);
  arena_destroy(scratch);
}

bool module_has_groups(const Op *module) {
  FOR_EACH_OP (op, op_body(module))
    if (op_attr(op, MARK_GROUP)) return true;
  return false;
}

Blob *global_weights(const Op *op) {
  const Attr *initial = op->kind == OP_GLOBAL && op_attr(op, "constant") ? op_attr(op, "initial_value") : NULL;
  bool is_aligned = op_int_attr(op, "alignment", 1) <= BLOB_ALIGNMENT;
  return initial && initial->kind == ATTR_DENSE && is_aligned ? initial->blob : NULL;
}
