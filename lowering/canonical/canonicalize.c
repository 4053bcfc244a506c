// The pass `--canonicalize`. It folds what can be folded, rewrites each Sair program to a simpler form, and renumbers
// its sequence. The ops of a program are rewritten from a worklist until none has a simpler form. Decisions tie ops
// together in many ways, so the rewrites are tried on a copy, which is kept only if its decisions are still legal.
#include "lowering/canonical/canonical.h"
#include "lowering/defaults/defaults.h"
#include "lowering/rewrite/rewrite.h"

#include <string.h>

typedef struct {
  Context *context;
  Arena *scratch;
  OpList worklist;
  Map is_listed;
  Map orders_effects; // The ops whose place in the sequence may decide the order of two ops with effects.
  Map borrowed_names; // The loops that an op enters without giving them a range, and the buffers that `storage` names.
} Canonicalizer;

static bool op_has_placeholder(const Op *op) {
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (value_is(domain_range(op, dim), OP_PLACEHOLDER)) return true;
  return false;
}

static void enqueue(Canonicalizer *c, Op *op) {
  if (!op || !op_has(op, IN_PROGRAM) || map_get(&c->is_listed, op)) return;
  map_put(&c->is_listed, op, op);
  VEC_PUSH(c->scratch, &c->worklist, op);
}

// Queues `op`, the producers of its operands and the users of its results.
static void revisit_around(Canonicalizer *c, Op *op) {
  enqueue(c, op);
  for (int i = 0; i < op->operand_count; i++) enqueue(c, op_operand(op, i)->op);
  for (int i = 0; i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i)) enqueue(c, use->owner);
}

// The ops that move no data, `fby` and the projections, are bypassed, merged or given fewer dimensions.
//
// One rule limits that. The projection of an empty set gives the init of the `fby` that its operand is, or feeds. A
// chain is an `fby` with a sequential dimension, and no rewrite may change the chain that such a projection finds.

static bool constant_bound(const Op *range, int input, Scalar *bound) {
  const Value *scalar = outer_scalar(op_input(range, input).value);
  return scalar && value_constant(scalar, bound);
}

static bool range_has_points(const Value *range) {
  if (range->type->kind == TYPE_STATIC_RANGE) return true;
  if (!value_is(range, OP_DYN_RANGE) || domain_rank(range->op)) return false;
  Scalar lower = 0, upper;
  int last = input_count(range->op) - 1;
  return constant_bound(range->op, last, &upper) && (!last || constant_bound(range->op, 0, &lower)) && lower < upper;
}

static bool may_project_empty_set(const Op *op) {
  for (int dim = op_is_projection(op) ? domain_parallel_rank(op) : MAX_RANK; dim < domain_rank(op); dim++)
    if (!range_has_points(domain_range(op, dim))) return true;
  return false;
}

static bool is_chain(const Op *op) { return op->kind == OP_FBY && domain_parallel_rank(op) < domain_rank(op); }

static bool is_chain_input(const Use *use, int input) { return is_chain(use->owner) && use_input_index(use) == input; }

static bool feeds_another_chain(const Value *value) {
  FOR_EACH_USE (use, value)
    if (is_chain_input(use, 1) && use->owner != value->op) return true;
  return false;
}

static bool is_on_chain(const Value *value) { return is_chain(value->op) || feeds_another_chain(value); }

// The search for an init goes on outwards through the init of a nested chain, if that varies.
static bool may_be_projected_empty(const Value *value) {
  FOR_EACH_USE (use, value)
    if (may_project_empty_set(use->owner) || (is_chain_input(use, 0) && value->type->shape->rank)) return true;
  return false;
}

// Whether making `replacement` stand for `old` could change the projection of an empty set.
static bool replacement_changes_empty_projection(const Value *old, const Value *replacement) {
  if (may_be_projected_empty(old) && (is_on_chain(old) || is_on_chain(replacement))) return true;
  return feeds_another_chain(old) && may_be_projected_empty(replacement);
}

// Whether erasing `fby` could.
static bool fby_starts_empty_projection(const Op *fby) {
  return is_chain(fby) && may_be_projected_empty(fby_value(fby).value);
}

// Whether `op` runs once and reads the first instance of each operand, as an op without decisions does.
static bool is_plain(Arena *scratch, const Op *op) {
  if (instance_count(op) > 1 || op_attr(op, "copies") || op_has_placeholder(op)) return false;
  const Attr *sources = op_decisions(scratch, op, 0).operands;
  for (int i = 0; sources && i < sources->count; i++)
    if (sources->items[i]->kind == ATTR_COPY || sources->items[i]->integer) return false;
  return true;
}

// Whether the users of `op` can read another op instead. They cannot if they name a later instance, which an op without
// `instances` allows, or if one is a `sair.free`, which takes its shape from its operand.
static bool users_can_follow(Arena *scratch, const Op *op) {
  FOR_EACH_USE (use, op_result(op, 0)) {
    if (use->owner->kind == OP_SAIR_FREE) return false;
    for (int instance = 0; instance < instance_count(use->owner); instance++) {
      const Attr *sources = op_decisions(scratch, use->owner, instance).operands;
      if (sources && sources->items[use_index(use)]->integer) return false;
    }
  }
  return true;
}

// Erases `op`. Its users read `replacement` instead, whose mapping is over the dimensions of the op's result.
static void replace(Canonicalizer *c, Op *op, Input replacement) {
  revisit_around(c, op);
  if (map_get(&c->orders_effects, op)) map_put(&c->orders_effects, replacement.value->op, op);
  FOR_EACH_USE (use, op_result(op, 0)) {
    const Mapping *mapping = mapping_compose(c->context, use_input(use).mapping, replacement.mapping);
    op_set_input(c->context, use->owner, use_input_index(use), (Input){replacement.value, mapping});
  }
  op_erase(op);
}

//   %r = proj_last[d0:%i] of %x(d0)         →  %x
//   %r = fby %x then[d0:%i] %r(d0)          →  %x
static bool bypass(Canonicalizer *c, Op *op) {
  Input first = op_input(op, 0), last = op_input(op, input_count(op) - 1);
  bool repeats_itself = op->kind == OP_FBY && last.value->op == op && mapping_is_identity(last.mapping);
  if (domain_parallel_rank(op) < domain_rank(op) && !repeats_itself) return false;
  if (replacement_changes_empty_projection(op_result(op, 0), first.value)) return false;
  replace(c, op, first);
  return true;
}

static Op *rebuild(Context *context, Op *op, Domain domain, const Input *inputs) {
  Builder b = builder_before(context, op);
  Op *rebuilt = build_domain_op(&b, op->kind, domain, inputs, input_count(op), &op->results->type->element, 1);
  op_inherit_attrs(context, rebuilt, op);
  rebuilt->results->name = op->results->name;
  return rebuilt;
}

//   %row = proj_last[d0:%i] of[d1:%j] %x(d0, d1)
//   %r = proj_last of[d0:%i] %row(d0)       →  proj_last of[d0:%i, d1:%j] %x(d0, d1)
static bool merge_projections(Canonicalizer *c, Op *outer) {
  Context *context = c->context;
  Input between = op_input(outer, 0);
  const Op *inner = between.value->op;
  if (!op_is_projection(outer) || inner->kind != outer->kind || !is_plain(c->scratch, inner)) return false;
  Input source = op_input(inner, 0);
  int rank = domain_rank(outer), shared = domain_parallel_rank(inner), added = domain_rank(inner) - shared;
  if (rank + added > MAX_RANK || may_project_empty_set(inner)) return false;
  if (may_project_empty_set(outer) && (is_on_chain(between.value) || is_on_chain(source.value))) return false;

  Value *ranges[MAX_RANK];
  ShapeDim dims[MAX_RANK];
  const Expr *to_inner[MAX_RANK];
  for (int dim = 0; dim < rank + added; dim++) {
    ranges[dim] = dim < rank ? domain_range(outer, dim) : domain_range(inner, shared + dim - rank);
    dims[dim] =
        dim < rank ? domain_shape(context, outer)->dims[dim] : shape_independent_dim(context, ranges[dim]->type, dim);
  }
  for (int dim = 0; dim < shared + added; dim++)
    to_inner[dim] = dim < shared ? between.mapping->exprs[dim] : expr_dim(context, rank + dim - shared);
  source.mapping =
      mapping_compose(context, mapping_make(context, rank + added, to_inner, shared + added), source.mapping);
  Domain domain = {ranges, domain_parallel_rank(outer), shape_make(context, dims, rank + added)};
  Op *merged = rebuild(context, outer, domain, &source);
  replace(c, outer, input_identity(context, op_result(merged, 0), domain.parallel_rank));
  revisit_around(c, merged);
  return true;
}

// The dimensions that `op` must keep. A sequential dimension always counts, since its first point differs from the
// rest. So does a projected one that may be empty, or that decides whether an empty projection runs along a chain.
static uint64_t needed_dims(const Op *op, const Shape *shape) {
  uint64_t needed = 0;
  bool all_count = op->kind == OP_FBY || (may_project_empty_set(op) && is_on_chain(op_input(op, 0).value));
  for (int i = 0; i < input_count(op); i++) needed |= mapping_dims(op_input(op, i).mapping);
  for (int dim = domain_rank(op) - 1; dim >= 0; dim--) {
    if (dim >= domain_parallel_rank(op) && (all_count || !range_has_points(domain_range(op, dim))))
      needed |= UINT64_C(1) << dim;
    if (needed >> dim & 1) needed |= mapping_dims(shape->dims[dim].dependency);
  }
  return needed;
}

//   %r = proj_any[d0:%i, d1:%j] of[d2:%k] %x(d1, d2)   →  proj_any[d0:%j] of[d1:%k] %x(d0, d1)
static void drop_unused_dims(Canonicalizer *c, Op *op) {
  Context *context = c->context;
  const Shape *shape = domain_shape(context, op);
  uint64_t needed = needed_dims(op, shape);
  int kept[MAX_RANK], count = 0, parallel_count = 0, result_rank = (int)op->results->type->shape->rank;
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < shape->rank; dim++) {
    if (!(needed >> dim & 1)) continue;
    parallel_count += dim < domain_parallel_rank(op);
    ranges[count] = domain_range(op, dim);
    kept[count++] = dim;
  }
  if (count == shape->rank) return;

  const Mapping *to_kept = mapping_of_dims(context, (int)shape->rank, kept, count);
  Input inputs[2];
  for (int i = 0; i < input_count(op); i++) {
    inputs[i] = op_input(op, i);
    inputs[i].mapping = mapping_compose(context, mapping_invert(context, to_kept), inputs[i].mapping);
  }
  Op *smaller =
      rebuild(context, op, (Domain){ranges, parallel_count, shape_accessed(context, shape, to_kept, NULL)}, inputs);
  const Mapping *to_result = mapping_of_dims(context, result_rank, kept, op->kind == OP_FBY ? count : parallel_count);
  replace(c, op, (Input){op_result(smaller, 0), to_result});
  revisit_around(c, smaller);
}

static void simplify_alias(Canonicalizer *c, Op *op) {
  if (!is_plain(c->scratch, op) || !users_can_follow(c->scratch, op)) return;
  if (!bypass(c, op) && !merge_projections(c, op)) drop_unused_dims(c, op);
}

// A `sair.map` keeps each input once and each result once, and none that is unused.
//   %a, %b = map %x(d0), %x(d0), %y(d0) { ^bb0(%i, %p, %q, %r): return %p + %q, %p + %q }
//   →   %a = map %x(d0) { ^bb0(%i, %p): return %p + %p }

// A key that is equal for two inputs, or two results, exactly if they have the same `identity`, and the same entry in
// the `list` of each instance.
static const void *entry_key(Context *context, const Op *map, const void *const identity[2], const char *list,
                             int index) {
  const Attr *instances = op_attr(map, "instances");
  int count = instances ? instances->count : 0;
  const void **parts = ARENA_NEW(context->arena, const void *, 2 + count);
  parts[0] = identity[0];
  parts[1] = identity[1];
  for (int i = 0; i < count; i++) {
    const Attr *entries = dict_get(instances->items[i], list);
    parts[2 + i] = entries ? entries->items[index] : NULL;
  }
  return INTERN_ARRAY(context, parts, 2 + count);
}

// Redirects the uses of each repeated result to the first, and returns the results that are still used.
static IntList merge_results(Canonicalizer *c, Op *map) {
  Map first = {.arena = c->scratch};
  IntList kept = {0};
  for (int i = 0; i < map->result_count; i++) {
    Value *result = op_result(map, i);
    if (!result->first_use) continue;
    const void *key = entry_key(c->context, map, (const void *[]){body_result(map, i), NULL}, "storage", i);
    Value *same = map_get(&first, key);
    if (same && !replacement_changes_empty_projection(result, same)) {
      value_replace_uses(result, same);
      continue;
    }
    map_put(&first, key, result);
    VEC_PUSH(c->scratch, &kept, i);
  }
  return kept;
}

// The same for the arguments of the body. Returns the positions of the operands to keep, ranges included.
static IntList merge_operands(Canonicalizer *c, Op *map) {
  Map first = {.arena = c->scratch};
  IntList kept = {0};
  int rank = domain_rank(map);
  for (int dim = 0; dim < rank; dim++) VEC_PUSH(c->scratch, &kept, dim);
  for (int i = 0; i < input_count(map); i++) {
    Input input = op_input(map, i);
    // An input that the body ignores may still order the map after an effect, or give a placeholder its range.
    bool matters = map_get(&c->orders_effects, input.value->op) || op_has_placeholder(map);
    if (!body_input(map, i)->first_use && !matters) continue;
    const void *key = entry_key(c->context, map, (const void *[]){input.value, input.mapping}, "operands", rank + i);
    Value *same = map_get(&first, key);
    if (same) {
      value_replace_uses(body_input(map, i), same);
      continue;
    }
    map_put(&first, key, body_input(map, i));
    VEC_PUSH(c->scratch, &kept, rank + i);
  }
  return kept;
}

static const Attr *keep_entries(Context *context, const Attr *instance, const char *list, IntList kept) {
  const Attr *old = dict_get(instance, list);
  if (!old) return instance;
  const Attr **entries = ARENA_NEW(context->arena, const Attr *, kept.count);
  for (int i = 0; i < kept.count; i++) entries[i] = old->items[kept.items[i]];
  return dict_set(context, instance, list, attr_array(context, entries, kept.count));
}

static const Attr *kept_instances(Context *context, const Op *map, IntList operands, IntList results) {
  const Attr *old = op_attr(map, "instances");
  if (!old) return NULL;
  const Attr **instances = ARENA_NEW(context->arena, const Attr *, old->count);
  for (int i = 0; i < old->count; i++)
    instances[i] =
        keep_entries(context, keep_entries(context, old->items[i], "operands", operands), "storage", results);
  return attr_array(context, instances, old->count);
}

static Op *build_smaller_map(Context *context, Op *map, IntList operands, IntList results) {
  int rank = domain_rank(map), count = operands.count - rank;
  Input *inputs = ARENA_NEW(context->arena, Input, count);
  for (int i = 0; i < count; i++) inputs[i] = op_input(map, operands.items[rank + i] - rank);
  const Type **elements = ARENA_NEW(context->arena, const Type *, results.count);
  for (int i = 0; i < results.count; i++) elements[i] = op_result(map, results.items[i])->type->element;
  Builder b = builder_before(context, map);
  Op *smaller = build_domain_op(&b, OP_MAP, op_domain(context, map), inputs, count, elements, results.count);
  op_inherit_attrs(context, smaller, map);
  op_set_attr(context, smaller, "instances", kept_instances(context, map, operands, results));
  return smaller;
}

static void move_body_and_uses(Op *smaller, Op *map, IntList operands, IntList results) {
  for (int i = 0; i < operands.count; i++) {
    Value *old = block_argument(op_body(map), operands.items[i]), *argument = block_argument(op_body(smaller), i);
    argument->name = old->name;
    value_replace_uses(old, argument);
  }
  FOR_EACH_OP (op, op_body(map)) op_move(op, op_body(smaller), NULL);
  for (int i = 0; i < results.count; i++) {
    smaller->results[i].name = map->results[results.items[i]].name;
    value_replace_uses(op_result(map, results.items[i]), op_result(smaller, i));
  }
  op_erase(map);
}

static void keep_returned(Context *context, Op *map, IntList results) {
  Value **returned = ARENA_NEW(context->arena, Value *, results.count);
  for (int i = 0; i < results.count; i++) returned[i] = body_result(map, results.items[i]);
  op_set_operands(context, op_body(map)->last, returned, results.count);
}

static void simplify_map(Canonicalizer *c, Op *map) {
  if (op_attr(map, "copies")) return;
  Context *context = c->context;
  IntList results = merge_results(c, map);
  if (results.count < map->result_count) {
    keep_returned(context, map, results);
    clean_up(context, map);
  }
  IntList operands = merge_operands(c, map);
  if (results.count == map->result_count && operands.count == map->operand_count) return;
  revisit_around(c, map);
  Op *smaller = build_smaller_map(context, map, operands, results);
  map_put(&c->orders_effects, smaller, map_get(&c->orders_effects, map));
  move_body_and_uses(smaller, map, operands, results);
  clean_up(context, smaller);
  revisit_around(c, smaller);
}

// The worklist applies those rewrites, and erases the ops that nothing uses.

// The sequence visits an op's operands first. So every op that depends on an effect, or on an op with a `sequence`, may
// decide when that runs.
static void find_ops_that_order_effects(Canonicalizer *c, const Plan *plan) {
  int effect_count = 0;
  VEC_EACH (node, plan->sequence) effect_count += (op_effects((*node)->op) & (READS | WRITES)) != 0;
  OpList pending = {0};
  VEC_EACH (node, plan->sequence)
    if (effect_count > 1 && ((*node)->decisions.has_sequence || op_effects((*node)->op) & (READS | WRITES)))
      VEC_PUSH(c->scratch, &pending, (*node)->op);
  while (pending.count) {
    Op *op = VEC_POP(&pending);
    if (map_get(&c->orders_effects, op)) continue;
    map_put(&c->orders_effects, op, op);
    for (int i = 0; i < op->result_count; i++)
      FOR_EACH_USE (use, op_result(op, i)) VEC_PUSH(c->scratch, &pending, use->owner);
  }
}

static void find_borrowed_names(Canonicalizer *c, const PlanNode *node) {
  const Decisions *decisions = &node->decisions;
  for (int i = 0; i < decisions->loop_count; i++)
    if (expr_contains(decisions->loops[i].iter, EXPR_NONE) || op_has_placeholder(node->op))
      map_put(&c->borrowed_names, decisions->loops[i].name, node->op);
  for (int i = 0; i < decisions->storage_count; i++)
    if (decisions->storage[i].name) map_put(&c->borrowed_names, decisions->storage[i].name, node->op);
}

// Whether `op` defines a loop or a buffer that another op only names.
static bool lends_a_name(const Canonicalizer *c, const Op *op) {
  if (op->kind == OP_FROM_MEMREF) return map_get(&c->borrowed_names, op_attr(op, "buffer_name")->string);
  for (int instance = 0; instance < instance_count(op); instance++) {
    Decisions decisions = op_decisions(c->scratch, op, instance);
    for (int i = 0; i < decisions.loop_count; i++)
      if (map_get(&c->borrowed_names, decisions.loops[i].name)) return true;
  }
  return false;
}

static bool is_dead(const Canonicalizer *c, const Op *op) {
  if (!op_has(op, PURE) && op->kind != OP_FROM_MEMREF) return false;
  FOR_EACH_USE (use, op_result(op, 0))
    if (use->owner != op) return false;
  if (op->kind == OP_FBY && fby_value(op).value->op != op && fby_starts_empty_projection(op)) return false;
  return !lends_a_name(c, op) && !(op_has(op, COMPUTES) && map_get(&c->orders_effects, op));
}

static void simplify_mappings(Context *context, Op *op) {
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    op_set_input(context, op, i, (Input){input.value, mapping_simplify(context, input.mapping)});
  }
}

static void rewrite(Canonicalizer *c, Op *op) {
  simplify_mappings(c->context, op);
  if (is_dead(c, op)) {
    revisit_around(c, op);
    op_erase(op);
  } else if (op->kind == OP_MAP) {
    simplify_map(c, op);
  } else if (op->kind == OP_FBY || op_is_projection(op)) {
    simplify_alias(c, op);
  }
}

// Rewrites the program of `plan` in place, after which the plan is out of date.
static void rewrite_program(const Plan *plan) {
  Arena *scratch = plan->arena;
  Canonicalizer c = {.context = plan->context, .scratch = scratch};
  c.is_listed = c.orders_effects = c.borrowed_names = (Map){.arena = scratch};
  find_ops_that_order_effects(&c, plan);
  VEC_EACH (node, plan->nodes) find_borrowed_names(&c, *node);
  FOR_EACH_OP (op, op_body(plan->program)) enqueue(&c, op);
  while (c.worklist.count) {
    Op *op = VEC_POP(&c.worklist);
    map_put(&c.is_listed, op, NULL);
    if (op->block) rewrite(&c, op);
  }
}

// `gml_st.size`, `gml_st.dim` and `gml_st.offset` are answered from the ops that made their tile. An offset counts in
// the root space, so it needs the whole chain of tiles.
//   %t = gml_st.tile %space [%i] [4] [1]
//   gml_st.size %t[%c0]  →  4          gml_st.offset %t[%c0]  →  %i

typedef struct {
  const Value *tile;
  int64_t dim;
} TileDim;

static TileDim before_collapsing(TileDim at) {
  while (value_is(at.tile, OP_GML_COLLAPSE_TILE))
    at = (TileDim){op_source(at.tile->op), op_attr(at.tile->op, "remaining_dims")->ints[at.dim]};
  return at;
}

static TileDim in_superset(TileDim at) { return before_collapsing((TileDim){op_source(at.tile->op), at.dim}); }

static Value *fold_size(Builder *b, TileDim at) {
  if (at.tile->type->sizes[at.dim] != DYNAMIC) return build_index(b, at.tile->type->sizes[at.dim]);
  if (value_is(at.tile, OP_GML_TILE)) return op_slice(at.tile->op).sizes[at.dim].value;
  if (!value_is(at.tile, OP_GML_SPACE)) return NULL;
  Mixed sizes[MAX_RANK];
  mixed_list_read(at.tile->op, "static_sizes", 0, sizes);
  return sizes[at.dim].value;
}

static Value *fold_offset(Builder *b, TileDim at) {
  TileDim root = at;
  while (value_is(root.tile, OP_GML_TILE)) root = in_superset(root);
  if (!value_is(root.tile, OP_GML_SPACE)) return NULL;
  Value *offset = build_index(b, 0);
  for (; at.tile != root.tile; at = in_superset(at)) {
    Slice slice = op_slice(at.tile->op);
    Value *scaled = build_binary(b, OP_MULI, offset, build_mixed(b, slice.strides[at.dim]));
    offset = build_binary(b, OP_ADDI, scaled, build_mixed(b, slice.offsets[at.dim]));
  }
  return offset;
}

// Null unless `op` is such a query, of a constant dimension of a tile whose ops are known.
static Value *fold_tile_query(Context *context, Op *op) {
  if (op->kind != OP_GML_SIZE && op->kind != OP_GML_DIM && op->kind != OP_GML_OFFSET) return NULL;
  TileDim at = {.tile = op_source(op)};
  if (!value_constant(dim_index(op), &at.dim) || at.dim < 0 || at.dim >= at.tile->type->rank) return NULL;
  Builder b = builder_before(context, op);
  return (op->kind == OP_GML_OFFSET ? fold_offset : fold_size)(&b, before_collapsing(at));
}

static const Attr *with_item(Context *context, const Attr *array, int index, const Attr *item) {
  const Attr **items = ARENA_COPY(context->arena, const Attr *, array->items, array->count);
  items[index] = item;
  return attr_array(context, items, array->count);
}

// `list` is the node's list of instances or of copies.
static const Attr *with_sequence(Context *context, const Attr *list, const PlanNode *node) {
  const Attr *decisions = dict_set(context, list->items[node->instance], "sequence", attr_i64(context, node->sequence));
  return with_item(context, list, node->instance, decisions);
}

static void renumber(Context *context, const PlanNode *node) {
  const char *name = node->is_copy ? "copies" : "instances";
  const Attr *old = op_attr(node->op, name);
  int result = node->is_copy ? node->results->value->index : 0;
  op_set_attr(context, node->op, name,
              node->is_copy ? with_item(context, old, result, with_sequence(context, old->items[result], node))
                            : with_sequence(context, old, node));
}

static bool can_be_completed(Context *context, Arena *scratch, Op *program) {
  Op *trial = op_duplicate(context, program);
  bool succeeds = complete_program(context, scratch, trial);
  op_erase(trial);
  return succeeds;
}

// Where the rewrites would make the decisions break a rule, now or once the defaults have completed them, the program
// stays as it is. Returns the program that remains.
static Op *try_rewrites(Context *context, Arena *scratch, Op *program) {
  Op *draft = op_duplicate(context, program);
  const Plan *plan = plan_build(context, scratch, draft);
  if (plan) rewrite_program(plan);
  if (can_be_completed(context, scratch, draft) ||
      (!can_be_completed(context, scratch, program) && verify_decisions(context, draft))) {
    op_replace(program, op_result_values(scratch, draft));
    return draft;
  }
  op_erase(draft);
  return program;
}

static void canonicalize_program(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  int message_count = context->diags->count;
  const Plan *plan = plan_build(context, scratch, try_rewrites(context, scratch, program));
  for (int i = 0; plan && i < plan->sequence.count; i++)
    if (plan->sequence.items[i]->decisions.has_sequence) renumber(context, plan->sequence.items[i]);
  context->diags->count = message_count;
  arena_destroy(scratch);
}

// `clean_up` leaves ops on tensors and tiles alone.
static void fold_tensors_and_tiles(Context *context, Op *module) {
  for (Op *op = walk_next(module, module), *next; op; op = next) {
    next = walk_next(module, op);
    Value *folded = op_has(op, ELEMENTWISE) ? op_fold(context, op) : fold_tile_query(context, op);
    if (folded) op_replace(op, &folded);
  }
}

void canonicalize_module(Context *context, Op *module) {
  fold_tensors_and_tiles(context, module);
  clean_up(context, module);
  summarize_functions(context, module);
  OpList programs = op_collect(context->arena, module, OP_PROGRAM);
  // Inner programs first, since an outer one is replaced by a copy.
  while (programs.count) canonicalize_program(context, VEC_POP(&programs));
  clean_up(context, module);
}
