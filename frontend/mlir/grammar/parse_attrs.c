// The grammar of attributes and aliases. An attribute of a dialect that we do not know is kept as text.
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <string.h>

bool parse_location(Parser *p) { return !consume(p, "loc") || lex_skip_brackets(&p->lexer, NULL); }

bool parse_alias_definition(Parser *p) {
  Location loc = here(p);
  char sigil = lex_peek(&p->lexer);
  Map *aliases = sigil == '!' ? &p->type_aliases : &p->attr_aliases;
  const char *name;
  if (!lex_name(&p->lexer, sigil, &name) || !expect(p, "=")) return false;
  if (map_get(aliases, name)) return PARSE_ERROR(p, loc, "'%c%s' is defined twice", sigil, name);
  if (sigil == '!') consume(p, "type"); // As it was written until 2022.

  Alias *alias = ARENA_NEW(p->scratch, Alias, 1);
  int64_t budget = p->expansion_budget;
  p->lexer.deepest = 0;
  alias->definition = p->lexer;
  if (!(sigil == '!' ? parse_attr_of(p, ATTR_TYPE, "a type", &alias->value) : parse_attr(p, &alias->value)))
    return false;
  alias->size = (p->lexer.at - alias->definition.at) + (budget - p->expansion_budget);
  alias->depth = p->lexer.deepest;
  map_put(aliases, name, alias);
  return true;
}

bool charge_expansion(Parser *p, int64_t bytes, Location loc) {
  p->expansion_budget -= bytes;
  return p->expansion_budget >= 0 ||
         PARSE_ERROR(p, loc, "aliases expand to more than %d times the size of the file", MAX_ALIAS_EXPANSION);
}

bool use_alias(Parser *p, const Map *aliases, const char *name, Location loc, const Alias **alias) {
  char sigil = aliases == &p->type_aliases ? '!' : '#';
  *alias = map_get(aliases, name);
  if (!*alias) return PARSE_ERROR(p, loc, "'%c%s' is not defined", sigil, name);
  int depth = p->lexer.depth + (*alias)->depth;
  p->lexer.deepest = (int)max_int(p->lexer.deepest, depth);
  if (depth > MAX_NESTING) return PARSE_ERROR(p, loc, "'%c%s' nests more than %d deep", sigil, name, MAX_NESTING);
  return charge_expansion(p, (*alias)->size, loc);
}

bool parse_opaque(Parser *p, const char *sigil, const char *name, Text *text) {
  text_printf(text, "%s%s", sigil, name);
  return !sees(p, "<") || lex_skip_brackets(&p->lexer, text);
}

static bool parse_opaque_attr(Parser *p, const char *sigil, const char *name, const Attr **attr) {
  Text text = {.arena = p->scratch};
  return parse_opaque(p, sigil, name, &text) && (*attr = attr_text(p->context, ATTR_OPAQUE, text.chars, text.size));
}

static bool parse_dialect_attr(Parser *p, const Attr **attr) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '#', &name)) return false;
  if (strncmp(name, "sair.", strlen("sair.")) == 0) return parse_sair_attr(p, name, loc, attr);
  if (strchr(name, '.') || sees(p, "<")) return parse_opaque_attr(p, "#", name, attr);
  const Alias *alias;
  return use_alias(p, &p->attr_aliases, name, loc, &alias) && (*attr = alias->value);
}

bool parse_key(Parser *p, const char *what, const char **key) {
  if (!sees(p, "\"")) return (*key = lex_word(&p->lexer)) || lex_expected(&p->lexer, what);
  Location loc = here(p);
  Text text = {.arena = p->scratch};
  if (!lex_string(&p->lexer, &text)) return false;
  *key = intern_string(p->context, text_string(&text));
  return (text.size && strlen(*key) == text.size) || PARSE_ERROR(p, loc, "a name cannot be empty, or hold a zero byte");
}

bool parse_dict(Parser *p, NamedAttrList *entries) {
  if (!expect(p, "{")) return false;
  for (bool more = !sees(p, "}"); more; more = consume(p, ",")) {
    NamedAttr entry = {.value = attr_unit(p->context)};
    if (!parse_key(p, "the name of an attribute", &entry.name)) return false;
    bool has_value = consume(p, "=") || consume(p, ":"); // The colon is from 2019.
    if (has_value && !parse_attr(p, &entry.value)) return false;
    VEC_PUSH(p->scratch, entries, entry);
  }
  return expect(p, "}");
}

bool make_dict(Parser *p, NamedAttrList entries, Location loc, const Attr **dict) {
  *dict = attr_dict(p->context, entries.items, entries.count);
  const NamedAttr *sorted = (*dict)->entries;
  for (int i = 1; i < entries.count; i++)
    if (sorted[i - 1].name == sorted[i].name)
      return PARSE_ERROR(p, loc, "the attribute '%s' is given twice", sorted[i].name);
  return true;
}

static bool parse_array(Parser *p, const Attr **attr) {
  AttrList items = {0};
  for (bool more = !sees(p, "]"); more; more = consume(p, ",")) {
    const Attr *item;
    if (!parse_attr(p, &item)) return false;
    VEC_PUSH(p->scratch, &items, item);
  }
  *attr = attr_array(p->context, items.items, items.count);
  return expect(p, "]");
}

static bool parse_scalar_type(Parser *p, const Type **type) {
  Location loc = here(p);
  return parse_type(p, type) && (type_is_scalar(*type) || PARSE_ERROR(p, loc, "a number cannot have the type %s",
                                                                      type_spelling(p->context, *type)));
}

// <i32: 1, 2>
static bool parse_ints(Parser *p, const Attr **attr) {
  const Type *element;
  Int64List ints = {0};
  if (!expect(p, "<") || !parse_scalar_type(p, &element)) return false;
  for (bool more = consume(p, ":"); more; more = consume(p, ",")) {
    Scalar scalar;
    if (!parse_scalar(p, element, &scalar)) return false;
    VEC_PUSH(p->scratch, &ints, scalar);
  }
  *attr = attr_ints(p->context, element, ints.items, ints.count);
  return expect(p, ">");
}

static bool parse_number_attr(Parser *p, const Attr **attr) {
  Number number;
  Scalar scalar;
  if (!lex_number(&p->lexer, &number)) return false;
  const Type *type = number.is_float ? type_float(p->context, TYPE_F64) : type_integer(p->context, 64);
  return (!consume(p, ":") || parse_scalar_type(p, &type)) && number_to_scalar(p->context, &number, type, &scalar) &&
         (*attr = attr_scalar(p->context, type, scalar));
}

static bool parse_string_attr(Parser *p, const Attr **attr) {
  Text text = {.arena = p->scratch};
  return lex_string(&p->lexer, &text) && (*attr = attr_text(p->context, ATTR_STRING, text_string(&text), text.size));
}

static bool parse_any_attr(Parser *p, const Attr **attr) {
  Context *context = p->context;
  Location loc = here(p);
  const char *name;
  if (lex_sees_number(&p->lexer)) return parse_number_attr(p, attr);
  if (sees(p, "\"")) return parse_string_attr(p, attr);
  if (sees(p, "#")) return parse_dialect_attr(p, attr);
  if (consume(p, "[")) return parse_array(p, attr);
  if (consume(p, "@")) return parse_key(p, "the name of a symbol", &name) && (*attr = attr_symbol(context, name));
  if (consume(p, "unit")) return (*attr = attr_unit(context));
  if (consume(p, "true")) return (*attr = attr_scalar(context, type_integer(context, 1), -1));
  if (consume(p, "false")) return (*attr = attr_scalar(context, type_integer(context, 1), 0));
  if (consume(p, "array")) return parse_ints(p, attr);
  if (consume(p, "dense") || consume(p, "splat")) return parse_dense(p, attr);
  if (consume(p, "dense_resource")) return parse_dense_resource(p, NULL, attr);
  if (consume(p, "affine_set")) return expect(p, "<") && parse_affine_set(p, attr) && expect(p, ">");
  if (sees(p, "strided")) return parse_opaque_attr(p, "", lex_word(&p->lexer), attr);
  if (sees(p, "loc"))
    return parse_location(p) && (*attr = attr_text(context, ATTR_OPAQUE, "loc(unknown)", strlen("loc(unknown)")));
  if (sees(p, "sparse")) return PARSE_ERROR(p, loc, "'sparse' constants are not supported");
  if (sees(p, "{")) {
    NamedAttrList entries = {0};
    return parse_dict(p, &entries) && make_dict(p, entries, loc, attr);
  }
  if (consume(p, "affine_map")) {
    const AffineMap *map;
    return expect(p, "<") && parse_affine_map(p, &map) && expect(p, ">") && (*attr = attr_affine_map(context, map));
  }
  if (!sees(p, "!") && !sees(p, "(") && !lex_word_size(&p->lexer, 0)) return lex_expected(&p->lexer, "an attribute");
  const Type *type;
  return parse_type(p, &type) && (*attr = attr_type(context, type));
}

bool parse_attr(Parser *p, const Attr **attr) {
  return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_any_attr(p, attr));
}

bool parse_attr_of(Parser *p, AttrKind kind, const char *what, const Attr **attr) {
  Lexer start = p->lexer;
  return parse_attr(p, attr) && ((*attr)->kind == kind || lex_expected(&start, what));
}
