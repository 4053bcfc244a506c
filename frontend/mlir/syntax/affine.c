// The custom forms of `affine`. The subscripts of a load or a store become a map, with an operand for each mention:
//   affine.load %A[%i + 1, symbol(%n)]      has the map (d0)[s0] -> (d0 + 1, s0), and the operands %A, %i and %n
#include "frontend/mlir/syntax/dialects.h"

// `(%d0, …)[%s0, …]`; the symbols may be absent.
static bool parse_map_operands(Parser *p, OpDraft *op, const AffineMap *map) {
  Location loc = here(p);
  RefList dims = {0}, symbols = {0};
  if (!parse(p, "( %V )", &dims) || (consume(p, "[") && !parse(p, "%V ]", &symbols))) return false;
  if (dims.count != map->dim_count || symbols.count != map->symbol_count)
    return PARSE_ERROR(p, loc, "expected %s and %s, but found %d and %d",
                       count_spelling(p->context, map->dim_count, "dimensions"),
                       count_spelling(p->context, map->symbol_count, "symbols"), dims.count, symbols.count);
  return add_index_operands(p, op, dims) && add_index_operands(p, op, symbols);
}

static void print_map_operands(Printer *p, AppliedMap applied) {
  const AffineMap *map = applied.map;
  print(p, "(%V)", operands_at(applied.op, applied.first, map->dim_count));
  if (map->symbol_count) print(p, "[%V]", operands_at(applied.op, applied.first + map->dim_count, map->symbol_count));
}

// `#map(%d0)[%s0]`
static bool parse_applied_map(Parser *p, OpDraft *op, const char *name) {
  const Attr *map;
  return parse_attr_of(p, ATTR_AFFINE_MAP, "an affine map", &map) && add_attr(p, op, name, map) &&
         parse_map_operands(p, op, map->affine_map);
}

static bool parse_apply(Parser *p, OpDraft *op) {
  return parse_applied_map(p, op, "map") && parse(p, "%D", op) && add_result(p, op, type_index(p->context));
}

static void print_apply(Printer *p, const Op *op) {
  print(p, " %a", op_attr(op, "map"));
  print_map_operands(p, op_applied_map(op));
  print(p, "%D", op, "map");
}

// The values that subscripts or bounds mention, in order. Each mention is a dimension or a symbol of its own.
typedef struct {
  RefList dims, symbols;
} MapOperands;

static bool parse_mention(Parser *p, void *state, const AffineExpr **leaf) {
  MapOperands *mentions = state;
  Ref ref;
  bool is_symbol = consume(p, "symbol");
  if (!parse(p, is_symbol ? "( %v )" : "%v", &ref)) return false;
  RefList *refs = is_symbol ? &mentions->symbols : &mentions->dims;
  *leaf = affine_leaf(p->context, is_symbol ? AFFINE_SYMBOL : AFFINE_DIM, refs->count);
  VEC_PUSH(p->scratch, refs, ref);
  return true;
}

// `%i + 1, …`, as the attribute `map`. Reads any number of expressions and then `closer`, or just one if that is null.
static bool parse_inline_map(Parser *p, OpDraft *op, MapOperands *mentions, const char *closer) {
  VEC(const AffineExpr *) results = {0};
  while (closer ? !consume(p, closer) : !results.count) {
    const AffineExpr *result;
    if ((results.count && !expect(p, ",")) || !parse_affine_expr(p, parse_mention, mentions, &result)) return false;
    VEC_PUSH(p->scratch, &results, result);
  }
  const AffineMap *map =
      affine_map(p->context, mentions->dims.count, mentions->symbols.count, results.items, results.count);
  return add_attr(p, op, "map", attr_affine_map(p->context, map));
}

static bool add_mentions(Parser *p, OpDraft *op, const MapOperands *mentions) {
  return add_index_operands(p, op, mentions->dims) && add_index_operands(p, op, mentions->symbols);
}

bool parse_subscripts(Parser *p, OpDraft *op, RefList *mentions) {
  MapOperands found = {0};
  if (!expect(p, "[") || !parse_inline_map(p, op, &found, "]")) return false;
  VEC_EACH (ref, found.dims) VEC_PUSH(p->scratch, mentions, *ref);
  VEC_EACH (ref, found.symbols) VEC_PUSH(p->scratch, mentions, *ref);
  return true;
}

static bool parse_load_or_store(Parser *p, OpDraft *op) {
  bool stores = op->kind == OP_AFFINE_STORE;
  Ref value, memref;
  RefList mentions = {0};
  const Type *type;
  if (stores && !parse(p, "%v ,", &value)) return false;
  return parse_ref(p, &memref) && parse_subscripts(p, op, &mentions) && parse(p, "%D : %t", op, &type) &&
         (stores ? add_operand(p, op, value, type_element(type)) : add_result(p, op, type_element(type))) &&
         add_operand(p, op, memref, type) && add_index_operands(p, op, mentions);
}

typedef struct {
  Printer *p;
  AppliedMap applied;
} SubscriptSpeller;

static void spell_mention(Text *out, const AffineExpr *leaf, const void *state) {
  const SubscriptSpeller *subscripts = state;
  const char *name = subscripts->p->value_names[applied_operand(subscripts->applied, leaf)->id];
  text_printf(out, leaf->kind == AFFINE_DIM ? "%%%s" : "symbol(%%%s)", name);
}

static void print_load_or_store(Printer *p, const Op *op) {
  AppliedMap applied = op_applied_map(op);
  print(p, " %V[", operands_at(op, 0, applied.first));
  for (int i = 0; i < applied.map->count; i++) {
    if (i) print(p, ", ");
    spell_affine_expr(p->out, applied.map->results[i], (LeafSpeller){spell_mention, &(SubscriptSpeller){p, applied}});
  }
  print(p, "]%D : %t", op, "map", op_operand(op, applied.first - 1)->type);
}

// An integer, a value, or a map with its operands. `keyword`, which is `max` or `min`, may come before the map.
static bool parse_bound(Parser *p, OpDraft *op, const char *name, const char *keyword) {
  bool is_value = lex_peek(&p->lexer) == '%';
  if (!is_value && !lex_sees_number(&p->lexer)) {
    consume(p, keyword);
    return parse_applied_map(p, op, name) && end_segment(p, op);
  }
  Ref ref;
  int64_t constant = 0;
  if (is_value ? !parse_ref(p, &ref) || !add_operand(p, op, ref, type_index(p->context)) : !parse(p, "%i", &constant))
    return false;
  const AffineExpr *bound = affine_leaf(p->context, is_value ? AFFINE_SYMBOL : AFFINE_CONSTANT, constant);
  return add_attr(p, op, name, attr_affine_map(p->context, affine_map(p->context, 0, is_value, &bound, 1))) &&
         end_segment(p, op);
}

static void print_bound(Printer *p, AppliedMap bound, const char *keyword) {
  const AffineExpr *first = bound.map->results[0];
  if (bound.map->count > 1 || first->left) {
    print(p, "%s%a", bound.map->count > 1 ? keyword : "", attr_affine_map(p->context, bound.map));
    print_map_operands(p, bound);
  } else if (first->kind == AFFINE_CONSTANT) {
    print(p, "%i", first->value);
  } else {
    print(p, "%v", applied_operand(bound, first));
  }
}

static bool parse_for(Parser *p, OpDraft *op) {
  NamedArgument index = {.type = type_index(p->context)};
  int64_t step = 1;
  if (!parse(p, "%n =", &index.ref) || !parse_bound(p, op, "lowerBoundMap", "max") || !expect(p, "to") ||
      !parse_bound(p, op, "upperBoundMap", "min") || (consume(p, "step") && !parse(p, "%i", &step)))
    return false;
  NamedArgumentList arguments = {0};
  VEC_PUSH(p->scratch, &arguments, index);
  return parse_carried_values(p, op, "iter_args", &arguments) && end_segment(p, op) &&
         add_attr(p, op, "step", attr_scalar(p->context, index.type, step)) && parse_region(p, op, arguments) &&
         ensure_terminator(p, op, OP_AFFINE_YIELD) && parse(p, "%D", op);
}

#define FOR_PROPERTIES "lowerBoundMap step upperBoundMap"

static void print_for(Printer *p, const Op *op) {
  print(p, " %v = ", block_argument(op_body(op), 0));
  print_bound(p, affine_for_lower(op), "max ");
  print(p, " to ");
  print_bound(p, affine_for_upper(op), "min ");
  if (affine_for_step(op) != 1) print(p, " step %i", affine_for_step(op));
  if (op->result_count) {
    print(p, " iter_args");
    print_assignments(p, op_body(op), 1, operands_in(op, 2));
    print(p, " -> (%R)", op);
  }
  print_region(p, &op->regions[0], HIDE_ARGUMENTS | HIDE_TERMINATOR);
  print(p, "%D", op, FOR_PROPERTIES);
}

// `(%i + 1, min(4, %n))`. Each bound becomes an op of `kind` before the loop, which is `affine.max` or `affine.min`.
static bool parse_parallel_bounds(Parser *p, OpDraft *loop, OpKind kind) {
  if (!expect(p, "(")) return false;
  do {
    OpDraft bound = {kind, .loc = here(p)};
    MapOperands mentions = {0};
    bool is_list = consume(p, kind == OP_AFFINE_MAX ? "max" : "min");
    if ((is_list && !expect(p, "(")) || !parse_inline_map(p, &bound, &mentions, is_list ? ")" : NULL) ||
        !add_mentions(p, &bound, &mentions) || !add_result(p, &bound, type_index(p->context)) ||
        !add_computed_operand(p, loop, &bound))
      return false;
  } while (consume(p, ","));
  return expect(p, ")") && end_segment(p, loop);
}

// An optional `step (1, 4)`.
static bool parse_parallel_steps(Parser *p, OpDraft *loop, int rank) {
  bool is_written = consume(p, "step");
  for (int dim = 0; dim < rank; dim++) {
    int64_t step = 1;
    if (is_written && !parse(p, dim ? ", %i" : "( %i", &step)) return false;
    add_constant_operand(p, loop, attr_scalar(p->context, type_index(p->context), step));
  }
  return (!is_written || expect(p, ")")) && end_segment(p, loop);
}

// An optional `reduce ("addf", "maxs") -> (T, U)`.
static bool parse_reductions(Parser *p, OpDraft *loop) {
  AttrList kinds = {0};
  if (consume(p, "reduce")) {
    do {
      const Attr *kind;
      if ((!kinds.count && !expect(p, "(")) || !parse_attr_of(p, ATTR_STRING, "a kind such as \"addf\"", &kind))
        return false;
      VEC_PUSH(p->scratch, &kinds, kind);
    } while (consume(p, ","));
    if (!expect(p, ")")) return false;
  }
  return add_attr(p, loop, "reductions", attr_array(p->context, kinds.items, kinds.count)) &&
         parse_arrow_types(p, &loop->results);
}

// `affine.parallel` is read as `scf.parallel`.
static bool parse_parallel(Parser *p, OpDraft *op) {
  NamedArgumentList indices = {0};
  if (!parse_loop_indices(p, &indices) || !expect(p, "=") || !parse_parallel_bounds(p, op, OP_AFFINE_MAX) ||
      !expect(p, "to") || !parse_parallel_bounds(p, op, OP_AFFINE_MIN) || !parse_parallel_steps(p, op, indices.count))
    return false;
  return parse_reductions(p, op) && end_segment(p, op) && parse_region(p, op, indices) &&
         ensure_terminator(p, op, OP_REDUCE) && parse(p, "%D", op);
}

static bool finish_parallel(Parser *p, OpDraft *op) {
  (void)p;
  return rename_terminators(op, OP_AFFINE_YIELD, OP_REDUCE);
}

static bool parse_branch(Parser *p, OpDraft *op) {
  return parse_region(p, op, (NamedArgumentList){0}) && ensure_terminator(p, op, OP_AFFINE_YIELD);
}

static bool parse_if(Parser *p, OpDraft *op) {
  const Attr *condition;
  return parse_attr_of(p, ATTR_AFFINE_SET, "an affine set", &condition) && add_attr(p, op, "condition", condition) &&
         parse_map_operands(p, op, condition->affine_map) && parse_arrow_types(p, &op->results) &&
         parse_branch(p, op) && (consume(p, "else") ? parse_branch(p, op) : add_region(p, op) != NULL) &&
         parse(p, "%D", op);
}

static void print_if(Printer *p, const Op *op) {
  print(p, " %a", op_attr(op, "condition"));
  print_map_operands(p, op_applied_map(op));
  print_arrow_types(p, op);
  print_region(p, &op->regions[0], HIDE_TERMINATOR);
  if (op->regions[1].first) {
    print(p, " else");
    print_region(p, &op->regions[1], HIDE_TERMINATOR);
  }
  print(p, "%D", op, "condition");
}

const Syntax affine_syntax[] = {
    {OP_AFFINE_APPLY, parse_apply, print_apply, .properties = "map"},
    {OP_AFFINE_MIN, parse_apply, print_apply, .properties = "map"},
    {OP_AFFINE_MAX, parse_apply, print_apply, .properties = "map"},
    {OP_AFFINE_LOAD, parse_load_or_store, print_load_or_store, .properties = "map"},
    {OP_AFFINE_STORE, parse_load_or_store, print_load_or_store, .properties = "map"},
    {OP_AFFINE_FOR, parse_for, print_for, .properties = FOR_PROPERTIES},
    {OP_PARALLEL, parse_parallel, .other_name = "affine.parallel", .finish = finish_parallel},
    {OP_AFFINE_IF, parse_if, .print = print_if},
    {0},
};
