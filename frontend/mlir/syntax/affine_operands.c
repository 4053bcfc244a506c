#include "frontend/mlir/syntax/affine_operands.h"

#include "frontend/mlir/grammar/grammar.h"
#include "sair/support/support.h"

#include <string.h>

bool sees_affine_read(const Parser *p) {
  Lexer ahead = p->lexer;
  if (!lex_accept(&ahead, "(")) return false;
  for (; !lex_at_end(&ahead) && !lex_sees(&ahead, "stripe") && !lex_sees(&ahead, "unstripe");) {
    if (lex_accept(&ahead, ")")) return lex_sees(&ahead, "else");
    if (lex_sees(&ahead, "floordiv") || lex_sees(&ahead, "ceildiv") || lex_sees(&ahead, "mod")) return true;
    if (!lex_accept(&ahead, ",") && !lex_word(&ahead)) return strchr("+-*(0123456789", lex_peek(&ahead));
  }
  return false;
}

static bool parse_coordinate(Parser *p, void *rank, const AffineExpr **leaf) {
  int dim;
  return parse_dim_name(p, *(int *)rank, "a dimension such as 'd0', or an integer", &dim) &&
         (*leaf = affine_leaf(p->context, AFFINE_DIM, dim));
}

static bool parse_border(Parser *p, WrittenRead *written) {
  Border *border = &written->read.border;
  while (*border < BORDER_GIVEN && !consume(p, border_names[*border])) ++*border;
  written->number = p->lexer;
  if (*border != BORDER_GIVEN || consume(p, "true") || consume(p, "false")) return true;
  return lex_sees_number(&p->lexer) ? lex_number(&p->lexer, &(Number){0})
                                    : lex_expected(&p->lexer, "'fault', 'clamp', 'wrap' or a number");
}

bool parse_affine_read(Parser *p, int rank, WrittenRead *written) {
  const AffineExpr *subscripts[MAX_RANK];
  int count = 0;
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    if (count == MAX_RANK) return PARSE_ERROR(p, here(p), "a value has at most %d dimensions", MAX_RANK);
    if (!parse_affine_expr(p, parse_coordinate, &rank, &subscripts[count++])) return false;
  }
  written->read = (AffineRead){.subscripts = affine_map(p->context, rank, 0, subscripts, count)};
  return expect(p, ")") && (!consume(p, "else") || parse_border(p, written));
}

bool finish_affine_read(Parser *p, const WrittenRead *written, int rank, const Type *element, const Attr **entry) {
  AffineRead read = written->read;
  read.subscripts = affine_map(p->context, rank, 0, read.subscripts->results, (int)read.subscripts->count);
  if (read.border == BORDER_GIVEN) {
    if (!type_is_number(element))
      return PARSE_ERROR(p, lex_location(&written->number), "a number cannot stand for %s",
                         type_spelling(p->context, element));
    Lexer after = p->lexer;
    Scalar given;
    p->lexer = written->number;
    if (!parse_scalar(p, type_part(element), &given)) return false;
    p->lexer = after;
    read.given = attr_scalar(p->context, type_part(element), given);
  }
  return (*entry = affine_read_attr(p->context, read));
}

static void spell_coordinate(Text *out, const AffineExpr *leaf, const void *state) {
  (void)state;
  text_printf(out, "d%d", (int)leaf->value);
}

void print_affine_read(Printer *p, AffineRead read) {
  bool has_arithmetic = false;
  print(p, "(");
  for (int i = 0; i < read.subscripts->count; i++) {
    if (i) print(p, ", ");
    spell_affine_expr(p->out, read.subscripts->results[i], (LeafSpeller){spell_coordinate, NULL});
    has_arithmetic |= read.subscripts->results[i]->kind != AFFINE_DIM;
  }
  print(p, read.border == BORDER_FAULT && has_arithmetic ? ")" : ") else ");
  if (read.border == BORDER_GIVEN)
    spell_scalar(p->out, read.given->type, read.given->integer);
  else if (read.border != BORDER_FAULT || !has_arithmetic)
    print(p, "%s", border_names[read.border]);
}
