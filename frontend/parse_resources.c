// Constants whose bytes stand at the end of the file. Each is decoded when it is first used.
//   dense_resource<weights> : tensor<1xi16>      {-# dialect_resources: { builtin: { weights: "0x020000000500" } } #-}
#include "frontend/grammar.h"

enum { RESOURCE_HEADER_BYTES = 4 }; // A blob starts with its alignment.

typedef struct {
  Lexer blob;
  const Attr *latest; // A weight that many ops use is decoded once.
  int64_t bytes;
} Resource;

// Finds each `name: "…"` in the `{-# … #-}` that ends the file.
static bool index_resources(Parser *p) {
  Lexer lexer = p->lexer;
  while (!lex_at_end(&lexer) && !lex_accept(&lexer, "{-#"))
    if (lex_sees(&lexer, "{") || lex_sees(&lexer, "<"))
      lex_advance(&lexer, 1);
    else if (!lex_skip_token(&lexer))
      return false;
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

static bool parse_resource_name(Parser *p, Resource **resource) {
  Location loc = here(p);
  const char *name;
  if (!parse_key(p, "the name of a resource", &name) || (!p->resources.count && !index_resources(p))) return false;
  *resource = map_get(&p->resources, name);
  return *resource || PARSE_ERROR(p, loc, "the file holds no data for the resource '%s'", name);
}

bool parse_dense_resource(Parser *p, const Type *type, const Attr **attr) {
  Location loc = here(p);
  Resource *resource;
  if (!expect(p, "<") || !parse_resource_name(p, &resource) || !expect(p, ">")) return false;
  if (!type && !(expect(p, ":") && parse_dense_type(p, &type))) return false;
  if (!resource->latest || resource->latest->type != type) {
    if (resource->latest && !charge_expansion(p, resource->bytes, loc)) return false;
    if (!decode_resource(p, resource, type)) return false;
  }
  *attr = resource->latest;
  return true;
}
