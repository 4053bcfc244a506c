// The text of a model says in comments which node the ops below stand for. Read back, they can be located there again.
//   // node 3, Conv '/conv1'
//   %5 = linalg.generic …
#include "frontend/mlir/grammar/printer.h"

#include <stdlib.h>
#include <string.h>

#define NODE_COMMENT "// node "
enum { MOST_NODES = 1 << 26 };

// Those of a model's nodes, by number.
static const char **split_lines(Arena *arena, const Source *source) {
  VEC(const char *) lines = {0};
  VEC_PUSH(arena, &lines, "");
  char *rest = arena_printf(arena, "%.*s", (int)source->size, source->text);
  while (rest) VEC_PUSH(arena, &lines, strsep(&rest, "\n"));
  return lines.items;
}

void print_node_comment(Printer *p, const Op *op) {
  if (op->kind == OP_FUNC) p->node = 0;
  if (op->kind == OP_FUNC || !location_is_node(op->loc) || op->loc.line == p->node) return;
  if (!p->node_names) p->node_names = split_lines(p->scratch, op->loc.source);
  p->node = op->loc.line;
  text_printf(p->out, NODE_COMMENT "%d, %s\n%*s", p->node, p->node_names[p->node], p->indent, "");
}

// The number in such a comment, or 0. `*name` is what follows it.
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
  const Source *source;
  VEC(int) by_line; // The latest node that a comment has named.
} Nodes;

static void relocate(const Nodes *nodes, Location *loc) {
  int line = loc->line < nodes->by_line.count ? loc->line : 0;
  if (loc->source) *loc = (Location){nodes->source, .line = nodes->by_line.items[line]};
}

static void relocate_op(const Nodes *nodes, Op *op) {
  relocate(nodes, &op->loc);
  for (int i = 0; i < op->result_count; i++) relocate(nodes, &op->results[i].loc);
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) relocate(nodes, &(*argument)->loc);
}

const Source *locate_at_nodes(Context *context, const Source *source, Op *module) {
  if (!memmem(source->text, source->size, NODE_COMMENT, strlen(NODE_COMMENT))) return NULL;
  Arena *scratch = arena_child(context->arena);
  Nodes nodes = {0};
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
