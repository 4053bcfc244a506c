// The table of syntax: each dialect's rows, and a row for every op whose form is regular.
#include "frontend/mlir/syntax/dialects.h"

static const Syntax *const dialects[] = {affine_syntax, arith_syntax,  bufferization_syntax, func_syntax,
                                         gml_st_syntax, linalg_syntax, memref_syntax,        dialect_syntax,
                                         scf_syntax,    tensor_syntax, vector_syntax};

static Syntax regular_syntax(OpKind kind) {
  if (op_infos[kind].syntax == SYNTAX_YIELD) return (Syntax){kind, parse_yield, print_yield, .properties = NULL};
  return (Syntax){kind, parse_arithmetic, print_arithmetic,
                  .properties = "fastmath overflowFlags predicate roundingmode", .finish = finish_flags};
}

Map syntax_table(Context *context, Arena *arena) {
  Map table = {.arena = arena};
  Syntax *regular = ARENA_NEW(arena, Syntax, OP_KIND_COUNT);
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    if (op_infos[kind].syntax == SYNTAX_CUSTOM) continue;
    regular[kind] = regular_syntax(kind);
    map_put(&table, syntax_name(context, &regular[kind]), &regular[kind]);
  }
  for (int i = 0; i < COUNT_OF(dialects); i++)
    for (const Syntax *row = dialects[i]; row->parse; row++) map_put(&table, syntax_name(context, row), row);
  return table;
}
