// Constants whose bytes stand at the end of the file. Each is decoded when it is first used.
//   dense_resource<weights> : tensor<1xi16>      {-# dialect_resources: { builtin: { weights: "0x020000000500" } } #-}
// Or they lie apart from it, perhaps in a file that it names:
//   {-# external_resources: { sair: { weights: "model.mlir.npz" } } #-}
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <string.h>

enum { RESOURCE_HEADER_BYTES = 4 }; // A blob starts with its alignment.

typedef struct {
  Lexer blob;
  const Attr *latest; // A weight that many ops use is decoded once.
  int64_t bytes;
} Resource;

static bool skip_to_resources(Lexer *lexer) {
  while (!lex_at_end(lexer) && !lex_accept(lexer, "{-#"))
    if (lex_sees(lexer, "{") || lex_sees(lexer, "<"))
      lex_advance(lexer, 1);
    else if (!lex_skip_token(lexer))
      return false;
  return true;
}

// Finds each `name: "…"` in the `{-# … #-}` that ends the file.
static bool index_resources(Parser *p) {
  Lexer lexer = p->lexer;
  if (!skip_to_resources(&lexer)) return false;
  while (!lex_at_end(&lexer)) {
    const char *name = lex_word(&lexer), *quoted;
    size_t size;
    if (!name && lex_sees(&lexer, "\"")) {
      if (!lex_raw_string(&lexer, &quoted, &size)) return false;
      if (lex_sees(&lexer, ":")) name = intern_bytes(p->context, quoted, size);
    } else if (!name) {
      lex_advance(&lexer, 1);
    }
    if (name && lex_accept(&lexer, ":") && lex_sees(&lexer, "\""))
      map_put(&p->resources, name, ARENA_COPY(p->scratch, Resource, &(Resource){.blob = lexer}, 1));
  }
  return true;
}

static bool decode_resource(Parser *p, Resource *resource, const Type *type) {
  Lexer use = p->lexer;
  p->lexer = resource->blob;
  Location loc = here(p);
  Text bytes = {.arena = arena_child(p->scratch)};
  bool ok = parse_hex_string(p, &bytes) &&
            (bytes.size >= RESOURCE_HEADER_BYTES || PARSE_ERROR(p, loc, "a resource must start with its alignment")) &&
            make_dense(p, type, bytes.chars + RESOURCE_HEADER_BYTES, bytes.size - RESOURCE_HEADER_BYTES, loc,
                       &resource->latest);
  resource->bytes = (int64_t)bytes.size;
  arena_destroy(bytes.arena);
  p->lexer = use;
  return ok;
}

// An array has only the widths that NumPy has, so a narrow element needs its padding cleared.
static bool take_weight(Parser *p, const char *name, const Attr *given, const Type *type, Location loc,
                        const Attr **attr) {
  const Type *element = type->element, *found = given->type->element;
  bool is_bits = element->kind == TYPE_BF16 && type_is_integer(found);
  bool is_alike = found->kind == element->kind || (type_is_integer(found) && type_is_integer(element)) || is_bits;
  if (!is_alike || type_bytes(found) != type_bytes(element) ||
      type_element_count(given->type) != type_element_count(type))
    return PARSE_ERROR(p, loc, "the weight '%s' is %s, but is used as %s", name, type_spelling(p->context, given->type),
                       type_spelling(p->context, type));
  if (found->bits != element->bits)
    return make_dense(p, type, ARENA_COPY(p->scratch, char, given->bytes, given->integer), given->integer, loc, attr);
  *attr = dense_with_type(p->context, given, type);
  return true;
}

bool parse_dense_resource(Parser *p, const Type *type, const Attr **attr) {
  Location loc = here(p);
  const char *name;
  if (!expect(p, "<")) return false;
  Location name_loc = here(p);
  if (!parse_key(p, "the name of a resource", &name)) return false;
  const Attr *given = p->options.weights ? map_get(p->options.weights, name) : NULL;
  if (!given && !p->resources.count && !index_resources(p)) return false;
  Resource *resource = map_get(&p->resources, name);
  if (!given && !resource) return PARSE_ERROR(p, name_loc, "the file holds no data for the resource '%s'", name);
  if (!expect(p, ">") || (!type && !(expect(p, ":") && parse_dense_type(p, &type)))) return false;
  if (given) return take_weight(p, name, given, type, loc, attr);
  if (!resource->latest || resource->latest->type != type) {
    if (resource->latest && !charge_expansion(p, resource->bytes, loc)) return false;
    if (!decode_resource(p, resource, type)) return false;
  }
  *attr = resource->latest;
  return true;
}

void print_weights_file(Text *out, const char *name) {
  text_add(out, "{-# external_resources: { sair: { weights: ");
  spell_string(out, name, strlen(name));
  text_add(out, " } } #-}\n");
}

const char *source_weights_file(Context *context, const Source *source, Location *loc) {
  static const char *const tokens[] = {"external_resources", ":", "{", "sair", ":", "{", "weights", ":"};
  if (!source->size || !memmem(source->text, source->size, *tokens, strlen(*tokens))) return NULL;
  int first_message = context->diags->count; // The parser will give them.
  Lexer lexer = lexer_make(context, source, 0, source->size);
  bool is_found = skip_to_resources(&lexer);
  for (int i = 0; is_found && i < COUNT_OF(tokens); i++) is_found = lex_accept(&lexer, tokens[i]);
  *loc = lex_location(&lexer);
  Text name = {.arena = context->arena};
  is_found = is_found && lex_string(&lexer, &name);
  context->diags->count = first_message;
  return is_found ? text_string(&name) : NULL;
}
