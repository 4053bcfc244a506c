// The names under which an explanation shows arrays, scalars and indices: the user's, wherever the text has them. An
// array without a name is called after its line, as `t12`, and an index after its position, as `d1` or `i0`.
#include "api/explain/parts.h"

#include <ctype.h>
#include <string.h>

enum { MOST_STEPS = 8, MOST_LOOP_INDICES = 3 };

static const char *spell_title(Arena *arena, const char *title, Location loc) {
  if (!title) return arena_printf(arena, "t%d", loc.line);
  return isdigit((unsigned char)*title) ? arena_printf(arena, "%%%s", title) : title;
}

// The arguments of a function that the compiler makes have no names, so they are numbered.
static const char *argument_title(Arena *arena, const Value *value) {
  const Op *func = block_parent(value->block);
  if (!func || func->kind != OP_FUNC || value->block != op_body(func)) return NULL;
  const char *label = label_in(parameter_attrs(func, "arg_attrs", value->index));
  return label ? label : arena_printf(arena, "a%d", value->index);
}

const char *value_name(Arena *arena, const Value *value) {
  const char *title = value->type->kind == TYPE_MEMREF ? memref_user_name(value) : value->name;
  if (!title) title = argument_title(arena, value->type->kind == TYPE_MEMREF ? memref_root((Value *)value) : value);
  const Op *maker = value->op ? value->op : block_parent(value->block);
  if (title || value->op || maker->kind != OP_FOR || value->index) return spell_title(arena, title, maker->loc);
  int depth = 0;
  while ((maker = op_enclosing(maker, OP_FOR))) depth++;
  return arena_printf(arena, "i%d", depth);
}

// An interned title, then `title.2`, `title.3`, … `counts` says which names are taken, and each title's last number.
static const char *numbered(Context *context, Map *counts, const char *title) {
  int count = (int)map_get_int(counts, title);
  const char *name = title;
  while (map_get_int(counts, name))
    name = intern_string(context, arena_printf(context->arena, "%s.%d", title, ++count));
  map_put_int(counts, name, 1);
  map_put_int(counts, title, max_int(count, 1));
  return name;
}

// Naming what the passes left nameless

typedef struct {
  Context *context;
  Map counts; // How many values of the function have been given each title.
} FunctionTitles;

static const char *fresh_name(FunctionTitles *titles, const char *title, Location loc) {
  title = intern_string(titles->context, spell_title(titles->context->arena, title, loc));
  return numbered(titles->context, &titles->counts, title);
}

// A loop that a pass cuts into blocks gives its name to both parts. The loop over the blocks becomes `k.outer`.
static void rename_hidden_index(Arena *arena, const Op *inner, const char *name) {
  for (const Op *loop = op_parent(inner); name && loop; loop = op_parent(loop)) {
    if (loop->kind != OP_FOR && loop->kind != OP_PARALLEL) continue;
    VEC_EACH (index, op_body(loop)->arguments) {
      if (!loop_of_index(*index) || !(*index)->name || strcmp((*index)->name, name) != 0) continue;
      (*index)->name = arena_printf(arena, "%s.outer", name);
      rename_hidden_index(arena, loop, (*index)->name);
    }
  }
}

// Whether each trip combines the carried value with a term of its own.
static bool is_total(const Op *loop, int index) {
  const Op *step = for_yielded(loop, index)->op;
  Scalar constant;
  return step && step->operand_count == 2 && op_has(step, ELEMENTWISE) && op_lhs(step) == for_carried(loop, index) &&
         !value_constant(op_rhs(step), &constant);
}

// A carried value and the loop's result are one variable.
static void name_carried(FunctionTitles *titles, Op *loop) {
  for (int i = 0; i < loop->result_count; i++) {
    Value *carried = for_carried(loop, i), *result = op_result(loop, i);
    if (!carried->name) carried->name = result->name ? result->name : for_yielded(loop, i)->name;
    if (!carried->name) carried->name = fresh_name(titles, is_total(loop, i) ? "total" : NULL, loop->loc);
    if (!result->name) result->name = carried->name;
  }
}

// A program's result has the name of the statement that computes it.
static void name_results(FunctionTitles *titles, Op *program) {
  for (int i = 0; i < program->result_count; i++) {
    Value *result = op_result(program, i), *computed = op_operand(op_body(program)->last, i);
    if (!computed->name && value_is(computed, OP_MAP_REDUCE))
      computed->name = result->name ? result->name
                                    : fresh_name(titles, body_input(computed->op, computed->index)->name, program->loc);
    if (!result->name) result->name = computed->name;
  }
}

void name_values(Context *context, Op *module) {
  Arena *arena = context->arena;
  FunctionTitles titles = {context, {.arena = arena}};
  WALK_OPS (op, module) {
    if (op->kind == OP_FUNC) titles.counts = (Map){.arena = arena};
    if (op->kind == OP_PROGRAM) name_results(&titles, op);
    if (op->kind == OP_FOR) rename_hidden_index(arena, op, for_index(op)->name);
    if (op->kind == OP_FOR && !op_enclosing(op, OP_PROGRAM)) name_carried(&titles, op);
    for (int dim = 0; (op->kind == OP_MAP || op->kind == OP_MAP_REDUCE) && dim < domain_rank(op); dim++)
      rename_hidden_index(arena, op, body_coordinate(op, dim)->name);
    // The printer numbered this copy, which is better known by the array that it starts or packs.
    if (op->kind == OP_COPY && op->results->name && isdigit((unsigned char)*op->results->name))
      op->results->name = NULL;
  }
}

// The names within a plan

PlanNames names_of_plan(const Plan *plan) {
  Map empty = {.arena = plan->context->arena};
  PlanNames names = {plan->context, empty, empty, empty, empty, empty};
  FOR_EACH_OP (op, op_body(plan->program))
    if (op->kind == OP_FROM_SCALAR && op_source(op)->type->kind == TYPE_MEMREF)
      map_put(&names.outside, intern_string(plan->context, value_name(empty.arena, op_source(op))), op);
  return names;
}

// An array that gathers values before they are stored in an outer array of the same title is `C.local`. Further arrays
// of one title are `C.2`, `C.3`, …
static const char *claim_name(PlanNames *names, const void *key, const char *title, Location loc, bool is_buffer) {
  Arena *arena = names->context->arena;
  const char *name = intern_string(names->context, spell_title(arena, title, loc));
  bool is_local = map_get(&names->outside, name) || (!is_buffer && map_get(&names->buffers, name));
  if (is_buffer) map_put(&names->buffers, name, key);
  if (is_local) name = intern_string(names->context, arena_printf(arena, "%s.local", name));
  name = numbered(names->context, &names->taken, name);
  map_put(&names->arrays, key, name);
  return name;
}

const char *buffer_name(PlanNames *names, const Buffer *buffer) {
  Arena *arena = names->context->arena;
  const char *known = map_get(&names->arrays, buffer);
  if (known) return known;
  if (!buffer->external)
    return claim_name(names, buffer, buffer_user_name(arena, buffer), VEC_LAST(buffer->writes)->node->op->loc, true);
  const Value *memref = buffer->external->inputs[0].result->value;
  if (value_is(memref, OP_FROM_SCALAR)) return value_name(arena, op_source(memref->op));
  return spell_title(arena, buffer_user_name(arena, buffer), memref->op->loc);
}

// The result that this one merely initialises, delays or selects from; or null.
static const PlanResult *stands_for(const PlanResult *result) {
  const PlanNode *node = result->node;
  if (node->op->kind == OP_FBY) return node->inputs[1].result;
  if (op_is_projection(node->op)) return node->inputs[0].result;
  if (node->kind != OP_COPY || result->value->name) return NULL;
  VEC_EACH (read, result->reads)
    if ((*read)->user->kind == OP_FBY && *read == (*read)->user->inputs) return (*read)->user->results;
  return NULL;
}

const char *array_name(PlanNames *names, const PlanResult *result) {
  for (int step = 0; step < MAX_LOOPS && !result->buffer && stands_for(result); step++) result = stands_for(result);
  if (result->buffer) return buffer_name(names, result->buffer);
  const char *known = map_get(&names->arrays, result->value);
  return known ? known : claim_name(names, result->value, result_user_name(result), result->node->op->loc, false);
}

typedef struct {
  const PlanNode *node;
  int dim;
} NodeDimension;

static bool follow_readers(NodeDimension *at) {
  if (!at->node->result_count) return false;
  VEC_EACH (read, at->node->results->reads) {
    const Mapping *mapping = (*read)->mapping;
    if (at->dim >= mapping->count || mapping->exprs[at->dim]->kind != EXPR_DIM) continue;
    *at = (NodeDimension){(*read)->user, mapping->exprs[at->dim]->dim};
    return true;
  }
  return false;
}

static bool follow_producers(NodeDimension *at) {
  for (const PlanRead *read = at->node->inputs; read < at->node->inputs + at->node->input_count; read++) {
    for (int dim = 0; dim < read->mapping->count; dim++) {
      if (read->mapping->exprs[dim]->kind != EXPR_DIM || read->mapping->exprs[dim]->dim != at->dim) continue;
      *at = (NodeDimension){read_producer(read), dim};
      return true;
    }
  }
  return false;
}

// The user's name of a dimension, or null. A name such as `%arg0` was made up by MLIR's printer.
static const char *coordinate_name(NodeDimension at) {
  const char *name = at.node->op->region_count ? body_coordinate(at.node->op, at.dim)->name : NULL;
  const char *number = name && !strncmp(name, "arg", strlen("arg")) ? name + strlen("arg") : name;
  return name && !isdigit((unsigned char)*number) ? name : NULL;
}

// A copy has no indices of its own, so it takes those of the statement that it serves.
static NodeDimension origin(NodeDimension start) {
  bool (*const follow[])(NodeDimension *) = {follow_readers, follow_producers};
  NodeDimension found = start;
  for (int way = 0; way < COUNT_OF(follow); way++) {
    NodeDimension at = start;
    for (int step = 0; step < MOST_STEPS; step++) {
      if (coordinate_name(at)) return at;
      if (!found.node->op->region_count && at.node->op->region_count) found = at;
      if (!follow[way](&at)) break;
    }
  }
  return found;
}

static bool is_index_around(PlanNames *names, const PlanLoop *loop, const char *name) {
  for (const PlanLoop *outer = loop->parent; outer->parent; outer = outer->parent)
    if (map_get(&names->indices, outer) == name) return true;
  return false;
}

// The statements in a loop number their dimensions differently, so the first to ask names the loop's index for all.
static const char *loop_index(PlanNames *names, const PlanLoop *loop, NodeDimension over) {
  const char *name = map_get(&names->indices, loop);
  if (name) return name;
  int number = origin(over).dim;
  do name = intern_string(names->context, arena_printf(names->context->arena, "d%d", number++));
  while (is_index_around(names, loop, name));
  map_put(&names->indices, loop, name);
  return name;
}

const char *index_name(PlanNames *names, const PlanNode *node, int dim) {
  const char *name = coordinate_name(origin((NodeDimension){node, dim}));
  if (name) return intern_string(names->context, name);
  for (int depth = 0; depth < node->loop_count; depth++)
    if (loop_dims(node, depth) == UINT64_C(1) << dim)
      return loop_index(names, node->loops[depth], (NodeDimension){node, dim});
  return intern_string(names->context, arena_printf(names->context->arena, "d%d", dim));
}

typedef struct {
  const char *items[MOST_LOOP_INDICES];
  int count;
} IndexNameList;

static void add_indices(PlanNames *names, const PlanLoop *loop, const PlanLoop *inner, IndexNameList *list) {
  VEC_EACH (statement, inner->body) {
    if (statement->loop) add_indices(names, loop, statement->loop, list);
    for (int dim = 0; statement->node && dim < statement->node->rank && list->count < MOST_LOOP_INDICES; dim++) {
      if (!(loop_dims(statement->node, loop->depth) >> dim & 1)) continue;
      const char *name = index_name(names, statement->node, dim);
      int at = 0;
      while (at < list->count && list->items[at] != name) at++;
      if (at == list->count) list->items[list->count++] = name;
    }
  }
}

const char *loop_name(PlanNames *names, const PlanLoop *loop) {
  IndexNameList list = {0};
  add_indices(names, loop, loop, &list);
  Text indices = {.arena = names->context->arena};
  for (int i = 0; i < list.count; i++) text_printf(&indices, "%s%s", i ? "/" : "", list.items[i]);
  if (!list.count || !strcmp(indices.chars, loop->name)) return loop->name;
  return generated_name_stem(loop->name) ? indices.chars
                                         : arena_printf(indices.arena, "%s (%s)", loop->name, indices.chars);
}
