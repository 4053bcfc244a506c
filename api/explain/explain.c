// Shows each function as it will run. The listing has its loops, buffers and statements, the scheduler's reasons beside
// them, and the time that a call should take:
//   softmax, line 2
//         for i in 0..m, on threads                       // its iterations are independent
//           buffer e: f32[n], 16 KiB
//           for j in 0..n, 16 lanes                       // is the cheapest axis to load lanes along
//      4      e[i, j] = exp(X[i, j] - top[i])
// The drawing, for Graphviz, has a box for each statement, a cluster for each loop, and an edge for each value.
#include "api/explain/parts.h"

#include <string.h>

typedef struct {
  const ScheduledModule *scheduled;
  const ScheduleOptions *schedule;
  Map plans; // By program.
  Forecaster forecaster;
  Page page;
} Explainer;

// Listing

static void list_block(Explainer *e, const Block *block, int depth);

static bool carries_a_value(const PlanLoop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->kind == OP_FBY) return true;
  return false;
}

static bool holds_threads(const PlanLoop *loop) {
  if (loop->parallel) return true;
  VEC_EACH (statement, loop->body)
    if (statement->loop && holds_threads(statement->loop)) return true;
  return false;
}

static bool runs_at_one_point(const PlanLoop *loop) {
  return loop->span.range && range_is_one_point(loop->span.range->results);
}

static bool stays_serial(const Explainer *e, const PlanLoop *loop) {
  return loop->depth == 0 && !holds_threads(loop) && e->schedule->machine.threads != 1;
}

static bool stays_scalar(const PlanLoop *loop) {
  for (const PlanLoop *outer = loop; outer; outer = outer->parent)
    if (outer->vectorize) return false;
  VEC_EACH (statement, loop->body)
    if (statement->loop) return false;
  return true;
}

// Why a loop has no mark, where the scheduler has not said.
static const char *obstacle(const Explainer *e, const PlanLoop *loop) {
  if (e->scheduled->is_naive) return "the naive schedule was asked for";
  if (carries_a_value(loop)) return "each iteration needs the one before it";
  return "it follows the program's own decisions, or is too little work to pay";
}

static void list_loop(Explainer *e, PlanNames *names, const PlanLoop *loop, int depth) {
  bool is_serial = stays_serial(e, loop), is_scalar = stays_scalar(loop);
  const char *reason = map_get(e->schedule->reasons, loop->name);
  const char *label = arena_printf(names->context->arena, "%s%s%s", loop_label(names, loop),
                                   is_serial ? ", serial" : "", is_scalar ? ", scalar" : "");
  page_add(&e->page, (PageRow){depth, 0, label, !reason && (is_serial || is_scalar) ? obstacle(e, loop) : reason});
}

static const char *estimate_label(const Explainer *e, double seconds, Bottleneck bound) {
  Arena *arena = e->page.context->arena;
  if (bound == BOUND_UNKNOWN) return seconds_label(arena, seconds);
  return arena_printf(arena, "%s, bound by %s", seconds_label(arena, seconds), bound_name(bound));
}

// Null if the module has only one estimate, since that is then the call's, which comes last.
static const char *node_estimate(const Explainer *e, const PlanNode *node) {
  const Estimate *estimate = e->schedule->estimates->count > 1 ? map_get(e->schedule->estimates, node->op) : NULL;
  if (!estimate) return NULL;
  const char *label = estimate_label(e, estimate->cycles / e->schedule->machine.hertz, estimate->bound);
  return arena_printf(e->page.context->arena, "its loops take about %s", label);
}

static void list_node(Explainer *e, PlanNames *names, const PlanNode *node, int depth) {
  FormulaList formulas = node_formulas(names, node);
  VEC_EACH (formula, formulas) page_add(&e->page, (PageRow){depth, node->op->loc.line, *formula, NULL});
  VEC_LAST(e->page.rows).reasons = node_estimate(e, node);
  if (op_holds(node->op, OP_PROGRAM)) list_block(e, op_body(node->op), depth + 1);
}

static void list_body(Explainer *e, PlanNames *names, const PlanLoop *loop, int depth) {
  VEC_EACH (buffer, loop->buffers) {
    if ((*buffer)->external) continue;
    const char *label = buffer_label(names, &e->forecaster, *buffer);
    page_add(&e->page, (PageRow){depth, 0, label, map_get(e->schedule->reasons, (*buffer)->name)});
  }
  VEC_EACH (statement, loop->body) {
    if (statement->loop) {
      bool is_listed = !runs_at_one_point(statement->loop);
      if (is_listed) list_loop(e, names, statement->loop, depth);
      list_body(e, names, statement->loop, depth + is_listed);
    } else {
      list_node(e, names, statement->node, depth);
    }
  }
}

static void list_program(Explainer *e, const Op *program, int depth) {
  const Plan *plan = map_get(&e->plans, program);
  PlanNames names = names_of_plan(plan);
  list_body(e, &names, plan->root, depth);
}

// A branch that only chooses a value gets no rows, and neither does an arm that never runs.
static void list_branch(Explainer *e, const Op *branch, int depth) {
  Context *context = e->page.context;
  bool is_taken;
  if (compares_equal_indices(context->arena, NULL, if_condition(branch), &is_taken)) {
    if (is_taken || if_else(branch)) list_block(e, is_taken ? if_then(branch) : if_else(branch), depth);
    return;
  }
  int first = e->page.rows.count;
  const char *test = arena_printf(context->arena, "if %s", value_formula(context, if_condition(branch)));
  page_add(&e->page, (PageRow){depth, 0, test, NULL});
  list_block(e, if_then(branch), depth + 1);
  int second = e->page.rows.count;
  page_add(&e->page, (PageRow){depth, 0, "else", NULL});
  if (if_else(branch)) list_block(e, if_else(branch), depth + 1);
  if (e->page.rows.count == second + 1) e->page.rows.count = second == first + 1 ? first : second;
  Scalar holds;
  if (!typical_value(&e->forecaster, if_condition(branch), &holds)) return;
  int taken = holds ? first : second;
  if (taken < e->page.rows.count) e->page.rows.items[taken].reasons = "is what the given sizes select";
}

static void list_stage(Explainer *e, const Op *loop, int depth) {
  Context *context = e->page.context;
  bool is_outermost = !loop_is_stage(op_parent(loop));
  if (is_outermost && stage_is_first(loop))
    page_add(&e->page, (PageRow){depth, 0, pipeline_label(context, loop),
                                 map_get(e->schedule->reasons, stage_decision(loop).shared.name)});
  page_add(&e->page, (PageRow){depth + is_outermost, loop->loc.line, stage_label(context, loop), NULL});
  list_block(e, op_body(loop), depth + is_outermost + 1);
}

// Lists `variable = value` for a scalar, unless both sides read the same.
static void list_assignment(Explainer *e, const Value *variable, const Value *value, int line, int depth) {
  Context *context = e->page.context;
  const char *left = value_formula(context, variable), *right = value_formula(context, value);
  if (value->type->kind != TYPE_MEMREF && strcmp(left, right) != 0)
    page_add(&e->page, (PageRow){depth, line, arena_printf(context->arena, "%s = %s", left, right), NULL});
}

// The arrays that change places after each trip: `U.now, U.next = U.next, U.now`.
static void list_exchange(Explainer *e, const Op *loop, int depth) {
  Arena *arena = e->page.context->arena;
  Text left = {.arena = arena}, right = {.arena = arena};
  for (int i = 0; i < loop->result_count; i++) {
    if (for_carried(loop, i)->type->kind != TYPE_MEMREF) continue;
    const char *array = value_name(arena, for_carried(loop, i)), *next = value_name(arena, for_yielded(loop, i));
    if (!strcmp(array, next)) continue;
    text_printf(&left, "%s%s", left.size ? ", " : "", array);
    text_printf(&right, "%s%s", right.size ? ", " : "", next);
  }
  if (left.size)
    page_add(&e->page, (PageRow){depth, loop->loc.line, arena_printf(arena, "%s = %s", left.chars, right.chars), NULL});
}

// What a trip of an `scf.while` hands to the next: its variables, and perhaps the loop's test.
static void list_while_updates(Explainer *e, const Op *loop, int depth) {
  Context *context = e->page.context;
  const Block *test = op_body(loop), *trip = loop->regions[1].first;
  int line = trip->last->loc.line;
  for (int i = 0; i < loop->result_count; i++) {
    const Value *variable = while_forwarded(loop, i);
    if (!variable->op && variable->block == test)
      list_assignment(e, block_argument(trip, i), block_yielded(trip, variable->index), line, depth);
  }
  const Value *condition = while_condition(loop);
  if (condition->op || condition->block != test) return;
  const char *next = value_formula(context, block_yielded(trip, condition->index));
  page_add(&e->page, (PageRow){depth, line, arena_printf(context->arena, "repeat if %s", next), NULL});
}

static const char *plain_loop_reason(const Op *loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (loop_is_stage(op) && stage_decision(op).shared.steps) return "its steps overlap, in the pipeline below";
  return "runs as written, outside any Sair program";
}

static void list_plain_loop(Explainer *e, const Op *loop, int depth) {
  Context *context = e->page.context;
  int carried_count = loop->kind == OP_FOR ? loop->result_count : 0;
  for (int i = 0; i < carried_count; i++)
    list_assignment(e, for_carried(loop, i), for_init(loop, i), loop->loc.line, depth);
  bool has_threads = loop->kind == OP_PARALLEL && e->schedule->machine.threads != 1;
  const char *label =
      arena_printf(context->arena, "%s%s", plain_loop_label(context, loop), has_threads ? ", on threads" : "");
  page_add(&e->page, (PageRow){depth, loop->loc.line, label, plain_loop_reason(loop)});
  FOR_EACH_CHILD_BLOCK (block, loop) list_block(e, block, depth + 1);
  for (int i = 0; i < carried_count; i++)
    list_assignment(e, for_carried(loop, i), for_yielded(loop, i), for_yield(loop)->loc.line, depth + 1);
  if (loop->kind == OP_FOR) list_exchange(e, loop, depth + 1);
  if (loop->kind == OP_WHILE) list_while_updates(e, loop, depth + 1);
}

enum { MAX_CHECK_DEPTH = 6 };

// Whether `value` may differ between trips of `loop`. One that is more than `depth` ops away from its sources may.
static bool may_vary(const Op *loop, const Value *value, int depth) {
  if (!op_defines_inside(loop, value)) return false;
  const Op *op = value->op;
  if (!op || !depth || op->region_count || op_effects(op)) return true;
  for (int i = 0; i < op->operand_count; i++)
    if (may_vary(loop, op_operand(op, i), depth - 1)) return true;
  return false;
}

// Only a check that repeats takes any time, and one that is the same in every trip leaves its loop.
static void list_check(Explainer *e, const Op *check, int depth) {
  Context *context = e->page.context;
  const Op *loop = op_enclosing(check, OP_FOR);
  bool repeats = false;
  for (; loop && !repeats; loop = op_enclosing(loop, OP_FOR))
    repeats = may_vary(loop, assert_condition(check), MAX_CHECK_DEPTH);
  if (!repeats) return;
  const char *label = arena_printf(context->arena, "check %s", value_formula(context, assert_condition(check)));
  page_add(&e->page, (PageRow){depth, check->loc.line, label, NULL});
}

// The name of the model's node at `loc`, whose number stands in the margin. Null for a location in a text.
static const char *model_node(const Explainer *e, Location loc) {
  size_t size;
  const char *line = location_is_node(loc) ? location_line(loc, &size) : NULL;
  return line ? arena_printf(e->page.context->arena, "%.*s", (int)size, line) : NULL;
}

static void list_op(Explainer *e, const Op *op, int depth) {
  switch (op->kind) {
  case OP_PROGRAM: list_program(e, op, depth); break;
  case OP_IF:
    // A branch that only looks for the culprit of a failed check is no part of the work.
    if (!op_attr(op, MARK_RARE) || op_effects(op) != MAY_FAIL) list_branch(e, op, depth);
    break;
  case OP_FOR: (loop_is_stage(op) ? list_stage : list_plain_loop)(e, op, depth); break;
  case OP_PARALLEL:
  case OP_WHILE: list_plain_loop(e, op, depth); break;
  case OP_ALLOC:
  case OP_ALLOCA: page_add(&e->page, (PageRow){depth, op->loc.line, allocation_label(&e->forecaster, op), NULL}); break;
  case OP_ASSERT: list_check(e, op, depth); break;
  case OP_DEALLOC: break;
  default:
    if (op_has(op, WRITES))
      page_add(&e->page, (PageRow){depth, op->loc.line, effect_formula(e->page.context, op), model_node(e, op->loc)});
  }
}

static void list_block(Explainer *e, const Block *block, int depth) {
  FOR_EACH_OP (op, block) list_op(e, op, depth);
}

__attribute__((format(printf, 2, 3))) static void add_heading(Explainer *e, const char *format, ...) {
  Text text = {.arena = e->page.context->arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  page_add(&e->page, (PageRow){HEADING, 0, "", NULL});
  page_add(&e->page, (PageRow){HEADING, 0, text_string(&text), NULL});
}

static void list_machine(Explainer *e) {
  const Machine *machine = &e->schedule->machine;
  Arena *arena = e->page.context->arena;
  const char *threads = machine->threads == 0   ? "all threads"
                        : machine->threads == 1 ? "one thread"
                                                : arena_printf(arena, "%d threads", machine->threads);
  const char *line =
      arena_printf(arena, "%s: %d vector registers of %d bits, %s of L1, %s of L2, %s", e->scheduled->cpu,
                   machine->vector_registers, machine->vector_bits, bytes_label(arena, (double)machine->l1_bytes),
                   bytes_label(arena, (double)machine->l2_bytes), threads);
  page_add(&e->page, (PageRow){HEADING, 0, line, NULL});
}

static void list_forecast(Explainer *e, const Op *func) {
  Forecast forecast = forecast_call(&e->forecaster, func);
  double seconds = forecast_seconds(&e->forecaster, &forecast);
  Text text = {.arena = e->page.context->arena};
  if (seconds > 0)
    text_printf(&text, "takes an estimated %s", estimate_label(e, seconds, forecast_bound(&forecast)));
  else
    text_add(&text, forecast.first_unpriced ? "has no estimated time" : "has no loops that take time");
  if (seconds > 0 && has_guessed_sizes(&e->forecaster, func)) text_add(&text, ", at guessed sizes");
  if (forecast.first_unpriced)
    text_printf(&text, "%s line %d, which the scheduler did not price", seconds > 0 ? ", and more for" : " for",
                forecast.first_unpriced);
  add_heading(e, "%s %s", symbol_name(func), text.chars);
}

static bool is_shown(const Explainer *e, const Op *func) {
  const char *entry = e->scheduled->entry;
  if (func->kind != OP_FUNC || func_is_external(func)) return false;
  return !entry || !symbol_is_public(func) || !strcmp(symbol_name(func), entry);
}

static void list_module(Explainer *e, Text *out) {
  const Block *top = op_body(e->scheduled->module);
  list_machine(e);
  FOR_EACH_OP (op, top) {
    if (op->kind == OP_PROGRAM) {
      add_heading(e, "the program of line %d", op->loc.line);
      list_program(e, op, 0);
    } else if (is_shown(e, op)) {
      const char *node = model_node(e, op->loc);
      if (op->loc.column)
        add_heading(e, "%s, line %d", symbol_name(op), op->loc.line);
      else
        add_heading(e, "%s%s%s", symbol_name(op), node ? ", as for " : "", node ? node : "");
      FOR_EACH_CHILD_BLOCK (block, op) list_block(e, block, 0);
    }
  }
  FOR_EACH_OP (op, top)
    if (is_shown(e, op) && symbol_is_public(op)) list_forecast(e, op);
  page_write(&e->page, out);
}

// Drawing

typedef struct {
  Text *out;
  int number;
  PlanNames names;
} PlanDrawing;

static void add_quoted(Text *out, const char *label) {
  text_add(out, "\"");
  for (const char *at = label; *at; at++) text_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
  text_add(out, "\"");
}

static void draw_node(PlanDrawing *d, const PlanNode *node, const char *shape, const char *label) {
  text_printf(d->out, "p%d_%d [shape=%s, label=", d->number, node->id, shape);
  add_quoted(d->out, label);
  text_add(d->out, "];\n");
}

static void draw_statement(PlanDrawing *d, const PlanNode *node) {
  Text label = {.arena = d->out->arena};
  FormulaList formulas = node_formulas(&d->names, node);
  text_printf(&label, "line %d:", node->op->loc.line);
  VEC_EACH (formula, formulas) text_printf(&label, "%s %s", formula == formulas.items ? "" : ";", *formula);
  draw_node(d, node, "box", label.chars);
}

static void draw_body(PlanDrawing *d, const PlanLoop *loop) {
  VEC_EACH (statement, loop->body) {
    if (!statement->loop) {
      draw_statement(d, statement->node);
      continue;
    }
    if (runs_at_one_point(statement->loop)) {
      draw_body(d, statement->loop);
      continue;
    }
    text_printf(d->out, "subgraph cluster_%d_%d {\nlabel=", d->number, statement->loop->id);
    add_quoted(d->out, loop_label(&d->names, statement->loop));
    text_add(d->out, ";\n");
    draw_body(d, statement->loop);
    text_add(d->out, "}\n");
  }
}

static bool is_array(const PlanNode *node) { return node->kind == OP_FROM_MEMREF || node->kind == OP_TO_MEMREF; }

static bool is_drawn(const PlanNode *node) {
  return node_computes(node) || node_is_projection(node) || node->kind == OP_FBY || is_array(node);
}

// Appends statements of a `digraph`. Each plan in it needs a `number` of its own.
static void draw_plan(Text *out, const Plan *plan, int number) {
  PlanDrawing d = {out, number, names_of_plan(plan)};
  draw_body(&d, plan->root);
  VEC_EACH (buffer, plan->buffers)
    if ((*buffer)->external) draw_node(&d, (*buffer)->external, "cylinder", buffer_name(&d.names, *buffer));
  VEC_EACH (entry, plan->nodes) {
    const PlanNode *node = *entry;
    if (!is_drawn(node)) continue;
    if (!node_computes(node) && !is_array(node))
      draw_node(&d, node, "plain", strchr(op_infos[node->kind].name, '.') + 1);
    for (const PlanRead *input = node->inputs; input < node->inputs + node->input_count; input++)
      if (is_drawn(read_producer(input)))
        text_printf(out, "p%d_%d -> p%d_%d%s;\n", number, read_producer(input)->id, number, node->id,
                    input->is_cut ? " [style=dashed]" : "");
  }
}

static void draw_module(Explainer *e, OpList programs, Text *out) {
  text_add(out, "digraph {\nlabeljust=l;\n");
  for (int i = 0; i < programs.count; i++) {
    const Op *func = op_enclosing(programs.items[i], OP_FUNC);
    if (!func || is_shown(e, func)) draw_plan(out, map_get(&e->plans, programs.items[i]), i);
  }
  text_add(out, "}\n");
}

// The module

// Completing a program may copy the programs inside it, so the walk continues into the completed one.
static bool complete_programs(Explainer *e, OpList *programs) {
  Context *context = e->scheduled->context;
  survey_calls(context, e->scheduled->module);
  WALK_OPS (op, e->scheduled->module) {
    if (op->kind != OP_PROGRAM) continue;
    const Plan *plan = complete_program(context, context->arena, op);
    if (!plan) return false;
    map_put(&e->plans, op, plan);
    VEC_PUSH(context->arena, programs, op);
  }
  return true;
}

bool explain_module(const ScheduledModule *scheduled, bool as_graph, Text *out) {
  Context *context = scheduled->context;
  Explainer e = {scheduled, &scheduled->schedule, .plans.arena = context->arena, .page.context = context};
  OpList programs = {0};
  name_values(context, scheduled->module);
  if (!complete_programs(&e, &programs)) return false;
  e.forecaster = forecaster_make(scheduled);
  if (as_graph)
    draw_module(&e, programs, out);
  else
    list_module(&e, out);
  return true;
}
