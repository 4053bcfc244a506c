// Edits that let any program have loops. An `fby` or a projection borrows the loops of its operand, so that operand
// must be computed over exactly its domain. Where it is not, a copy stands in:
//   %delayed = sair.fby %zero then[d0:%i] %input(d0)    →    %now = sair.copy[d0:%i] %input(d0)
//                                                            %delayed = sair.fby %zero then[d0:%i] %now(d0)
#include "lowering/defaults/completion.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static bool changes_range(const Read *read) {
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

static bool can_lend_loops(const Read *read) {
  const Node *producer = read_producer(read);
  return (node_computes(producer) || node_is_projection(producer)) && read_is_permutation(read);
}

// A copy between two nested `fby` nodes would hide the outer `init` from a projection over both.
static bool starts_from_outer_fby(const Plan *plan, const Node *projection) {
  const Node *start = projection_may_be_empty(projection) ? projection_start(plan, projection) : NULL;
  return start && node_value(start)->result != node_value(projection)->result;
}

void untangle_projections(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    if (!node_is_projection(*node)) continue;
    if (!can_lend_loops(node_value(*node)))
      copy_projected(c, *node, false);
    else if (starts_from_outer_fby(c->plan, *node))
      copy_projected(c, *node, true);
  }
}

// On no cycle, the readers of an `fby` come after its `value`, so the previous element survives only in a register.
// The value's own loops serve if they allow that, and start after `init`.
static bool can_delay(const Plan *plan, const Node *fby) {
  if (fby->outer_count == fby->loop_count) return false;
  if (read_producer(node_init(fby))->sequence >= fby->loops[fby->outer_count]->first->sequence) return false;
  if (!fby->results[0].reads.count) return true;
  return !live_part_carried(plan, fby)->count && node_home(read_producer(node_value(fby))) == fby->loop_count;
}

void untangle_fbys(Completion *c) {
  VEC_EACH (entry, c->plan->nodes) {
    const Node *fby = *entry;
    if (fby->op->kind != OP_FBY || fby->is_copy) continue;
    const Read *value = node_value(fby);
    bool is_own_copy = !read_producer(value)->has_loops && copy_role(c, value->result) != COPY_NONE;
    if (!can_lend_loops(value) || !(value->is_cut || is_own_copy || can_delay(c->plan, fby)))
      copy_carried_value(c, fby, value->is_cut && has_carrying_loops(fby));
  }
}

// For each node, the `sequence` of the first compute node that needs it.
static const int *find_first_uses(const Plan *plan) {
  int *first_uses = ARENA_NEW(plan->arena, int, plan->nodes.count);
  for (int id = 0; id < plan->nodes.count; id++) first_uses[id] = plan->sequence.count;
  for (int id = plan->nodes.count - 1; id >= 0; id--) {
    const Node *node = plan->nodes.items[id];
    FOR_EACH_OPERAND (read, node) {
      int *first = &first_uses[read_producer(read)->id];
      *first = (int)min_int(*first, node_computes(node) ? node->sequence : first_uses[id]);
    }
  }
  return first_uses;
}

static void replace_by_access(Completion *c, const Node *node, int64_t sequence) {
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
    const Node *node = *entry;
    if (!node_is_external(node) || read_producer(&node->inputs[0])->kind == OP_FROM_SCALAR) continue;
    if (map_get(&named, op_attr(node->op, "buffer_name")->string)) continue;
    bool loads = node->kind == OP_FROM_MEMREF;
    replace_by_access(c, node, loads ? sequence_before(first_uses[node->id], 0) : sequence_after(node->sequence, 0));
  }
}
