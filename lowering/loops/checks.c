// A check looks at the far corner of a node's domain, and only if the domain has one. It loops over the dimensions that
// other sizes vary with, and over no others, so a rectangle costs a few comparisons and a triangle a few for each row:
//   scf.if (%m != 0 && %n != 0) { cf.assert (%m <= dim %A, 0);  cf.assert (%n <= dim %A, 1) }
#include "lowering/loops/checks.h"

#include "lowering/loops/reach.h"
#include "lowering/loops/sweep.h"

#include <inttypes.h>
#include <string.h>

struct Check {
  const Node *node;
  uint64_t dims;   // Those whose points it is about: all, unless it guards the bounds of the others.
  uint64_t looped; // Those of them that it visits point by point. It takes the others at their last point.
  Sweep sweep;
  const Mapping *point; // The dimensions over the node's loops, followed by an axis for each dimension.

  // What must hold: `index` lies inside `memref`, or inside the domain of `value`; or `reaches` stay in their arrays.
  const Mapping *index;
  const Read *memref;
  const Node *value;
  Reaches reaches;
};

static uint64_t all_dims(const Node *node) { return (UINT64_C(1) << node->rank) - 1; }
static bool has_dim(uint64_t dims, int dim) { return dims >> dim & 1; }

static Check *check_create(Emitter *e, const Node *node, uint64_t dims, const Mapping *index) {
  Check *check = ARENA_NEW(e->arena, Check, 1);
  *check = (Check){.node = node, .dims = dims, .sweep = sweep_create(e, node, node->loop_count), .index = index};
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
  Check *check = check_create(e, node, dims, index);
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
static void check_access(Emitter *e, const Map *covered, const Node *node, uint64_t dims, const Mapping *mapping,
                         const Result *result) {
  const Node *external = result->buffer ? result->buffer->external : NULL;
  if (external && !map_get(covered, external))
    place(e, memref_check(e, node, dims, mapping_compose(e->context, mapping, result->layout), external->inputs));
}

// Whether `reader` can read any element of a bound, although the plan has made no provision for that.
static bool is_still_readable(const Emitter *e, const Node *reader, const Result *bound) {
  const Node *producer = bound->node;
  if (common_loop_count(reader, producer) >=
      (node_is_projection(producer) ? producer->outer_count : producer->loop_count))
    return true;
  const Buffer *buffer = bound->buffer;
  if (!buffer || buffer->scope != e->plan->root || buffer->writes.count > 1) return false;
  const Mapping *inverse = mapping_invert(e->context, mapping_resize(e->context, bound->layout, producer->rank));
  return inverse && !mapping_contains(inverse, EXPR_NONE);
}

// Whether entry `dim` of `index` may run past the end of that dimension of `value`, and that can be checked.
static bool may_overrun(const Emitter *e, const Node *node, const Mapping *index, const Node *value, int dim) {
  const Node *range = node_range(value, dim);
  const Expr *entry = index->exprs[dim];
  if (range->kind == OP_PLACEHOLDER) return false;
  if (entry->kind == EXPR_DIM) {
    const Node *own = node_range(node, entry->dim);
    if (range->kind == OP_STATIC_RANGE || own->op == range->op) return false;
  }
  for (int i = 0; i < range->input_count; i++)
    if (!is_still_readable(e, node, range->inputs[i].result)) return false;
  return true;
}

static void check_length(Emitter *e, const Read *read, uint64_t dims) {
  const Node *value = read_producer(read);
  bool is_needed = false;
  for (int dim = 0; dim < read->mapping->count; dim++)
    is_needed |= may_overrun(e, read->user, read->mapping, value, dim);
  if (!is_needed) return;
  Check *check = check_create(e, read->user, dims, read->mapping);
  check->value = value;
  settle_point(e, check);
  const Mapping *point = mapping_compose(e->context, check->point, read->mapping);
  for (int dim = 0; dim < read->mapping->count; dim++)
    if (may_overrun(e, read->user, read->mapping, value, dim))
      sweep_need_span(&check->sweep, dimension_span(e, value, dim, point));
  place(e, check);
}

static void check_read(Emitter *e, const Map *covered, const Read *read, uint64_t dims) {
  check_length(e, read, dims);
  check_access(e, covered, read->user, dims, read->mapping, read->result);
}

static void check_body(Emitter *e, const Node *map) {
  Reaches reaches = reaches_find(e->context, e->arena, map);
  if (!reaches.items.count) return;
  Check *check = check_create(e, map, all_dims(map), NULL);
  check->reaches = reaches;
  settle_point(e, check);
  for (int i = 0; i < map->input_count; i++)
    if (input_is_invariant(&map->inputs[i])) sweep_need_result(&check->sweep, map->inputs[i].result);
  place(e, check);
}

// The bounds come first, since the other checks read them.
static void check_node(Emitter *e, const Map *covered, const Node *node) {
  for (int i = 0; i < node->bound_count; i++)
    check_read(e, covered, &node->bounds[i], mapping_dims(node->bounds[i].mapping));
  for (int i = 0; i < node->input_count; i++) check_read(e, covered, &node->inputs[i], all_dims(node));
  const Mapping *identity = mapping_identity(e->context, node->rank, node->rank);
  for (int r = 0; r < node->result_count; r++)
    check_access(e, covered, node, all_dims(node), identity, &node->results[r]);
  if (node->kind == OP_MAP) check_body(e, node);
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

// `message` has `{0}` and `{1}` for the two values. A comparison of constants folds, so those are filled in here.
static void require(Emitter *e, int predicate, Value *left, Value *right, const char *message) {
  Scalar values[2];
  Text text = {.arena = e->arena};
  if (value_constant(left, &values[0]) && value_constant(right, &values[1])) {
    for (const char *field; (field = strchr(message, '{')); message = field + strlen("{0}"))
      text_printf(&text, "%.*s%" PRId64, (int)(field - message), message, values[field[1] == '1']);
  }
  text_add(&text, message);
  build_assert(&e->b, build_compare(&e->b, predicate, left, right), text_string(&text));
}

static const char *describe_memref(Emitter *e, Value *memref) {
  const Value *root = memref_root(memref);
  bool is_argument = root->block && block_parent(root->block)->kind == OP_FUNC && !root->block->prev;
  const char *view = root == memref ? "" : "a view of ";
  if (is_argument && !root->name) return arena_printf(e->arena, "%sargument 'arg%d'", view, root->index);
  if (!root->name) return "a memref";
  return arena_printf(e->arena, is_argument ? "%sargument '%s'" : "%s'%%%s'", view, root->name);
}

static void require_within(Emitter *e, const char *name, int dim, Interval indices, Value *size) {
  if (indices.least && value_min(indices.least) < 0)
    require(e, CMPI_SGE, indices.least, build_index(&e->b, 0),
            arena_printf(e->arena, "%s is accessed at index {0} of dimension %d, before its start", name, dim));
  require(e, CMPI_SLE, build_binary_int(&e->b, OP_ADDI, indices.greatest, 1), size,
          arena_printf(e->arena, "%s is too small: dimension %d has size {1}, but the program needs {0}", name, dim));
}

// A position is negative only if the program has blocked a range by hand, and wrongly.
static Interval entry_positions(Emitter *e, const Check *check, const Mapping *over_loops, int dim) {
  Value *position = expr_axis(e, over_loops->exprs[dim]).position;
  return (Interval){expr_contains(check->index->exprs[dim], EXPR_UNSTRIPE) ? position : NULL, position};
}

static void emit_memref_check(Emitter *e, const Check *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  Value *memref = emit_read(e, check->memref);
  for (int dim = 0; dim < index->count; dim++) {
    Interval positions = entry_positions(e, check, index, dim);
    require_within(e, describe_memref(e, memref), dim, positions, build_dim(&e->b, memref, dim));
  }
}

static void emit_length_check(Emitter *e, const Check *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  const char *name = arena_printf(e->arena, "the value defined on line %d", check->value->op->loc.line);
  for (int dim = 0; dim < index->count; dim++) {
    if (!may_overrun(e, check->node, check->index, check->value, dim)) continue;
    Axis axis = span_axis(e, dimension_span(e, check->value, dim, index));
    Interval positions = entry_positions(e, check, index, dim);
    require_within(e, name, dim, positions, axis_count(&e->b, &axis));
  }
}

static void emit_body_check(Emitter *e, const Check *check) {
  Builder *b = &e->b;
  const Node *map = check->node;
  Map copies = {.arena = e->arena};
  for (int i = 0; i < map->input_count; i++)
    if (input_is_invariant(&map->inputs[i])) map_put(&copies, body_input(map->op, i), emit_read(e, &map->inputs[i]));
  VEC_EACH (op, check->reaches.invariant_ops) build_clone(b, *op, &copies);
  Interval box[MAX_RANK];
  for (int dim = 0; dim < map->rank; dim++) {
    Axis axis = expr_axis(e, check->point->exprs[dim]);
    box[dim].greatest = axis_coordinate(b, &axis);
    box[dim].least = has_dim(check->looped, dim) ? box[dim].greatest : axis.lower;
  }
  VEC_EACH (reach, check->reaches.items) {
    b->loc = reach->loc;
    Value *memref = value_copy(&copies, reach->memref);
    Interval indices = build_reach(b, &check->reaches, reach, &copies, box);
    require_within(e, describe_memref(e, memref), reach->dim, indices, build_dim(b, memref, reach->dim));
  }
}

// Moves the dimensions that are not looped over to their last points. Returns whether they all have one.
static Value *go_to_corner(Emitter *e, const Check *check) {
  Builder *b = &e->b;
  const Node *node = check->node;
  Value *exists = build_bool(b, true);
  for (int dim = 0; dim < node->rank; dim++) {
    if (!has_dim(check->dims & ~check->looped, dim)) continue;
    Axis axis = span_axis(e, dimension_span(e, node, dim, check->point));
    exists = build_binary(b, OP_ANDI, exists, build_compare(b, CMPI_NE, axis.length, axis.offset));
    e->axes[node->loop_count + dim] = axis_at(b, axis, build_binary_int(b, OP_ADDI, axis_count(b, &axis), -1));
  }
  return exists;
}

void check_emit(Emitter *e, Check *check) {
  e->b.loc = check->node->op->loc;
  sweep_begin(e, &check->sweep, NULL);
  Value *exists = go_to_corner(e, check);
  Op *guard = value_equals(exists, -1) ? NULL : build_if_begin(&e->b, exists, NULL, 0);
  if (check->memref)
    emit_memref_check(e, check);
  else if (check->value)
    emit_length_check(e, check);
  else
    emit_body_check(e, check);
  if (guard) build_if_end(&e->b, guard, NULL);
  sweep_end(e, &check->sweep, NULL);
}
