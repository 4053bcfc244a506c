// Finds what must be checked at run time, and the earliest place where the sizes for each check are known: the entry of
// the program, unless it computes them itself.
#include "lowering/loops/checks.h"

#include "sair/analysis/analysis.h"

// With a smaller step, a range too long to measure is also too long to run.
enum { HUGE_STEP = 1 << 20 };
enum { MAX_INDEX_DEPTH = 32 };

static uint64_t all_dims(const Node *node) { return first_dims(node->rank); }

static Check *check_create(Emitter *e, CheckKind kind, const Node *node, uint64_t dims, const Mapping *index) {
  Check *check = ARENA_NEW(e->arena, Check, 1);
  *check = (Check){
      .kind = kind, .node = node, .dims = dims, .sweep = sweep_create(e, node, node->loop_count), .index = index};
  for (int dim = 0; dim < node->rank; dim++) {
    if (!has_dim(dims, dim)) continue;
    check->looped |= mapping_dims(node->shape->dims[dim].dependency);
    if (node_range(node, dim)->kind == OP_PLACEHOLDER) check->looped |= UINT64_C(1) << dim;
  }
  for (int i = 0; index && i < index->count; i++)
    if (index->exprs[i]->operand_count) check->looped |= expr_dims(index->exprs[i]);
  return check;
}

// Once `looped` is final.
static void settle_point(Emitter *e, Check *check) {
  const Node *node = check->node;
  const Expr **exprs = ARENA_NEW(e->arena, const Expr *, node->rank);
  for (int dim = 0; dim < node->rank; dim++) {
    bool is_looped = has_dim(check->looped, dim);
    exprs[dim] = is_looped ? node->point->exprs[dim] : expr_dim(e->context, node->loop_count + dim);
    if (is_looped) sweep_need_mapping(&check->sweep, mapping_make(e->context, node->loop_count, &exprs[dim], 1));
  }
  check->point = mapping_make(e->context, node->loop_count + node->rank, exprs, node->rank);
  for (int dim = 0; dim < node->rank; dim++)
    if (has_dim(check->dims & ~check->looped, dim))
      sweep_need_span(&check->sweep, dimension_span(e, node, dim, check->point));
}

static void place(Emitter *e, Check *check) {
  Agenda *agenda = check->sweep.is_late ? agenda_at(e, check->node, check->sweep.depth) : &e->entry;
  VEC_PUSH(e->arena, &agenda->before, (Task){.check = check});
}

static Check *memref_check(Emitter *e, const Node *node, uint64_t dims, const Mapping *index, const Read *memref) {
  Check *check = check_create(e, CHECK_MEMREF, node, dims, index);
  check->memref = memref;
  if (memref->user == node) check->looped |= mapping_dims(memref->mapping);
  settle_point(e, check);
  sweep_need_result(&check->sweep, memref->result);
  return check;
}

// Checks the whole domain of a `from_memref` or `to_memref` at the entry, if it can.
static bool check_external(Emitter *e, const Node *node) {
  if (node->parallel_rank || node->loop_count) return false;
  for (int dim = 0; dim < node->rank; dim++)
    if (node_range(node, dim)->kind == OP_PLACEHOLDER) return false;
  Check *check =
      memref_check(e, node, all_dims(node), mapping_identity(e->context, node->rank, node->rank), node->inputs);
  if (!check->sweep.is_late) place(e, check);
  return !check->sweep.is_late;
}

// `mapping` leads from the domain of `node` to that of `result`.
static void guard_access(Emitter *e, const Map *covered, const Node *node, uint64_t dims, const Mapping *mapping,
                         const Result *result) {
  const Node *external = result->buffer ? result->buffer->external : NULL;
  if (external && !map_get(covered, external))
    place(e, memref_check(e, node, dims, mapping_compose(e->context, mapping, result->layout), external->inputs));
}

static bool can_check(const Emitter *e, const Read *read, int dim) {
  const Node *range = node_range(read_producer(read), dim);
  for (int i = 0; i < range->input_count; i++)
    if (!bound_is_readable(e->plan, read->user, range->inputs[i].result)) return false;
  return true;
}

static void check_value(Emitter *e, const Read *read, uint64_t dims) {
  const Node *value = read_producer(read);
  uint64_t suspects = 0;
  for (int dim = 0; dim < read->mapping->count; dim++)
    suspects |= (uint64_t)(read_may_overrun(read, dim) && can_check(e, read, dim)) << dim;
  if (!suspects) return;
  Check *check = check_create(e, CHECK_VALUE, read->user, dims, read->mapping);
  check->value = value;
  check->suspects = suspects;
  settle_point(e, check);
  const Mapping *point = mapping_compose(e->context, check->point, read->mapping);
  for (int dim = 0; dim < read->mapping->count; dim++)
    if (has_dim(suspects, dim)) sweep_need_span(&check->sweep, dimension_span(e, value, dim, point));
  place(e, check);
}

static void check_read(Emitter *e, const Map *covered, const Read *read, uint64_t dims) {
  check_value(e, read, dims);
  guard_access(e, covered, read->user, dims, read->mapping, read->result);
}

// How a value of a body depends on the point.
typedef enum { UNSEEN, CONSTANT, MONOTONE, IRREGULAR } Course;

static Course course_of(Map *courses, const Node *map, const Value *value, int depth) {
  if (value->block == op_body(map->op)) {
    if (value->index < map->rank) return MONOTONE;
    return map->inputs[value->index - map->rank].mapping->count ? IRREGULAR : CONSTANT;
  }
  const Op *op = value->op;
  if (!op || !is_index_arithmetic(op) || op_own_effects(op) || depth == MAX_INDEX_DEPTH) return IRREGULAR;
  Course course = map_get_int(courses, value);
  if (course != UNSEEN) return course;
  course = CONSTANT;
  for (int i = 0; i < op->operand_count; i++)
    course = max_int(course, course_of(courses, map, op_operand(op, i), depth + 1));
  VariableKind kind = space_define(&value_space, value).kind;
  bool is_erratic = kind == VARIABLE_FREE || kind == VARIABLE_REMAINDER || kind == VARIABLE_CHOICE;
  if (course == MONOTONE && is_erratic && depth) course = IRREGULAR;
  if (depth) map_put_int(courses, value, course);
  return course;
}

// Takes those bounds checks out of a body that a test of its domain's corners settles. So they come before anything is
// written, and do not depend on how the loops are tiled.
static void guard_body(Emitter *e, const Node *map) {
  LoopSkeleton assertions = {map->op, {.arena = e->arena}};
  Map courses = {.arena = e->arena};
  FOR_EACH_OP (op, op_body(map->op))
    if (op_attr(op, MARK_BOUNDS) && value_is(op_operand(op, 0), OP_CMPI) &&
        course_of(&courses, map, op_operand(op, 0), 0) != IRREGULAR)
      skeleton_add(&assertions, op);
  if (!assertions.needed.count) return;
  Check *check = check_create(e, CHECK_BODY, map, all_dims(map), NULL);
  check->assertions = assertions;
  settle_point(e, check);
  for (int i = 0; i < map->input_count; i++)
    if (skeleton_needs(&assertions, body_input(map->op, i))) sweep_need_result(&check->sweep, map->inputs[i].result);
  map_put(&e->early_assertions, map, &check->assertions);
  place(e, check);
}

// A range that depends on nothing is checked once.
static void check_range(Emitter *e, Map *covered, const Node *node, int dim) {
  const Node *range = node_range(node, dim);
  if (range->input_count < 2 || map_get(covered, range)) return;
  if (range->rank && dyn_range_step(range->op) < HUGE_STEP) return;
  if (!range->rank) map_put(covered, range, range);
  Check *check = check_create(e, CHECK_RANGE, node, mapping_dims(node->shape->dims[dim].dependency), NULL);
  check->looped = check->dims;
  settle_point(e, check);
  check->span = dimension_span(e, node, dim, check->point);
  sweep_need_span(&check->sweep, check->span);
  place(e, check);
}

// The bounds come first, since the other checks read them.
static void check_node(Emitter *e, Map *covered, const Node *node) {
  for (int i = 0; i < node->bound_count; i++)
    check_read(e, covered, &node->bounds[i], mapping_dims(node->bounds[i].mapping));
  for (int dim = 0; dim < node->rank; dim++) check_range(e, covered, node, dim);
  for (int i = 0; i < node->input_count; i++) check_read(e, covered, &node->inputs[i], all_dims(node));
  const Mapping *identity = mapping_identity(e->context, node->rank, node->rank);
  for (int r = 0; r < node->result_count; r++)
    guard_access(e, covered, node, all_dims(node), identity, &node->results[r]);
  if (node->kind == OP_MAP) guard_body(e, node);
  if (node->kind == OP_LOAD_FROM_MEMREF || node->kind == OP_STORE_TO_MEMREF)
    place(e, memref_check(e, node, all_dims(node), op_attr(node->op, "layout")->mapping, node->inputs));
}

void place_checks(Emitter *e) {
  Map covered = {.arena = e->arena};
  VEC_EACH (node, e->plan->nodes)
    if (((*node)->kind == OP_FROM_MEMREF || (*node)->kind == OP_TO_MEMREF) && check_external(e, *node))
      map_put(&covered, *node, *node);
  VEC_EACH (node, e->plan->sequence) check_node(e, &covered, *node);
}
