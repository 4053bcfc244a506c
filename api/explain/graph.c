#include "api/explain/graph.h"

#include "api/explain/formulas.h"
#include "api/explain/labels.h"

#include <string.h>

typedef struct {
  Text *out;
  int number;
  Names names;
} Drawing;

static void add_quoted(Text *out, const char *label) {
  text_add(out, "\"");
  for (const char *at = label; *at; at++) text_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
  text_add(out, "\"");
}

static void draw_node(Drawing *d, const Node *node, const char *shape, const char *label) {
  text_printf(d->out, "p%d_%d [shape=%s, label=", d->number, node->id, shape);
  add_quoted(d->out, label);
  text_add(d->out, "];\n");
}

static void draw_statement(Drawing *d, const Node *node) {
  Text label = {.arena = d->out->arena};
  FormulaList formulas = node_formulas(&d->names, node);
  text_printf(&label, "line %d:", node->op->loc.line);
  VEC_EACH (formula, formulas) text_printf(&label, "%s %s", formula == formulas.items ? "" : ";", *formula);
  draw_node(d, node, "box", label.chars);
}

static void draw_body(Drawing *d, const Loop *loop) {
  VEC_EACH (statement, loop->body) {
    if (!statement->loop) {
      draw_statement(d, statement->node);
      continue;
    }
    text_printf(d->out, "subgraph cluster_%d_%d {\nlabel=", d->number, statement->loop->id);
    add_quoted(d->out, loop_label(&d->names, statement->loop));
    text_add(d->out, ";\n");
    draw_body(d, statement->loop);
    text_add(d->out, "}\n");
  }
}

static bool is_array(const Node *node) { return node->kind == OP_FROM_MEMREF || node->kind == OP_TO_MEMREF; }

static bool is_drawn(const Node *node) {
  return node_computes(node) || node_is_projection(node) || node->kind == OP_FBY || is_array(node);
}

void draw_plan(Text *out, const Plan *plan, int number) {
  Drawing d = {out, number, names_of_plan(plan)};
  draw_body(&d, plan->root);
  VEC_EACH (buffer, plan->buffers)
    if ((*buffer)->external) draw_node(&d, (*buffer)->external, "cylinder", buffer_name(&d.names, *buffer));
  VEC_EACH (entry, plan->nodes) {
    const Node *node = *entry;
    if (!is_drawn(node)) continue;
    if (!node_computes(node) && !is_array(node))
      draw_node(&d, node, "plain", strchr(op_infos[node->kind].name, '.') + 1);
    for (const Read *input = node->inputs; input < node->inputs + node->input_count; input++)
      if (is_drawn(read_producer(input)))
        text_printf(out, "p%d_%d -> p%d_%d%s;\n", number, read_producer(input)->id, number, node->id,
                    input->is_cut ? " [style=dashed]" : "");
  }
}
