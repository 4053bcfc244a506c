// Gathers the dialects' rows, and makes one for each op that has a regular form.
#include "frontend/mlir/syntax/syntax.h"

// clang-format off
static const Syntax *const dialects[] = {
    func_syntax, scf_syntax, cf_syntax, arith_syntax, memref_syntax, vector_syntax, program_syntax, std_syntax,
    linalg_syntax, tensor_syntax, gml_st_syntax, affine_syntax, borrowed_syntax, forall_syntax, bufferization_syntax,
    // frontend/mlir/expansions
    atomic_syntax, cast_syntax, contraction_syntax, lane_syntax, mask_syntax, memref_expansions, region_syntax,
    scalar_expansions, subscript_syntax, switch_syntax, tensor_expansions, tm_tensor_syntax,
};
// clang-format on

bool parse_yield(Parser *p, Draft *op) { return parse(p, "%D", op) && parse_typed_operands(p, op); }

static void print_yield(Printer *p, const Op *op) {
  print(p, "%D", op, "");
  print_typed_operands(p, operands_from(op, 0));
}

static Syntax regular_syntax(OpKind kind) {
  if (op_infos[kind].syntax == SYNTAX_YIELD) return (Syntax){kind, parse_yield, print_yield, .properties = NULL};
  return (Syntax){kind, parse_arithmetic, print_arithmetic,
                  .properties = "fastmath overflowFlags predicate roundingmode", .finish = finish_flags};
}

Map syntax_index(Context *context, Arena *arena) {
  Map index = {.arena = arena};
  Syntax *regular = ARENA_NEW(arena, Syntax, OP_KIND_COUNT);
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    if (op_infos[kind].syntax == SYNTAX_CUSTOM) continue;
    regular[kind] = regular_syntax(kind);
    map_put(&index, intern_string(context, op_infos[kind].name), &regular[kind]);
  }
  for (int i = 0; i < COUNT_OF(dialects); i++)
    for (const Syntax *row = dialects[i]; row->parse; row++)
      map_put(&index, intern_string(context, row->other_name ? row->other_name : op_infos[row->kind].name), row);
  return index;
}
