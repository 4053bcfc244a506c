// Emits a check. It looks at the far corner of a node's domain, and only if the domain has one. It loops over just the
// dimensions that other sizes vary with, so a rectangle costs a few comparisons and a triangle a few for each row:
//   scf.if (%m != 0 && %n != 0) { cf.assert (%m <= dim %A, 0);  cf.assert (%n <= dim %A, 1) }
#include "lowering/loops/checks.h"

#include "sair/analysis/analysis.h"

static const char *describe_memref(Emitter *e, Value *memref) {
  const Value *root = memref_root(memref);
  bool is_argument = root->block && block_parent(root->block)->kind == OP_FUNC && !root->block->prev;
  const char *view = root == memref ? "" : "a view of ";
  if (is_argument && !root->name) return arena_printf(e->arena, "%sargument 'arg%d'", view, root->index);
  if (!root->name) return "a memref";
  return arena_printf(e->arena, is_argument ? "%sargument '%s'" : "%s'%%%s'", view, root->name);
}

// A position is negative only if the program has blocked a range by hand, and wrongly.
static void require_within(Emitter *e, const Check *check, const Mapping *over_loops, int dim, const char *name,
                           Value *size) {
  Value *position = expr_axis(e, over_loops->exprs[dim]).position;
  if (expr_contains(check->index->exprs[dim], EXPR_UNSTRIPE) && !value_is_nonnegative(position))
    build_check(&e->b, CMPI_SGE, position, build_index(&e->b, 0),
                "%s is accessed at index {0} of dimension %d, before its start", name, dim);
  build_check(&e->b, CMPI_SLE, build_binary_int(&e->b, OP_ADDI, position, 1), size,
              "%s is too small: dimension %d has size {1}, but the program needs {0}", name, dim);
}

static void emit_memref_check(Emitter *e, const Check *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  Value *memref = emit_read(e, check->memref);
  for (int dim = 0; dim < index->count; dim++)
    require_within(e, check, index, dim, describe_memref(e, memref), build_dim(&e->b, memref, dim));
}

static void emit_value_check(Emitter *e, const Check *check) {
  const Mapping *index = mapping_compose(e->context, check->point, check->index);
  const char *name = arena_printf(e->arena, "the value defined on line %d", check->value->op->loc.line);
  for (int dim = 0; dim < index->count; dim++) {
    if (!has_dim(check->suspects, dim)) continue;
    Axis axis = span_axis(e, dimension_span(e, check->value, dim, index));
    require_within(e, check, index, dim, name, axis_count(&e->b, &axis));
  }
}

// Plain loops over the coordinates that the assertions mention, which `hoist_checks` then puts behind a test.
static void emit_body_check(Emitter *e, const Check *check) {
  Builder *b = &e->b;
  const Node *map = check->node;
  Map copies = {.arena = e->arena};
  for (int i = 0; i < map->input_count; i++)
    if (skeleton_needs(&check->assertions, body_input(map->op, i)))
      map_put(&copies, body_input(map->op, i), emit_read(e, &map->inputs[i]));
  OpList loops = {0};
  for (int dim = 0; dim < map->rank; dim++) {
    if (!skeleton_needs(&check->assertions, body_coordinate(map->op, dim))) continue;
    Axis axis = expr_axis(e, check->point->exprs[dim]);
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

static void emit_range_check(Emitter *e, const Check *check) {
  e->b.loc = check->span->range->op->loc;
  Axis axis = span_axis(e, check->span);
  Value *fits = build_compare(&e->b, CMPI_SGE, axis.length, axis.offset);
  build_assert(&e->b, fits, "the bounds of the range lie 2^63 or more apart");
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
  switch (check->kind) {
  case CHECK_MEMREF: emit_memref_check(e, check); break;
  case CHECK_VALUE: emit_value_check(e, check); break;
  case CHECK_BODY: emit_body_check(e, check); break;
  case CHECK_RANGE: emit_range_check(e, check); break;
  }
  if (guard) build_if_end(&e->b, guard, NULL);
  sweep_end(e, &check->sweep, NULL);
}
