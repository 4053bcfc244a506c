// Edits that come before loops are chosen, and let any legal program have them. They leave one op for each node of the
// plan, a real range for each dimension, and for each `fby` and projection an operand whose loops it can share.
//
// Placeholders come first. A loop that only placeholders run over has no range, and the loops that the defaults choose
// are shared with no op that could give them one. So each placeholder is replaced by the range that it stands for.
#include "lowering/defaults/completion.h"
#include "lowering/rewrite/rewrite.h"

// The range that the node's loops, or else one of its operands, give to a dimension. Null if neither does.
static PlanNode *range_behind(const PlanNode *node, int dim) {
  const Expr *coordinate = node->point->exprs[dim];
  while (coordinate->kind == EXPR_UNSTRIPE) coordinate = coordinate->operands[0];
  if (coordinate->kind == EXPR_DIM) {
    const Span *span = &node->loops[coordinate->dim]->span;
    bool is_whole = span->range && (coordinate != node->point->exprs[dim] || span->range->kind == OP_STATIC_RANGE ||
                                    span->step == dyn_range_step(span->range->op));
    return is_whole ? span->range : NULL;
  }
  for (const PlanRead *read = node->inputs; read < node->bounds; read++)
    for (int i = 0; i < read->mapping->count; i++)
      if (read->mapping->exprs[i]->kind == EXPR_DIM && read->mapping->exprs[i]->dim == dim)
        return node_range(read_producer(read), i);
  return NULL;
}

// Changes the plan's nodes, not the ops. Returns whether it changed any.
static bool resolve_placeholders(const Plan *plan) {
  bool changed = false;
  VEC_EACH (node, plan->nodes) {
    for (int dim = 0; dim < (*node)->rank; dim++) {
      PlanRead *read = &(*node)->dims[dim];
      PlanNode *range = read_producer(read)->kind == OP_PLACEHOLDER ? range_behind(*node, dim) : NULL;
      if (!range || range->kind == OP_PLACEHOLDER || range->rank) continue;
      if (range->results[0].value->type != read->result->value->type) continue;
      read->result = range->results;
      changed = true;
    }
  }
  return changed;
}

// The bounds of one level of tiles, over the coarser levels. While the level is a static range, `count` is 0.
typedef struct {
  Input bounds[2];
  int count;
  int64_t static_upper;
} TileBounds;

// The bounds inside each tile of `level`, whose step is `size`. They are computed over `tiles`.
static TileBounds bounds_inside(Builder *b, Domain tiles, TileBounds level, int64_t size) {
  const Type *index = type_index(b->context);
  int rank = (int)tiles.shape->rank;
  const Input *upper = level.count ? &level.bounds[level.count - 1] : NULL;
  Op *map = build_domain_op(b, OP_MAP, tiles, upper, upper != NULL, (const Type *[]){index, index}, 2);
  Builder body = builder_at_end(b->context, op_body(map), b->loc);
  Value *start = body_coordinate(map, rank - 1);
  Value *limit = upper ? body_input(map, 0) : build_index(&body, level.static_upper);
  Value *end = build_binary(&body, OP_MINSI, build_binary_int(&body, OP_ADDI, start, size), limit);
  build_simple(&body, OP_SAIR_RETURN, (Value *[]){start, end}, 2, NULL);
  return (TileBounds){
      {input_identity(b->context, op_result(map, 0), rank), input_identity(b->context, op_result(map, 1), rank)}, 2, 0};
}

// Whether each operand of `unstripe` is a placeholder that depends on exactly those before it.
static bool is_chain_of_placeholders(const PlanNode *node, const Expr *unstripe) {
  for (int i = 0; i < unstripe->operand_count; i++) {
    if (unstripe->operands[i]->kind != EXPR_DIM) return false;
    const PlanRead *dim = &node->dims[unstripe->operands[i]->dim];
    const Op *placeholder = read_producer(dim)->op;
    if (placeholder->kind != OP_PLACEHOLDER || !placeholder->block || dim->mapping->count != i) return false;
    for (int outer = 0; outer < i; outer++)
      if (dim->mapping->exprs[outer] != unstripe->operands[outer]) return false;
  }
  return true;
}

static void make_tile_ranges(Completion *c, const PlanNode *node, const Expr *unstripe, const Span *whole) {
  const Op *range = whole->range->op;
  TileBounds level = {.count = input_count(range), .static_upper = range->results[0].type->bound};
  for (int i = 0; i < level.count; i++) level.bounds[i] = op_input(range, i);
  begin_edit(c);
  for (int i = 0; i < unstripe->operand_count; i++) {
    Op *placeholder = node_range(node, unstripe->operands[i]->dim)->op;
    Builder b = builder_before(c->context, placeholder);
    Domain coarser = op_domain(c->context, placeholder);
    if (i > 0) level = bounds_inside(&b, coarser, level, whole->step * unstripe->factors[i - 1]);
    int64_t step = whole->step * unstripe->factors[i];
    Value *tiles = level.count ? build_dyn_range(&b, coarser, level.bounds, level.count, step)
                               : build_static_range(&b, level.static_upper, step);
    op_replace(placeholder, &tiles);
  }
}

// Gives ranges to placeholders that are the stripes of an operand's dimension. If %m is over %i, then
//   sair.free[d0:%tile, d1:%point] %m(unstripe(d0, d1, [4, 1]))
// makes %tile the range %i in steps of 4, and %point the range of one such tile.
void resolve_striped_placeholders(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    for (const PlanRead *read = (*node)->inputs; !(*node)->decisions.has_loops && read < (*node)->bounds; read++) {
      for (int i = 0; i < read->mapping->count; i++) {
        const Expr *entry = read->mapping->exprs[i];
        if (entry->kind != EXPR_UNSTRIPE || !is_chain_of_placeholders(*node, entry)) continue;
        const Span *whole = &domain_spans(c->plan, read_producer(read))[i];
        if (whole->range && !whole->range->rank && whole->step <= INT64_MAX / entry->factors[0])
          make_tile_ranges(c, *node, entry, whole);
      }
    }
  }
}

// The program becomes what its plan already is: one op for each instance and each copy, wired as `operands` says.
//   %v = sair.map … {instances = [A, B], copies = [[C]]}    →    %v = sair.map … A    %v1 = sair.map … B
//                                                                %v2 = sair.copy %v C

static bool has_several_sources(const PlanNode *node) {
  return node->instance > 0 || node->decisions.operands || op_attr(node->op, "copies");
}

// The `fby` and the projection of a `map_reduce` have no op of their own.
static bool stands_for_op(const PlanNode *node) { return node->op->kind != OP_MAP_REDUCE || node_computes(node); }

static Op *make_op(Completion *c, const PlanNode *node) {
  Builder b = builder_after(c->context, node->op);
  if (node->is_copy) {
    Domain domain = {op_operand_values(c->arena, node->op, 0), node->rank, node->shape};
    return build_copy(&b, domain, input_identity(c->context, node->results[0].value, node->rank))->op;
  }
  if (node->instance == 0) return node->op;
  Op *clone = build_clone(&b, node->op, &(Map){.arena = c->arena});
  if (node_is_external(node))
    op_set_attr(c->context, clone, "buffer_name", attr_string(c->context, fresh_buffer_name(c)));
  return clone;
}

static Op *op_of(Op *const *ops, const PlanNode *node) {
  return ops[stands_for_op(node) ? node->id : read_producer(node_value(node))->id];
}

static void rewire(Op *const *ops, const PlanNode *node) {
  FOR_EACH_OPERAND (read, node) {
    const PlanNode *producer = read_producer(read);
    int operand = node->is_copy ? (int)(read - node->reads) : read->operand;
    int result = producer->is_copy ? 0 : read->result->value->index;
    if (operand >= 0) use_set(&op_of(ops, node)->operands[operand], op_result(op_of(ops, producer), result));
  }
}

// Records what each projection gives when it is empty, from the program as it is without decisions.
static void note_starts(Completion *c) {
  Plan *plain = plan_nodes(c->context, c->arena, c->program);
  c->has_failed |= !plan_order(plain);
  VEC_EACH (node, plain->nodes) {
    if (!node_is_projection(*node) || !stands_for_op(*node) || !projection_may_be_empty(*node)) continue;
    PlanRead init = projection_init(plain, *node);
    if (!init.result) continue;
    map_put(&c->starts, (*node)->op, ARENA_COPY(c->arena, Input, (&(Input){init.result->value, init.mapping}), 1));
  }
}

void expand_instances(Completion *c) {
  const Plan *plan = c->plan;
  c->is_stale = resolve_placeholders(plan);
  VEC_EACH (node, plan->nodes) c->is_stale |= has_several_sources(*node);
  if (!c->is_stale) return;

  FOR_EACH_OP (op, op_body(c->program)) {
    op_set_attr(c->context, op, "copies", NULL);
    op_set_attr(c->context, op, "instances", NULL);
  }
  note_starts(c);
  Op **ops = ARENA_NEW(c->arena, Op *, plan->nodes.count);
  VEC_EACH (node, plan->nodes)
    if (stands_for_op(*node)) ops[(*node)->id] = make_op(c, *node);
  VEC_EACH (entry, plan->nodes) {
    const PlanNode *node = *entry;
    rewire(ops, node);
    if (!stands_for_op(node)) continue;
    if (node_is_projection(node)) map_put(&c->starts, ops[node->id], map_get(&c->starts, node->op));
    if (node_computes(node)) write_node(c, node, ops[node->id], 1);
  }
}

void keep_starts(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    const Input *init = map_get(&c->starts, (*node)->op);
    if (init && !projection_start(c->plan, *node)) start_from(c, *node, *init);
  }
}

// An `fby` or a projection takes its loops from its operand, so that operand must be computed over exactly its domain.
// Where it is not, a copy stands in:
//   %delayed = sair.fby %zero then[d0:%i] %input(d0)    →    %now = sair.copy[d0:%i] %input(d0)
//                                                            %delayed = sair.fby %zero then[d0:%i] %now(d0)

static bool changes_range(const PlanRead *read) {
  for (int i = 0; i < read->mapping->count; i++) {
    const Expr *entry = read->mapping->exprs[i];
    if (entry->kind == EXPR_DIM && node_range(read->user, entry->dim) != node_range(read_producer(read), i))
      return true;
  }
  return false;
}

// The ops of a cycle must share a loop, and a loop runs over one range op.
void merge_ranges_of_cycles(Completion *c) {
  bool has_cycle = false, mixes_ranges = false;
  VEC_EACH (node, c->plan->nodes) {
    has_cycle |= (*node)->op->kind == OP_FBY && node_value(*node)->is_cut;
    for (int i = 0; i < (*node)->input_count; i++) mixes_ranges |= changes_range(&(*node)->inputs[i]);
  }
  if (!has_cycle || !mixes_ranges) return;
  begin_edit(c);
  merge_equal_sources(c->context, c->program);
}

// An `fby` without a sequential dimension is its `init`.
void bypass_trivial_fbys(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    Op *fby = (*node)->op;
    if (fby->kind != OP_FBY || second_dims(*node)) continue;
    begin_edit(c);
    Input init = fby_init(fby);
    FOR_EACH_USE (use, op_result(fby, 0)) {
      const Mapping *mapping = mapping_compose(c->context, use_input(use).mapping, init.mapping);
      op_set_input(c->context, use->owner, use_input_index(use), (Input){init.value, mapping});
    }
    op_erase(fby);
  }
}

static bool can_share_loops(const PlanRead *read) {
  const PlanNode *producer = read_producer(read);
  return (node_computes(producer) || node_is_projection(producer)) && read_is_permutation(read);
}

// A copy between two nested `fby` nodes would hide the outer `init` from a projection over both.
static bool starts_from_outer_fby(const Plan *plan, const PlanNode *projection) {
  const PlanNode *start = projection_may_be_empty(projection) ? projection_start(plan, projection) : NULL;
  return start && node_value(start)->result != node_value(projection)->result;
}

void untangle_projections(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    if (!node_is_projection(*node)) continue;
    if (!can_share_loops(node_value(*node)))
      copy_projected(c, *node, false);
    else if (starts_from_outer_fby(c->plan, *node))
      copy_projected(c, *node, true);
  }
}

// Whether an `fby` on no cycle can use the loops of its `value`. Its readers come after that value, so the previous
// element survives only in a register. The loops must allow one, and start after `init`.
static bool can_delay(const Plan *plan, const PlanNode *fby) {
  if (fby->outer_count == fby->loop_count) return false;
  if (read_producer(node_init(fby))->sequence >= fby->loops[fby->outer_count]->first->sequence) return false;
  if (!fby->results[0].reads.count) return true;
  return !live_part_carried(plan, fby)->count && node_finished_depth(read_producer(node_value(fby))) == fby->loop_count;
}

void untangle_fbys(Completion *c) {
  VEC_EACH (entry, c->plan->nodes) {
    const PlanNode *fby = *entry;
    if (fby->op->kind != OP_FBY || fby->is_copy) continue;
    const PlanRead *value = node_value(fby);
    bool is_own_copy = !read_producer(value)->has_loops && copy_role(c, value->result) != COPY_NONE;
    if (!can_share_loops(value) || !(value->is_cut || is_own_copy || can_delay(c->plan, fby)))
      copy_carried_value(c, fby, value->is_cut && has_carrying_loops(fby));
  }
}

// For each node, the `sequence` of the first compute node that needs it.
static const int *find_first_uses(const Plan *plan) {
  int *first_uses = ARENA_NEW(plan->arena, int, plan->nodes.count);
  for (int id = 0; id < plan->nodes.count; id++) first_uses[id] = plan->sequence.count;
  for (int id = plan->nodes.count - 1; id >= 0; id--) {
    const PlanNode *node = plan->nodes.items[id];
    FOR_EACH_OPERAND (read, node) {
      int *first = &first_uses[read_producer(read)->id];
      *first = (int)min_int(*first, node_computes(node) ? node->sequence : first_uses[id]);
    }
  }
  return first_uses;
}

static void replace_by_access(Completion *c, const PlanNode *node, int64_t sequence) {
  begin_edit(c);
  Op *op = node->op;
  Builder b = builder_before(c->context, op);
  Domain domain = op_domain(c->context, op);
  domain.parallel_rank = node->rank;
  Input inputs[] = {op_input(op, 0), op_input(op, node->input_count - 1)};
  const Type *element = inputs[0].value->type->element->element;
  OpKind kind = op->kind == OP_FROM_MEMREF ? OP_LOAD_FROM_MEMREF : OP_STORE_TO_MEMREF;
  Op *access = build_domain_op(&b, kind, domain, inputs, node->input_count, &element, op->result_count);
  const Mapping *layout = mapping_resize(c->context, layout_of_memref(c->plan, node), node->rank);
  op_set_attr(c->context, access, "layout", attr_mapping(c->context, layout));
  op_set_decisions(c->context, access, &(Decisions){.has_sequence = true, .sequence = sequence});
  if (op->result_count) access->results[0].name = op->results[0].name;
  op_replace(op, (Value *[]){access->results});
}

// A memref that the program makes may vary from point to point, and may be written by other ops. Unless a decision
// names its buffer, it is loaded just before its first use, or stored just after its value is there.
void access_computed_memrefs(Completion *c) {
  Map named = named_buffers(c->plan);
  const int *first_uses = find_first_uses(c->plan);
  VEC_EACH (entry, c->plan->nodes) {
    const PlanNode *node = *entry;
    if (!node_is_external(node) || read_producer(&node->inputs[0])->kind == OP_FROM_SCALAR) continue;
    if (map_get(&named, op_attr(node->op, "buffer_name")->string)) continue;
    bool loads = node->kind == OP_FROM_MEMREF;
    replace_by_access(c, node, loads ? sequence_before(first_uses[node->id], 0) : sequence_after(node->sequence, 0));
  }
}
