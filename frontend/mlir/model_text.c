// What the text of a model holds besides its ops. Comments say which node the ops below them stand for, so that errors
// still name nodes once the text is read back. The last line may name a file that holds the weights.
//   // node 3, Conv '/conv1'
//   %5 = linalg.generic …
//   {-# external_resources: { sair: { weights: "model.mlir.npz" } } #-}
#include "frontend/mlir/grammar/grammar.h"
#include "frontend/mlir/mlir.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 1 << 26 };

// Returns the number in a node comment, or 0 for any other line. `*name` is what follows the number.
static int node_of_line(const char *line, const char **name) {
  line += strspn(line, " ");
  if (strncmp(line, NODE_COMMENT, strlen(NODE_COMMENT)) != 0) return 0;
  char *end;
  long number = strtol(line + strlen(NODE_COMMENT), &end, 10);
  if (number <= 0 || number > MOST_NODES || strncmp(end, ", ", 2) != 0) return 0;
  *name = end + 2;
  return (int)number;
}

typedef struct {
  const Source *source; // Has one line for each node.
  VEC(int) by_line; // For each line of the text, the latest node that a comment has named.
} NodeLines;

static void relocate(const NodeLines *nodes, Location *loc) {
  int line = loc->line < nodes->by_line.count ? loc->line : 0;
  if (loc->source) *loc = (Location){nodes->source, .line = nodes->by_line.items[line]};
}

static void relocate_op(const NodeLines *nodes, Op *op) {
  relocate(nodes, &op->loc);
  for (int i = 0; i < op->result_count; i++) relocate(nodes, &op->results[i].loc);
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) relocate(nodes, &(*argument)->loc);
}

const Source *locate_at_nodes(Context *context, const Source *source, Op *module) {
  if (!memmem(source->text, source->size, NODE_COMMENT, strlen(NODE_COMMENT))) return NULL;
  Arena *scratch = arena_child(context->arena);
  NodeLines nodes = {0};
  VEC(const char *) names = {0};
  VEC_PUSH(scratch, &nodes.by_line, 0);
  for (char *rest = arena_printf(scratch, "%.*s", (int)source->size, source->text); rest;) {
    const char *name, *line = strsep(&rest, "\n");
    int number = node_of_line(line, &name);
    while (names.count < number) VEC_PUSH(scratch, &names, "");
    if (number) names.items[number - 1] = name;
    bool starts_function = !strncmp(line + strspn(line, " "), "func.func", strlen("func.func"));
    VEC_PUSH(scratch, &nodes.by_line, number ? number : starts_function ? 0 : VEC_LAST(nodes.by_line));
  }
  Text text = {.arena = context->arena};
  VEC_EACH (name, names) text_printf(&text, "%s\n", *name);
  nodes.source = ARENA_COPY(context->arena, Source, (&(Source){source->name, text_string(&text), text.size}), 1);
  for (Op *op = module; op; op = walk_next(module, op)) relocate_op(&nodes, op);
  arena_destroy(scratch);
  return nodes.source;
}

void print_weights_file(Text *out, const char *name) {
  text_add(out, "{-# external_resources: { sair: { weights: ");
  spell_string(out, name, strlen(name));
  text_add(out, " } } #-}\n");
}

const char *source_weights_file(Context *context, const Source *source, Location *loc) {
  static const char *const tokens[] = {"external_resources", ":", "{", "sair", ":", "{", "weights", ":"};
  if (!source->size || !memmem(source->text, source->size, *tokens, strlen(*tokens))) return NULL;
  int first_message = context->diags->count; // Errors are dropped here, since the parser will report them.
  Lexer lexer = lexer_make(context, source, 0, source->size);
  bool is_found = skip_to_resources(&lexer);
  for (int i = 0; is_found && i < COUNT_OF(tokens); i++) is_found = lex_accept(&lexer, tokens[i]);
  *loc = lex_location(&lexer);
  Text name = {.arena = context->arena};
  is_found = is_found && lex_string(&lexer, &name);
  context->diags->count = first_message;
  return is_found ? text_string(&name) : NULL;
}
