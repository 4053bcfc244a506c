// Run-time checks of a plan's accesses, which turn what would be a wild access into a fault with a message. Each goes
// to the earliest place where its sizes are known: the entry of the program, unless the program computes them.
//
// A check looks at the far corner of a node's domain, and only if the domain has one. It loops over just the dimensions
// that other sizes vary with, so a rectangle costs a few comparisons, and a triangle a few for each row:
//   scf.if (%m != 0 && %n != 0) { cf.assert (%m <= dim %A, 0);  cf.assert (%n <= dim %A, 1) }
#include "lowering/loops/emitter.h"

typedef enum {
  CHECK_MEMREF, // `index` lies inside `memref`.
  CHECK_VALUE,  // Entries `suspects` of `index` lie inside the domain of `value`.
  CHECK_BODY,   // The `assertions` of a body hold.
  CHECK_RANGE,  // The length of `span` fits an `index`.
} CheckKind;

struct PlannedCheck {
  CheckKind kind;
  const PlanNode *node;
  uint64_t dims;   // The dimensions that it covers: all, unless it guards the bounds of the others.
  uint64_t looped; // Of those, the ones that it visits point by point. It takes the rest at their last point.
  SubNest subnest;
  const Mapping *point; // The dimensions over the node's loops, followed by an axis for each dimension.

  const Mapping *index; // Over the node's dimensions.
  const PlanRead *memref;
  const PlanNode *value;
  uint64_t suspects;
  LoopSkeleton assertions;
  const Span *span;
};

static bool has_dim(uint64_t dims, int dim) { return dims >> dim & 1; }

// Planning

// With a smaller step, a range whose length overflows would take too long to run anyway.
enum { HUGE_STEP = 1 << 20 };
enum { MAX_INDEX_DEPTH = 32 };

static uint64_t all_dims(const PlanNode *node) { return first_dims(node->rank); }

static PlannedCheck *check_create(PlanEmitter *e, CheckKind kind, const PlanNode *node, uint64_t dims,
                                  const Mapping *index) {
  PlannedCheck *check = ARENA_NEW(e->arena, PlannedCheck, 1);
  *check = (PlannedCheck){
      .kind = kind, .node = node, .dims = dims, .subnest = subnest_create(e, node, node->loop_count), .index = index};
  for (int dim = 0; dim < node->rank; dim++) {
    if (!has_dim(dims, dim)) continue;
    check->looped |= mapping_dims(node->shape->dims[dim].dependency);
    if (node_range(node, dim)->kind == OP_PLACEHOLDER) check->looped |= UINT64_C(1) << dim;
  }
  for (int i = 0; index && i < index->count; i++)
    if (index->exprs[i]->operand_count) check->looped |= expr_dims(index->exprs[i]);
  return check;
}

// Sets `check->point`, once `check->looped` is final.
static void plan_point(PlanEmitter *e, PlannedCheck *check) {
  const PlanNode *node = check->node;
  const Expr **exprs = ARENA_NEW(e->arena, const Expr *, node->rank);
  for (int dim = 0; dim < node->rank; dim++) {
    bool is_looped = has_dim(check->looped, dim);
    exprs[dim] = is_looped ? node->point->exprs[dim] : expr_dim(e->context, node->loop_count + dim);
    if (is_looped) subnest_need_mapping(&check->subnest, mapping_make(e->context, node->loop_count, &exprs[dim], 1));
  }
  check->point = mapping_make(e->context, node->loop_count + node->rank, exprs, node->rank);
  for (int dim = 0; dim < node->rank; dim++)
    if (has_dim(check->dims & ~check->looped, dim))
      subnest_need_span(&check->subnest, dimension_span(e, node, dim, check->point));
}

static void place_check(PlanEmitter *e, PlannedCheck *check) {
  Agenda *agenda = check->subnest.is_late ? agenda_at(e, check->node, check->subnest.depth) : &e->entry;
  VEC_PUSH(e->arena, &agenda->before, (AgendaItem){.check = check});
}

static PlannedCheck *memref_check(PlanEmitter *e, const PlanNode *node, uint64_t dims, const Mapping *index,
                                  const PlanRead *memref) {
  PlannedCheck *check = check_create(e, CHECK_MEMREF, node, dims, index);
  check->memref = memref;
  if (memref->user == node) check->looped |= mapping_dims(memref->mapping);
  plan_point(e, check);
  subnest_need_result(&check->subnest, memref->result);
  return check;
}

// Checks the whole domain of a `from_memref` or `to_memref` at the entry. Returns false if its sizes are not known
// there.
static bool check_external(PlanEmitter *e, const PlanNode *node) {
  if (node->parallel_rank || node->loop_count) return false;
  for (int dim = 0; dim < node->rank; dim++)
    if (node_range(node, dim)->kind == OP_PLACEHOLDER) return false;
  PlannedCheck *check =
      memref_check(e, node, all_dims(node), mapping_identity(e->context, node->rank, node->rank), node->inputs);
  if (!check->subnest.is_late) place_check(e, check);
  return !check->subnest.is_late;
}

// Checks an access to `result`, if that lies in a memref that is not `covered` already. `mapping` leads from the domain
// of `node` to that of `result`.
static void guard_access(PlanEmitter *e, const Map *covered, const PlanNode *node, uint64_t dims,
                         const Mapping *mapping, const PlanResult *result) {
  const PlanNode *external = result->buffer ? result->buffer->external : NULL;
  if (external && !map_get(covered, external))
    place_check(e, memref_check(e, node, dims, mapping_compose(e->context, mapping, result->layout), external->inputs));
}

static bool can_check(const PlanEmitter *e, const PlanRead *read, int dim) {
  const PlanNode *range = node_range(read_producer(read), dim);
  for (int i = 0; i < range->input_count; i++)
    if (!bound_is_readable(e->plan, read->user, range->inputs[i].result)) return false;
  return true;
}

static void check_value(PlanEmitter *e, const PlanRead *read, uint64_t dims) {
  const PlanNode *value = read_producer(read);
  uint64_t suspects = 0;
  for (int dim = 0; dim < read->mapping->count; dim++)
    suspects |= (uint64_t)(read_may_overrun(read, dim) && can_check(e, read, dim)) << dim;
  if (!suspects) return;
  PlannedCheck *check = check_create(e, CHECK_VALUE, read->user, dims, read->mapping);
  check->value = value;
  check->suspects = suspects;
  plan_point(e, check);
  const Mapping *point = mapping_compose(e->context, check->point, read->mapping);
  for (int dim = 0; dim < read->mapping->count; dim++)
    if (has_dim(suspects, dim)) subnest_need_span(&check->subnest, dimension_span(e, value, dim, point));
  place_check(e, check);
}

static void check_read(PlanEmitter *e, const Map *covered, const PlanRead *read, uint64_t dims) {
  check_value(e, read, dims);
  guard_access(e, covered, read->user, dims, read->mapping, read->result);
}

// How a value of a body depends on the point.
typedef enum { UNSEEN, CONSTANT, MONOTONE, IRREGULAR } Variation;

static Variation variation_of(Map *variations, const PlanNode *map, const Value *value, int depth) {
  if (value->block == op_body(map->op)) {
    if (value->index < map->rank) return MONOTONE;
    return map->inputs[value->index - map->rank].mapping->count ? IRREGULAR : CONSTANT;
  }
  const Op *op = value->op;
  if (!op || !is_index_arithmetic(op) || op_own_effects(op) || depth == MAX_INDEX_DEPTH) return IRREGULAR;
  Variation variation = map_get_int(variations, value);
  if (variation != UNSEEN) return variation;
  variation = CONSTANT;
  for (int i = 0; i < op->operand_count; i++)
    variation = max_int(variation, variation_of(variations, map, op_operand(op, i), depth + 1));
  VariableDefinition definition;
  space_define(&value_space, value, &definition);
  VariableKind kind = definition.kind;
  bool is_erratic = kind == VARIABLE_FREE || kind == VARIABLE_REMAINDER || kind == VARIABLE_CHOICE;
  if (variation == MONOTONE && is_erratic && depth) variation = IRREGULAR;
  if (depth) map_put_int(variations, value, variation);
  return variation;
}

// Takes out of a body those bounds checks that a test of its domain's corners decides. They then come before anything
// is written, and do not depend on how the loops are tiled.
static void guard_body(PlanEmitter *e, const PlanNode *map) {
  LoopSkeleton assertions = {map->op, {.arena = e->arena}};
  Map variations = {.arena = e->arena};
  FOR_EACH_OP (op, op_body(map->op))
    if (op_attr(op, MARK_BOUNDS) && value_is(assert_condition(op), OP_CMPI) &&
        variation_of(&variations, map, assert_condition(op), 0) != IRREGULAR)
      skeleton_add(&assertions, op);
  if (!assertions.needed.count) return;
  PlannedCheck *check = check_create(e, CHECK_BODY, map, all_dims(map), NULL);
  check->assertions = assertions;
  plan_point(e, check);
  for (int i = 0; i < map->input_count; i++)
    if (skeleton_needs(&assertions, body_input(map->op, i)))
      subnest_need_result(&check->subnest, map->inputs[i].result);
  map_put(&e->early_assertions, map, &check->assertions);
  place_check(e, check);
}

// Checks that the length of a range does not overflow. A range that depends on no dimension is checked once.
static void check_range(PlanEmitter *e, Map *covered, const PlanNode *node, int dim) {
  const PlanNode *range = node_range(node, dim);
  if (range->input_count < 2 || map_get(covered, range)) return;
  if (range->rank && dyn_range_step(range->op) < HUGE_STEP) return;
  if (!range->rank) map_put(covered, range, range);
  PlannedCheck *check = check_create(e, CHECK_RANGE, node, mapping_dims(node->shape->dims[dim].dependency), NULL);
  check->looped = check->dims;
  plan_point(e, check);
  check->span = dimension_span(e, node, dim, check->point);
  subnest_need_span(&check->subnest, check->span);
  place_check(e, check);
}

// The bounds come first, since the other checks read them.
static void check_node(PlanEmitter *e, Map *covered, const PlanNode *node) {
  for (int i = 0; i < node->bound_count; i++)
    check_read(e, covered, &node->bounds[i], mapping_dims(node->bounds[i].mapping));
  for (int dim = 0; dim < node->rank; dim++) check_range(e, covered, node, dim);
  for (int i = 0; i < node->input_count; i++) check_read(e, covered, &node->inputs[i], all_dims(node));
  const Mapping *identity = mapping_identity(e->context, node->rank, node->rank);
  for (int r = 0; r < node->result_count; r++)
    guard_access(e, covered, node, all_dims(node), identity, &node->results[r]);
  if (node->kind == OP_MAP) guard_body(e, node);
  if (node->kind == OP_LOAD_FROM_MEMREF || node->kind == OP_STORE_TO_MEMREF)
    place_check(e, memref_check(e, node, all_dims(node), op_attr(node->op, "layout")->mapping, node->inputs));
}

void place_checks(PlanEmitter *e) {
  Map covered = {.arena = e->arena};
  VEC_EACH (node, e->plan->nodes)
    if (((*node)->kind == OP_FROM_MEMREF || (*node)->kind == OP_TO_MEMREF) && check_external(e, *node))
      map_put(&covered, *node, *node);
  VEC_EACH (node, e->plan->sequence) check_node(e, &covered, *node);
}

// Emitting

static const char *describe_memref(PlanEmitter *e, Value *memref) {
  const Value *root = memref_root(memref);
  bool is_argument = root->block && block_parent(root->block)->kind == OP_FUNC && !root->block->prev;
  const char *view = root == memref ? "" : "a view of ";
  if (is_argument && !root->name) return arena_printf(e->arena, "%sargument 'arg%d'", view, root->index);
  if (!root->name) return "a memref";
  return arena_printf(e->arena, is_argument ? "%sargument '%s'" : "%s'%%%s'", view, root->name);
}

// A position is negative only if the program has blocked a range by hand, and wrongly.
static void require_within(PlanEmitter *e, const PlannedCheck *check, const Mapping *over_loops, int dim,
                           const char *name, Value *size) {
  Value *position = expr_axis(e, over_loops->exprs[dim]).position;
  if (expr_contains(check->index->exprs[dim], EXPR_UNSTRIPE) && !value_is_nonnegative(position))
    build_check(&e->b, CMPI_SGE, position, build_index(&e->b, 0),
                "%s is accessed at index {0} of dimension %d, before its start", name, dim);
  build_check(&e->b, CMPI_SLE, build_binary_int(&e->b, OP_ADDI, position, 1), size,
              "%s is too small: dimension %d has size {1}, but the program needs {0}", name, dim);
}

static void emit_memref_check(PlanEmitter *e, const PlannedCheck *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  Value *memref = emit_read(e, check->memref);
  for (int dim = 0; dim < index->count; dim++)
    require_within(e, check, index, dim, describe_memref(e, memref), build_dim(&e->b, memref, dim));
}

static void emit_value_check(PlanEmitter *e, const PlannedCheck *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  const char *name = arena_printf(e->arena, "the value defined on line %d", check->value->op->loc.line);
  for (int dim = 0; dim < index->count; dim++) {
    if (!has_dim(check->suspects, dim)) continue;
    LoopAxis axis = span_axis(e, dimension_span(e, check->value, dim, index));
    require_within(e, check, index, dim, name, axis_count(&e->b, &axis));
  }
}

// Plain loops over the coordinates that the assertions mention, which `hoist_checks` then puts behind a test.
static void emit_body_check(PlanEmitter *e, const PlannedCheck *check) {
  Builder *b = &e->b;
  const PlanNode *map = check->node;
  Map copies = {.arena = e->arena};
  for (int i = 0; i < map->input_count; i++)
    if (skeleton_needs(&check->assertions, body_input(map->op, i)))
      map_put(&copies, body_input(map->op, i), emit_read(e, &map->inputs[i]));
  OpList loops = {0};
  for (int dim = 0; dim < map->rank; dim++) {
    if (!skeleton_needs(&check->assertions, body_coordinate(map->op, dim))) continue;
    LoopAxis axis = expr_axis(e, check->point->exprs[dim]);
    if (!has_dim(check->looped, dim)) {
      Value *upper = build_binary(b, OP_ADDI, axis.lower, axis.length);
      VEC_PUSH(e->arena, &loops, build_for_begin(b, axis.lower, upper, build_index(b, axis.step), NULL, 0));
    }
    map_put(&copies, body_coordinate(map->op, dim),
            has_dim(check->looped, dim) ? axis_coordinate(b, &axis) : for_index(VEC_LAST(loops)));
  }
  build_block_skeleton(b, &check->assertions, op_body(map->op), &copies);
  while (loops.count) build_for_end(b, VEC_POP(&loops), NULL);
}

static void emit_range_check(PlanEmitter *e, const PlannedCheck *check) {
  e->b.loc = check->span->range->op->loc;
  LoopAxis axis = span_axis(e, check->span);
  Value *fits = build_compare(&e->b, CMPI_SGE, axis.length, axis.offset);
  build_assert(&e->b, fits, "the bounds of the range lie 2^63 or more apart");
}

// Moves the dimensions that are not looped over to their last points. Returns whether they all have one.
static Value *go_to_corner(PlanEmitter *e, const PlannedCheck *check) {
  Builder *b = &e->b;
  const PlanNode *node = check->node;
  Value *exists = build_bool(b, true);
  for (int dim = 0; dim < node->rank; dim++) {
    if (!has_dim(check->dims & ~check->looped, dim)) continue;
    LoopAxis axis = span_axis(e, dimension_span(e, node, dim, check->point));
    exists = build_binary(b, OP_ANDI, exists, build_compare(b, CMPI_NE, axis.length, axis.offset));
    e->axes[node->loop_count + dim] = axis_at(b, axis, build_binary_int(b, OP_ADDI, axis_count(b, &axis), -1));
  }
  return exists;
}

void check_emit(PlanEmitter *e, PlannedCheck *check) {
  e->b.loc = check->node->op->loc;
  subnest_begin(e, &check->subnest, NULL);
  Value *exists = go_to_corner(e, check);
  Op *guard = value_equals(exists, -1) ? NULL : build_if_begin(&e->b, exists, NULL, 0);
  switch (check->kind) {
  case CHECK_MEMREF: emit_memref_check(e, check); break;
  case CHECK_VALUE: emit_value_check(e, check); break;
  case CHECK_BODY: emit_body_check(e, check); break;
  case CHECK_RANGE: emit_range_check(e, check); break;
  }
  if (guard) build_if_end(&e->b, guard, NULL);
  subnest_end(e, &check->subnest, NULL);
}
