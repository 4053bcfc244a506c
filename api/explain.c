// The plan of each program, for people: a tree of loops with the scheduler's reasons beside them, or a graph.
//   for i, 64 times, on threads                // its iterations are independent
//     buffer weight: 4096xf32, 16 KiB          // one row stays in L1
//     for j, 4096 times, 16 lanes
//       line 4, weight: subf exp -> weight
#include "api/explain.h"

#include "api/job.h"
#include "api/pipeline.h"
#include "lowering/defaults/defaults.h"
#include "sair/analysis/aliasing.h"
#include "sair/dialects/standard.h"
#include "sair/ir/spelling.h"
#include "sair/support/integers.h"

#include <inttypes.h>
#include <string.h>

enum { REASON_COLUMN = 60, MOST_BODY_OPS = 8 };

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  bool as_graph;
  Map reasons;
  Text out;
  char *text;
} Explainer;

static const char *bytes_label(Arena *arena, double bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
  int unit = 0;
  for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
  return arena_printf(arena, "%.4g %s", bytes, units[unit]);
}

static const char *loop_label(Arena *arena, const Loop *loop) {
  Text label = {.arena = arena};
  const Span *span = &loop->span;
  text_printf(&label, "for %s", loop->name);
  if (span->tile && span->tile->kind == EXPR_DIM) {
    const Loop *tiles = loop;
    while (tiles->depth > span->tile->dim) tiles = tiles->parent;
    text_printf(&label, " in %s", tiles->name);
  }
  if (span->step > 1) text_printf(&label, ", step %" PRId64, span->step);
  if (span->max_count != DYNAMIC)
    text_printf(&label, ", %s%" PRId64 " times", span->tile ? "up to " : "", span->max_count);
  if (loop->parallel) text_add(&label, ", on threads");
  if (loop->vectorize) text_printf(&label, ", %" PRId64 " lanes", loop->vectorize);
  if (loop->unroll) text_printf(&label, ", unrolled by %" PRId64, loop->unroll);
  return text_string(&label);
}

static const char *buffer_label(Context *context, const Buffer *buffer) {
  Text label = {.arena = context->arena};
  text_printf(&label, "buffer %s: ", buffer->name);
  double bytes = type_is_scalar(buffer->element) ? type_bytes(buffer->element) : 0;
  for (int dim = 0; dim < buffer->rank; dim++) {
    int64_t count = buffer->extents[dim].max_count;
    text_add(&label, count == DYNAMIC ? "?x" : arena_printf(context->arena, "%" PRId64 "x", count));
    bytes *= count == DYNAMIC ? 0 : (double)count;
  }
  spell_type(&label, buffer->element);
  text_printf(&label, ", %s", bytes > 0 ? bytes_label(context->arena, bytes) : "sized at run time");
  return text_string(&label);
}

static const char *without_dialect(const char *name) {
  const char *dot = strchr(name, '.');
  return dot ? dot + 1 : name;
}

static void add_computation(Text *label, const Node *node) {
  int count = 0;
  if (!node->is_copy && node->op->region_count) {
    FOR_EACH_OP (op, op_body(node->op)) {
      if (op->kind == OP_CONSTANT || op_has(op, TERMINATOR) || ++count > MOST_BODY_OPS) continue;
      text_printf(label, " %s", without_dialect(op->name));
    }
  }
  if (count > MOST_BODY_OPS) text_printf(label, " and %d more", count - MOST_BODY_OPS);
  if (!count) text_printf(label, " %s", without_dialect(op_infos[node->kind].name));
}

static const char *node_label(Arena *arena, const Node *node) {
  Text label = {.arena = arena};
  const char *name = node->op->result_count ? op_result(node->op, 0)->name : NULL;
  text_printf(&label, "line %d%s%s:", node->op->loc.line, name ? ", " : "", name ? name : "");
  add_computation(&label, node);
  for (int i = 0; i < node->result_count; i++)
    text_printf(&label, "%s %s", i ? "," : " ->", node->results[i].buffer ? node->results[i].buffer->name : "register");
  return text_string(&label);
}

static bool carries_a_value(const Loop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->kind == OP_FBY) return true;
  return false;
}

static bool holds_threads(const Loop *loop) {
  if (loop->parallel) return true;
  VEC_EACH (statement, loop->body)
    if (statement->loop && holds_threads(statement->loop)) return true;
  return false;
}

static bool stays_serial(const Explainer *e, const Loop *loop) {
  return loop->depth == 0 && !holds_threads(loop) && e->compilation.options.threads != 1;
}

static bool stays_scalar(const Loop *loop) {
  for (const Loop *outer = loop; outer; outer = outer->parent)
    if (outer->vectorize) return false;
  VEC_EACH (statement, loop->body)
    if (statement->loop) return false;
  return true;
}

// Why a loop has no mark, where the scheduler has not said.
static const char *obstacle(const Explainer *e, const Loop *loop) {
  if (e->compilation.options.naive) return "the naive schedule was asked for";
  if (carries_a_value(loop)) return "each iteration needs the one before it";
  return "it follows the program's own decisions, or is too little work to pay";
}

static void add_line(Explainer *e, int depth, const char *label, const char *reason) {
  int indent = 2 * depth + 2, gap = (int)max_int(REASON_COLUMN - indent - (int64_t)strlen(label), 2);
  text_printf(&e->out, "%*s%s", indent, "", label);
  if (reason) text_printf(&e->out, "%*s// %s", gap, "", reason);
  text_add(&e->out, "\n");
}

static void list_loop(Explainer *e, const Loop *loop) {
  bool is_serial = stays_serial(e, loop), is_scalar = stays_scalar(loop);
  const char *reason = map_get(&e->reasons, loop->name);
  const char *label = arena_printf(e->out.arena, "%s%s%s", loop_label(e->out.arena, loop), is_serial ? ", serial" : "",
                                   is_scalar ? ", scalar" : "");
  add_line(e, loop->depth, label, !reason && (is_serial || is_scalar) ? obstacle(e, loop) : reason);
}

static void list_body(Explainer *e, const Loop *loop) {
  Context *context = e->compilation.context;
  VEC_EACH (buffer, loop->buffers)
    if (!(*buffer)->external)
      add_line(e, loop->depth + 1, buffer_label(context, *buffer), map_get(&e->reasons, (*buffer)->name));
  VEC_EACH (statement, loop->body) {
    if (statement->loop) {
      list_loop(e, statement->loop);
      list_body(e, statement->loop);
    } else {
      add_line(e, loop->depth + 1, node_label(context->arena, statement->node), NULL);
    }
  }
}

static void list_plan(Explainer *e, const Plan *plan) {
  const Op *func = op_enclosing(plan->program, OP_FUNC);
  text_printf(&e->out, "\n%s, line %d%s\n", func ? symbol_name(func) : "the module", plan->program->loc.line,
              op_enclosing(plan->program, OP_IF) ? ", under a condition" : "");
  list_body(e, plan->root);
}

static void list_machine(Explainer *e) {
  const CodegenOptions *codegen = &e->compilation.codegen;
  const Machine *machine = &codegen->machine;
  Arena *arena = e->out.arena;
  text_printf(&e->out, "%s: %d vector registers of %d bits, %s of L1, %s of L2, %s\n", codegen->target.cpu,
              machine->vector_registers, machine->vector_bits, bytes_label(arena, (double)machine->l1_bytes),
              bytes_label(arena, (double)machine->l2_bytes),
              machine->threads == 0   ? "all threads"
              : machine->threads == 1 ? "one thread"
                                      : arena_printf(arena, "%d threads", machine->threads));
}

static void add_quoted(Text *out, const char *label) {
  text_add(out, "\"");
  for (const char *at = label; *at; at++) text_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
  text_add(out, "\"");
}

static void draw_node(Explainer *e, int program, const Node *node, const char *shape, const char *label) {
  text_printf(&e->out, "p%d_%d [shape=%s, label=", program, node->id, shape);
  add_quoted(&e->out, label);
  text_add(&e->out, "];\n");
}

static void draw_body(Explainer *e, int program, const Loop *loop) {
  VEC_EACH (statement, loop->body) {
    if (!statement->loop) {
      draw_node(e, program, statement->node, "box", node_label(e->out.arena, statement->node));
      continue;
    }
    text_printf(&e->out, "subgraph cluster_%d_%d {\nlabel=", program, statement->loop->id);
    add_quoted(&e->out, loop_label(e->out.arena, statement->loop));
    text_add(&e->out, ";\n");
    draw_body(e, program, statement->loop);
    text_add(&e->out, "}\n");
  }
}

static bool is_drawn(const Node *node) {
  return node_computes(node) || node_is_projection(node) || node->kind == OP_FBY || node->kind == OP_FROM_MEMREF ||
         node->kind == OP_TO_MEMREF;
}

static void draw_plan(Explainer *e, int program, const Plan *plan) {
  draw_body(e, program, plan->root);
  VEC_EACH (entry, plan->nodes) {
    const Node *node = *entry;
    if (!is_drawn(node)) continue;
    const Attr *buffer = op_attr(node->op, "buffer_name");
    if (!node_computes(node))
      draw_node(e, program, node, buffer ? "cylinder" : "plain",
                buffer ? buffer->string : without_dialect(op_infos[node->kind].name));
    for (const Read *input = node->inputs; input < node->inputs + node->input_count; input++)
      if (is_drawn(read_producer(input)))
        text_printf(&e->out, "p%d_%d -> p%d_%d%s;\n", program, read_producer(input)->id, program, node->id,
                    input->is_cut ? " [style=dashed]" : "");
  }
}

static bool explain_programs(Explainer *e) {
  const Compilation *c = &e->compilation;
  survey_calls(c->context, c->module);
  OpList programs = op_collect(c->context->arena, c->module, OP_PROGRAM);
  for (int i = 0; i < programs.count; i++) {
    const Op *func = op_enclosing(programs.items[i], OP_FUNC);
    bool is_another_entry =
        c->entry && func && symbol_is_public(func) && strcmp(symbol_name(func), c->entry->signature.name) != 0;
    if (is_another_entry) continue;
    const Plan *plan = complete_program(c->context, c->context->arena, programs.items[i]);
    if (!plan) return false;
    if (e->as_graph)
      draw_plan(e, i, plan);
    else
      list_plan(e, plan);
  }
  if (!programs.count && !e->as_graph) text_add(&e->out, "\nThere is no Sair program, so all loops run as written.\n");
  return true;
}

static bool explain(Context *context, void *data) {
  Explainer *e = data;
  Compilation *c = &e->compilation;
  e->out.arena = e->reasons.arena = context->arena;
  c->reasons = &e->reasons;
  if (!compilation_begin(c, context, program_read(context, e->program)) || !compilation_import(c) ||
      !compilation_schedule(c))
    return false;
  if (e->as_graph)
    text_add(&e->out, "digraph {\nlabeljust=l;\n");
  else
    list_machine(e);
  if (!explain_programs(e)) return false;
  if (e->as_graph) text_add(&e->out, "}\n");
  return job_export_text(context, &e->out, &e->text);
}

char *compilation_explain(const Compilation *c, const SairProgram *program, bool as_graph, SairError **error) {
  Explainer e = {.program = program, .compilation = *c, .as_graph = as_graph};
  job_run(explain, &e, &c->options, error);
  return e.text;
}

char *sair_program_explain(const SairProgram *program, const SairOptions *options, bool as_graph, SairError **error) {
  Compilation c = {0};
  return compilation_configure(&c, program, options, error) ? compilation_explain(&c, program, as_graph, error) : NULL;
}
