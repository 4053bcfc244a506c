// The grammar of affine expressions, maps and sets. An expression is a sum of products, and its caller reads the
// leaves, so one grammar serves `affine_map<(d0)[s0] -> (d0 + s0)>`, `%A[%i + symbol(%n)]` and Sair's `%x(d0 - 1)`.
#include "frontend/mlir/grammar/parser_internal.h"

// The state of one expression.
typedef struct {
  Parser *p;
  AffineLeafParser *leaf;
  void *state;
} AffineParser;

bool affine_has_dim(const AffineExpr *expr) {
  return expr->kind == AFFINE_DIM || (expr->left && (affine_has_dim(expr->left) || affine_has_dim(expr->right)));
}

// Sets `*left` to `*left KIND right`, if that is affine.
static bool combine(Parser *p, AffineKind kind, const AffineExpr **left, const AffineExpr *right, Location loc) {
  if (kind == AFFINE_MUL && affine_has_dim(right) && affine_has_dim(*left))
    return PARSE_ERROR(p, loc, "a product of two dimensions is not affine");
  if (kind >= AFFINE_FLOORDIV && affine_has_dim(right))
    return PARSE_ERROR(p, loc, "a division by a dimension is not affine");
  if (kind >= AFFINE_FLOORDIV && right->kind == AFFINE_CONSTANT && right->value < 1)
    return PARSE_ERROR(p, loc, "an affine divisor must be positive");
  *left = affine_binary(p->context, kind, *left, right);
  return (*left)->depth < MAX_NESTING / 2 ||
         PARSE_ERROR(p, loc, "this expression is nested more than %d deep", MAX_NESTING / 2);
}

static bool negate(Parser *p, const AffineExpr **expr, Location loc) {
  if ((*expr)->kind != AFFINE_CONSTANT || (*expr)->value == INT64_MIN)
    return combine(p, AFFINE_MUL, expr, affine_leaf(p->context, AFFINE_CONSTANT, -1), loc);
  *expr = affine_leaf(p->context, AFFINE_CONSTANT, -(*expr)->value);
  return true;
}

static bool parse_sum(AffineParser *a, const AffineExpr **expr);

static bool parse_factor(AffineParser *a, const AffineExpr **expr) {
  Parser *p = a->p;
  Location loc = here(p);
  int64_t value;
  if (lex_sees_number(&p->lexer))
    return lex_integer(&p->lexer, &value) && (*expr = affine_leaf(p->context, AFFINE_CONSTANT, value));
  if (consume(p, "-"))
    return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_factor(a, expr) && negate(p, expr, loc));
  if (consume(p, "(")) return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_sum(a, expr) && expect(p, ")"));
  return a->leaf(p, a->state, expr);
}

static bool parse_product(AffineParser *a, const AffineExpr **expr) {
  Parser *p = a->p;
  if (!parse_factor(a, expr)) return false;
  for (;;) {
    Location loc = here(p);
    AffineKind kind = consume(p, "*")          ? AFFINE_MUL
                      : consume(p, "floordiv") ? AFFINE_FLOORDIV
                      : consume(p, "ceildiv")  ? AFFINE_CEILDIV
                      : consume(p, "mod")      ? AFFINE_MOD
                                               : AFFINE_CONSTANT;
    if (kind == AFFINE_CONSTANT) return true;
    const AffineExpr *right;
    if (!parse_factor(a, &right) || !combine(p, kind, expr, right, loc)) return false;
  }
}

static bool parse_sum(AffineParser *a, const AffineExpr **expr) {
  Parser *p = a->p;
  if (!parse_product(a, expr)) return false;
  for (;;) {
    Location loc = here(p);
    bool subtracts = consume(p, "-");
    if (!subtracts && !consume(p, "+")) return true;
    const AffineExpr *right;
    if (!parse_product(a, &right) || (subtracts && !negate(p, &right, loc)) ||
        !combine(p, AFFINE_ADD, expr, right, loc))
      return false;
  }
}

bool parse_affine_expr(Parser *p, AffineLeafParser *leaf, void *state, const AffineExpr **expr) {
  return parse_sum(&(AffineParser){p, leaf, state}, expr);
}

static bool parse_declared_leaf(Parser *p, void *leaves, const AffineExpr **leaf) {
  Lexer start = p->lexer;
  const char *name = lex_word(&p->lexer);
  *leaf = name ? map_get(leaves, name) : NULL;
  return *leaf || lex_expected(&start, "a dimension or symbol of this map");
}

// `d0, d1` or `s0, s1`, up to and including `closer`.
static bool parse_declarations(Parser *p, AffineKind kind, const char *closer, Map *leaves, int *count) {
  for (bool more = !sees(p, closer); more; more = consume(p, ",")) {
    Lexer start = p->lexer;
    const char *name = lex_word(&p->lexer);
    if (!name || map_get(leaves, name)) return lex_expected(&start, "a new name");
    map_put(leaves, name, affine_leaf(p->context, kind, (*count)++));
  }
  return expect(p, closer);
}

// The dimensions and symbols of a map or a set, and the expressions over them.
typedef struct {
  Map leaves;
  int dim_count, symbol_count;
  VEC(const AffineExpr *) results;
} AffineSpace;

// `(d0, d1)[s0]`, where the symbols may be absent.
static bool parse_space(Parser *p, AffineSpace *space) {
  *space = (AffineSpace){.leaves = {.arena = p->scratch}};
  return expect(p, "(") && parse_declarations(p, AFFINE_DIM, ")", &space->leaves, &space->dim_count) &&
         (!consume(p, "[") || parse_declarations(p, AFFINE_SYMBOL, "]", &space->leaves, &space->symbol_count));
}

static const AffineMap *map_of(Parser *p, const AffineSpace *space) {
  return affine_map(p->context, space->dim_count, space->symbol_count, space->results.items, space->results.count);
}

bool parse_affine_map(Parser *p, const AffineMap **map) {
  AffineSpace space;
  if (!parse_space(p, &space) || !(expect(p, "->") && expect(p, "("))) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    const AffineExpr *result;
    if (!parse_affine_expr(p, parse_declared_leaf, &space.leaves, &result)) return false;
    VEC_PUSH(p->scratch, &space.results, result);
  }
  return expect(p, ")") && (*map = map_of(p, &space));
}

// `a >= b`, `a <= b` or `a == b`. It is stored as the difference of its sides, which must be at least 0, or exactly 0.
static bool parse_constraint(Parser *p, AffineSpace *space, uint64_t *equalities) {
  Location loc = here(p);
  if (space->results.count == MAX_CONSTRAINTS)
    return PARSE_ERROR(p, loc, "an affine set can have at most %d constraints", MAX_CONSTRAINTS);
  const AffineExpr *sides[2];
  if (!parse_affine_expr(p, parse_declared_leaf, &space->leaves, &sides[0])) return false;
  bool is_reversed = consume(p, "<="), is_equality = !is_reversed && consume(p, "==");
  if (!is_reversed && !is_equality && !consume(p, ">=")) return lex_expected(&p->lexer, "'>=', '<=' or '=='");
  if (!parse_affine_expr(p, parse_declared_leaf, &space->leaves, &sides[1])) return false;
  const AffineExpr *greater = sides[is_reversed], *less = sides[!is_reversed];
  if (less != affine_leaf(p->context, AFFINE_CONSTANT, 0) &&
      !(negate(p, &less, loc) && combine(p, AFFINE_ADD, &greater, less, loc)))
    return false;
  *equalities |= (uint64_t)is_equality << space->results.count;
  VEC_PUSH(p->scratch, &space->results, greater);
  return true;
}

bool parse_affine_set(Parser *p, const Attr **attr) {
  AffineSpace space;
  uint64_t equalities = 0;
  if (!parse_space(p, &space) || !(expect(p, ":") && expect(p, "("))) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ","))
    if (!parse_constraint(p, &space, &equalities)) return false;
  return expect(p, ")") && (*attr = attr_affine_set(p->context, map_of(p, &space), equalities));
}
