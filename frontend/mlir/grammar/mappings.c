// The grammar of Sair's mapping expressions, and of the mappings, shapes and attributes that are built from them:
//   #sair.mapping<2 : stripe(d0, [4]), d1>      #sair.shape<d0:static_range<8> x d1:dyn_range(d0)>
// Whatever is read here obeys the rules on mappings and shapes, so the mapping algebra needs no further checks.
#include "frontend/mlir/grammar/parser_internal.h"

#include <stdlib.h>
#include <string.h>

typedef VEC(const Expr *) ExprList;

static bool parse_expr(Parser *p, int rank, const Expr **expr);

// N of `dN`, or -1.
static int dim_number(const char *word) {
  if (!word || word[0] != 'd' || word[1] < '0' || word[1] > '9') return -1;
  char *end;
  long number = strtol(word + 1, &end, 10);
  return *end || number > INT32_MAX ? -1 : (int)number;
}

bool parse_dim_label(Parser *p, int position) {
  Lexer start = p->lexer;
  if (dim_number(lex_word(&p->lexer)) == position) return expect(p, ":");
  return lex_expected(&start, arena_printf(p->scratch, "'d%d:', the label of the next dimension", position));
}

bool parse_dim_name(Parser *p, int rank, const char *what, int *dim) {
  Lexer start = p->lexer;
  *dim = dim_number(lex_word(&p->lexer));
  if (*dim < 0) return lex_expected(&start, what);
  return *dim < rank || PARSE_ERROR(p, lex_location(&start), "'d%d' is out of range: %s can be used here", *dim,
                                    count_spelling(p->context, rank, "dimensions"));
}

// `[16, 4, 1]`
static bool parse_factors(Parser *p, Int64List *factors) {
  Location loc = here(p);
  if (lex_sees_number(&p->lexer))
    return PARSE_ERROR(p, loc,
                       "this is an old spelling; a stripe lists its sizes from the coarsest on, as in "
                       "'stripe(d0, [4])' and 'stripe(d0, [4, 1])'");
  if (!parse_int_list(p, factors)) return false;
  if (factors->count < 1 || factors->count > MAX_LOOPS)
    return PARSE_ERROR(p, loc, "expected between 1 and %d factors", MAX_LOOPS);
  for (int i = 0; i < factors->count; i++)
    if (factors->items[i] < 1 || (i && factors->items[i] >= factors->items[i - 1]))
      return PARSE_ERROR(p, loc, "factors must be positive, and each smaller than the one before");
  return true;
}

// `(d0, [4, 1])`
static bool parse_stripe(Parser *p, int rank, const Expr **expr) {
  const Expr *operand;
  Int64List factors = {0};
  return expect(p, "(") && parse_expr(p, rank, &operand) && expect(p, ",") && parse_factors(p, &factors) &&
         expect(p, ")") && (*expr = expr_stripe(p->context, operand, factors.items, factors.count));
}

// `(d0, d1, [4, 1])`
static bool parse_unstripe(Parser *p, int rank, const Expr **expr) {
  ExprList operands = {0};
  Int64List factors = {0};
  if (!expect(p, "(")) return false;
  do {
    const Expr *operand;
    if (!parse_expr(p, rank, &operand) || !expect(p, ",")) return false;
    VEC_PUSH(p->scratch, &operands, operand);
  } while (!sees(p, "["));
  Location loc = here(p);
  if (!parse_factors(p, &factors)) return false;
  if (factors.count != operands.count || VEC_LAST(factors) != 1)
    return PARSE_ERROR(p, loc,
                       "an unstripe needs a factor for each operand, and the last must be 1, as in "
                       "'unstripe(d0, d1, [4, 1])'");
  *expr = expr_unstripe(p->context, operands.items, factors.items, factors.count);
  return expect(p, ")");
}

static bool parse_any_expr(Parser *p, int rank, const Expr **expr) {
  if (consume(p, "none")) return (*expr = expr_none(p->context));
  if (consume(p, "?")) return (*expr = expr_unknown(p->context));
  if (consume(p, "stripe")) return parse_stripe(p, rank, expr);
  if (consume(p, "unstripe")) return parse_unstripe(p, rank, expr);
  int dim;
  return parse_dim_name(p, rank, "a dimension such as 'd0', 'stripe', 'unstripe' or 'none'", &dim) &&
         (*expr = expr_dim(p->context, dim));
}

static int count_factors(const Expr *expr) {
  int count = expr->factor_count;
  for (int i = 0; i < expr->operand_count; i++) count += count_factors(expr->operands[i]);
  return count;
}

static bool parse_expr(Parser *p, int rank, const Expr **expr) {
  Location loc = here(p);
  return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_any_expr(p, rank, expr)) &&
         (count_factors(*expr) <= MAX_FACTORS ||
          PARSE_ERROR(p, loc, "the stripes and unstripes of an expression can have at most %d factors", MAX_FACTORS));
}

// Expressions between commas, over `rank` dimensions. Reads none if `is_empty`, and else at least one.
static bool parse_mapping(Parser *p, int rank, bool is_empty, const Mapping **mapping) {
  Location loc = here(p);
  ExprList exprs = {0};
  for (bool more = !is_empty; more; more = consume(p, ",")) {
    const Expr *expr;
    if (!parse_expr(p, rank, &expr)) return false;
    VEC_PUSH(p->scratch, &exprs, expr);
  }
  if (exprs.count > MAX_LOOPS) return PARSE_ERROR(p, loc, "a mapping can have at most %d entries", MAX_LOOPS);
  *mapping = mapping_make(p->context, rank, exprs.items, exprs.count);
  return mapping_invert(p->context, *mapping) ||
         PARSE_ERROR(p, loc, "this mapping uses a dimension twice, or tiles it in two ways");
}

bool parse_access(Parser *p, int rank, const Mapping **mapping) {
  Location loc = here(p);
  bool is_written = consume(p, "(");
  if (!parse_mapping(p, rank, !is_written, mapping) || (is_written && !expect(p, ")"))) return false;
  return (!mapping_contains(*mapping, EXPR_NONE) && !mapping_contains(*mapping, EXPR_UNKNOWN)) ||
         PARSE_ERROR(p, loc, "this mapping must select one element, so it cannot hold 'none' or '?'");
}

bool parse_static_range(Parser *p, const Type **type) {
  Location loc = here(p);
  int64_t bound, step = 1;
  if (!(expect(p, "<") && lex_integer(&p->lexer, &bound)) || (consume(p, ",") && !lex_integer(&p->lexer, &step)) ||
      !expect(p, ">"))
    return false;
  if (bound < 1 || step < 1) return PARSE_ERROR(p, loc, "the size and the step of a static range must be positive");
  return (*type = type_static_range(p->context, bound, step));
}

bool refuse_old_range(Parser *p, Location loc) {
  return PARSE_ERROR(p, loc, "'range' is an old spelling; write 'dyn_range', or 'static_range<SIZE>'");
}

// `static_range<4>` or `dyn_range(d0)`. `dims` holds the earlier dimensions, and receives this one at `position`.
static bool parse_shape_dim(Parser *p, ShapeDim *dims, int position) {
  Location loc = here(p);
  const Type *range;
  if (sees(p, "range")) return refuse_old_range(p, loc);
  if (consume(p, "static_range")) {
    if (!parse_static_range(p, &range)) return false;
    dims[position] = shape_independent_dim(p->context, range, position);
    return true;
  }
  if (!consume(p, "dyn_range")) return lex_expected(&p->lexer, "'static_range' or 'dyn_range'");
  const Mapping *dependency;
  if (!parse_access(p, position, &dependency)) return false;
  const char *why = "";
  const Shape *shape = shape_accessed(p->context, shape_make(p->context, dims, position), dependency, &why);
  if (!shape) return PARSE_ERROR(p, loc, "the dependencies of 'd%d' are not a domain: %s", position, why);
  if (shape->rank > MAX_RANK) return PARSE_ERROR(p, loc, "a shape can have at most %d dimensions", MAX_RANK);
  dims[position] = (ShapeDim){type_dyn_range(p->context, shape), dependency};
  return true;
}

bool parse_shape(Parser *p, const Shape **shape) {
  ShapeDim dims[MAX_RANK];
  int rank = 0;
  if (consume(p, "(")) {
    if (!expect(p, ")")) return false;
  } else {
    do {
      if (rank == MAX_RANK) return PARSE_ERROR(p, here(p), "a shape can have at most %d dimensions", MAX_RANK);
      if (!parse_dim_label(p, rank) || !parse_shape_dim(p, dims, rank)) return false;
      rank++;
    } while (consume(p, "x"));
  }
  return (*shape = shape_make(p->context, dims, rank));
}

// 2 : d1, d0
static bool parse_mapping_attr(Parser *p, const Attr **attr) {
  Location loc = here(p);
  int64_t rank;
  const Mapping *mapping;
  if (!lex_integer(&p->lexer, &rank)) return false;
  if (rank < 0 || rank > MAX_LOOPS) return PARSE_ERROR(p, loc, "expected between 0 and %d dimensions", MAX_LOOPS);
  return parse_mapping(p, (int)rank, !consume(p, ":"), &mapping) && (*attr = attr_mapping(p->context, mapping));
}

// [d0:"i", d1:"j"] -> (d1, d0)
static bool parse_named_mapping(Parser *p, const Attr **attr) {
  const char *names[MAX_LOOPS];
  int rank = 0;
  if (!expect(p, "[")) return false;
  for (bool more = !sees(p, "]"); more; more = consume(p, ",")) {
    if (rank == MAX_LOOPS) return PARSE_ERROR(p, here(p), "a layout can name at most %d loops", MAX_LOOPS);
    if (!parse_dim_label(p, rank) || !parse_key(p, "the name of a loop", &names[rank])) return false;
    rank++;
  }
  const Mapping *mapping;
  return expect(p, "]") && expect(p, "->") && expect(p, "(") && parse_mapping(p, rank, sees(p, ")"), &mapping) &&
         expect(p, ")") && (*attr = attr_named_mapping(p->context, names, mapping));
}

// The number in `#sair.instance<0>` or `#sair.copy<0>`.
static bool parse_source(Parser *p, AttrKind kind, const Attr **attr) {
  Location loc = here(p);
  int64_t number;
  if (!lex_integer(&p->lexer, &number)) return false;
  if (number < 0 || number > INT32_MAX) return PARSE_ERROR(p, loc, "no instance or copy can have this number");
  return (*attr = attr_source(p->context, kind, number));
}

static bool parse_sair_attr_body(Parser *p, const char *name, Location loc, const Attr **attr) {
  const Shape *shape;
  const Expr *expr;
  if (strcmp(name, "shape") == 0) return parse_shape(p, &shape) && (*attr = attr_shape(p->context, shape));
  if (strcmp(name, "mapping") == 0) return parse_mapping_attr(p, attr);
  if (strcmp(name, "mapping_expr") == 0)
    return parse_expr(p, MAX_LOOPS, &expr) && (*attr = attr_mapping_expr(p->context, expr));
  if (strcmp(name, "named_mapping") == 0) return parse_named_mapping(p, attr);
  if (strcmp(name, "instance") == 0) return parse_source(p, ATTR_INSTANCE, attr);
  if (strcmp(name, "copy") == 0) return parse_source(p, ATTR_COPY, attr);
  if (strcmp(name, "pattern") == 0 || strcmp(name, "pattern_expr") == 0)
    return PARSE_ERROR(p, loc, "'#sair.%s' is an old spelling; write '#sair.mapping%s'", name,
                       name + strlen("pattern"));
  if (strcmp(name, "iter") == 0)
    return PARSE_ERROR(p, loc,
                       "'#sair.iter' is an old spelling; write '#sair.mapping_expr', with 'none' for 'remat', "
                       "and 'stripe(d0, [4])' then 'stripe(d0, [4, 1])' for 'd0 step 4' then 'd0'");
  return PARSE_ERROR(p, loc, "Sair has no attribute '#sair.%s'", name);
}

bool parse_sair_attr(Parser *p, const char *name, Location loc, const Attr **attr) {
  return expect(p, "<") && parse_sair_attr_body(p, name + strlen("sair."), loc, attr) && expect(p, ">");
}
