// Checks that storage keeps each value from where it is computed to where it is needed: each buffer exists in time, has
// room for all that is live in it, and is not overwritten too soon.
//   for i { T[0] = f(i) };  for i { use T[0] }                   breaks `storage-fits`
//   for i { T[i] = f(i) };  for i { T[i] = g(i) };  use of f     breaks `no-overwrite`
#include "sair/analysis/aliasing.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/legality.h"

#include <limits.h>

// Room

// The compute node before which the buffer is allocated.
static const PlanNode *allocation_point(const Buffer *buffer, const PlanNode *writer) {
  int depth = buffer->scope->depth + 1;
  return depth < writer->loop_count ? writer->loops[depth]->first : writer;
}

bool extent_is_known(const Plan *plan, const Buffer *buffer, int dim) {
  const PlanNode *range = buffer->extents[dim].range, *writer = buffer->writes.items[0]->node;
  for (int i = 0; range && i < range->input_count; i++)
    if (common_loop_count(read_producer(&range->inputs[i]), writer) > buffer->scope->depth + 1) return false;
  if (!range || range->sequence < 0) return true;
  bool is_placed = plan->sequence.items[range->sequence]->has_loops;
  return range->sequence < (is_placed ? allocation_point(buffer, writer) : writer)->sequence;
}

// The rule `size-before-write`.
static bool check_sizes_are_known(const Plan *plan, const Buffer *buffer, const PlanNode *writer) {
  for (int dim = 0; dim < buffer->rank; dim++) {
    if (extent_is_known(plan, buffer, dim)) continue;
    NODE_ERROR(plan, writer, "the size of \"%s\" is not known before the loops that first write it", buffer->name);
    return NODE_NOTE(plan, buffer->extents[dim].range, "dimension %d runs over this range", dim);
  }
  return true;
}

// The rule `memref-before-write`.
static bool check_memref_exists(const Plan *plan, const Buffer *buffer, const PlanNode *writer) {
  const PlanNode *producer = read_producer(&buffer->external->inputs[0]);
  if (producer->sequence < writer->sequence) return true;
  NODE_ERROR(plan, writer, "%s writes \"%s\" before its memref exists", node_name(plan, writer), buffer->name);
  return NODE_NOTE(plan, producer, "the memref is made here");
}

static const char *lack_spelling(const Plan *plan, const PlanResult *result, const Expr *missing) {
  const char *along = expr_spelling(plan->context, missing);
  if (!result->buffer) return arena_printf(plan->arena, "a register holds only one element along its %s", along);
  return arena_printf(plan->arena, "\"%s\" holds only one element along its %s", result->buffer->name, along);
}

// The rule `storage-fits`.
static bool check_read_is_held(const Plan *plan, const PlanRead *read) {
  const PlanResult *result = read->result;
  if (!result->layout || !result->node->has_loops) return true;
  const Expr *missing = layout_misses(plan, result->layout, live_part_of_read(plan, read));
  if (!missing) return true;
  NODE_ERROR(plan, read->user, "%s needs elements of %s that are gone by then: %s", node_name(plan, read->user),
             result_name(plan, result), lack_spelling(plan, result, missing));
  return result->node->op != read->user->op &&
         NODE_NOTE(plan, result->node, "index its layout by that loop, or share the loop with the reader");
}

// The rule `storage-fits`, between the iterations of a sequential or projected dimension.
static bool check_carried_is_held(const Plan *plan, const PlanNode *node) {
  const PlanResult *result = node->results;
  if (!result->layout || node->kind == OP_PROJ_ANY || node->outer_count == node->loop_count) return true;
  const Expr *missing = layout_misses(plan, result->layout, live_part_carried(plan, node));
  return !missing ||
         NODE_ERROR(plan, node, "%s must keep several elements across loop \"%s\", but %s", node_name(plan, node),
                    node->loops[node->outer_count]->name, lack_spelling(plan, result, missing));
}

bool check_storage(const Plan *plan) {
  VEC_EACH (entry, plan->buffers) {
    const Buffer *buffer = *entry;
    if (!buffer->writes.count) continue;
    const PlanNode *writer = buffer->writes.items[0]->node;
    if (!(buffer->external ? check_memref_exists : check_sizes_are_known)(plan, buffer, writer)) return false;
  }
  if (!rule_applies(plan->context, RULE_STORAGE_FITS)) return true;
  VEC_EACH (node, plan->nodes) {
    if (!(*node)->has_loops) continue;
    if (node_is_carried(*node) && !check_carried_is_held(plan, *node)) return false;
    FOR_EACH_VALUE_READ (read, *node)
      if (read_needs_value(read) && !check_read_is_held(plan, read)) return false;
  }
  return true;
}

// Overwrites. A value must survive from where it is stored to where it is needed. The writers are in sequence and loops
// are contiguous, so only the writers next to those two points can overwrite it.

// A place in the emitted code: just before the compute node at `sequence`, inside the first `depth` loops of `node`.
typedef struct {
  int sequence;
  const PlanNode *node;
  int depth;
} ProgramPoint;

// A value that must still be in its buffer at some point.
typedef struct {
  PlanResult *result;
  ProgramPoint needed;
} LiveValue;

// One read of the buffer, traced back to the nodes that store what it sees.
typedef struct {
  const Plan *plan;
  const Buffer *buffer;
  const PlanResultList *writes; // All writes that may overwrite what it sees.
  const PlanRead *read;
  VEC(LiveValue) needs;
  Map followed; // For each `fby`, the last read that was traced through its `value`.
  Map cleared;  // For each result, one more than the least depth from which earlier writers are known to be harmless.
} ReadTrace;

static int shared_depth(const PlanNode *node, ProgramPoint point) {
  int common = common_loop_count(node, point.node);
  return common < point.depth ? common : point.depth;
}

// The place in `writes` of the first one at or after `sequence`.
static int first_write_from(const PlanResultList *writes, int sequence) {
  int low = 0, high = writes->count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (writes->items[middle]->node->sequence < sequence)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Whether equal indices into the two buffers mean the same element.
static bool is_same_array(const Buffer *a, const Buffer *b) {
  if (a == b) return true;
  const PlanResult *memref = a->external->inputs[0].result;
  return result_memref(memref) == result_memref(b->external->inputs[0].result) && result_is_one_to_one(memref);
}

// Whether the write leaves alone what the read sees in other iterations of their common loops from `depth` on.
static bool keeps_to_own_iteration(const ReadTrace *trace, PlanResult *write, int depth) {
  const Plan *plan = trace->plan;
  if (!is_same_array(trace->buffer, write->buffer)) return false;
  if (!write->layout || !trace->read->result->layout) return true;
  const Mapping *written = write_access(plan, write).index, *seen = read_access(plan, trace->read).index;
  for (; depth < common_loop_count(write->node, trace->read->user); depth++) {
    const Expr *key = iteration_key(plan, written, depth);
    if (!key || key != iteration_key(plan, seen, depth)) return false;
  }
  return true;
}

static bool report_overwrite(const ReadTrace *trace, const PlanResult *write, const PlanResult *lost,
                             const PlanLoop *loop) {
  const Plan *plan = trace->plan;
  const char *when = loop ? arena_printf(plan->arena, " in a later iteration of loop \"%s\"", loop->name) : "";
  const char *how = write->buffer == trace->buffer
                        ? ""
                        : arena_printf(plan->arena, ", which may overlap \"%s\"", trace->buffer->name);
  NODE_ERROR(plan, write->node, "%s overwrites %s in \"%s\"%s, while it is still needed%s",
             node_name(plan, write->node), result_name(plan, lost), write->buffer->name, how, when);
  return NODE_NOTE(plan, trace->read->user, "it is needed here");
}

// An output does not lose its value to another output: they take effect in turn, which `check_output_order` ensures.
static bool is_harmless(const ReadTrace *trace, const PlanResult *write) {
  if (write->node == trace->read->user) return true;
  return trace->read->user->kind == OP_TO_MEMREF && write->buffer != trace->buffer &&
         write->buffer->external->kind == OP_TO_MEMREF;
}

static bool check_writes_between(const ReadTrace *trace, const PlanResult *stored, int after, ProgramPoint needed) {
  for (int i = first_write_from(trace->writes, after + 1); i < trace->writes->count; i++) {
    const PlanResult *write = trace->writes->items[i];
    if (write->node->sequence >= needed.sequence) break;
    if (!is_harmless(trace, write)) return report_overwrite(trace, write, stored, NULL);
  }
  return true;
}

// A writer that comes later in a loop beyond `depth` runs before the next iteration reads. It is harmless if it keeps
// to the elements of its own iteration, and either `may_update` is set or its buffer is another name for the same
// memref, as in `A[i] += x`.
static bool check_writes_after(const ReadTrace *trace, const PlanResult *stored, ProgramPoint needed, int depth,
                               bool may_update) {
  for (int i = first_write_from(trace->writes, needed.sequence); i < trace->writes->count; i++) {
    PlanResult *write = trace->writes->items[i];
    if (!write->node->has_loops) continue;
    if (shared_depth(write->node, needed) <= depth) break;
    if (is_harmless(trace, write)) continue;
    bool is_excusable = (may_update || write->buffer != trace->buffer) && needed.node == trace->read->user;
    if (!is_excusable || !keeps_to_own_iteration(trace, write, depth))
      return report_overwrite(trace, write, stored, write->node->loops[depth]);
  }
  return true;
}

static bool index_alike(const Plan *plan, PlanResult *a, PlanResult *b, int depth) {
  if (!is_same_array(a->buffer, b->buffer)) return false;
  if (!a->layout || !b->layout) return true;
  const Mapping *a_index = write_access(plan, a).index, *b_index = write_access(plan, b).index;
  for (; depth < common_loop_count(a->node, b->node); depth++)
    if (iteration_key(plan, a_index, depth) != iteration_key(plan, b_index, depth)) return false;
  return true;
}

// A writer that comes earlier in a loop of the producer beyond `depth` runs again in the next iteration, and must then
// reach other elements.
static bool check_writes_before(ReadTrace *trace, PlanResult *stored, int depth) {
  int64_t cleared = map_get_int(&trace->cleared, stored);
  if (cleared && cleared <= depth + 1) return true;
  map_put_int(&trace->cleared, stored, depth + 1);
  for (int i = first_write_from(trace->writes, stored->node->sequence) - 1; i >= 0; i--) {
    PlanResult *write = trace->writes->items[i];
    if (!write->node->has_loops) continue;
    if (common_loop_count(write->node, stored->node) <= depth) break;
    if (!index_alike(trace->plan, write, stored, depth))
      return report_overwrite(trace, write, stored, write->node->loops[depth]);
  }
  return true;
}

static bool check_survives(ReadTrace *trace, LiveValue need) {
  const PlanNode *producer = need.result->node;
  if (!node_computes(producer)) {
    int depth = shared_depth(producer, need.needed);
    return check_writes_between(trace, need.result, -1, need.needed) &&
           check_writes_after(trace, need.result, need.needed, depth, false);
  }
  if (!check_writes_between(trace, need.result, producer->sequence, need.needed)) return false;
  if (!producer->has_loops) return true;
  int depth = shared_depth(producer, need.needed);
  return check_writes_after(trace, need.result, need.needed, depth, false) &&
         check_writes_before(trace, need.result, depth);
}

// The first iteration sees `init`. The others see `value`, which must last to the end of the sequential loops.
static bool trace_fby(ReadTrace *trace, const PlanNode *fby, ProgramPoint needed) {
  if (fby->has_loops && !check_writes_after(trace, fby->results, needed, fby->loop_count, true)) return false;
  if (needed.depth > fby->outer_count) needed.depth = fby->outer_count;
  VEC_PUSH(trace->plan->arena, &trace->needs, (LiveValue){node_init(fby)->result, needed});
  if (fby->outer_count == fby->loop_count || map_get(&trace->followed, fby) == trace->read) return true;
  map_put(&trace->followed, fby, trace->read);
  ProgramPoint end = {fby->loops[fby->outer_count]->last->sequence + 1, fby, fby->outer_count};
  VEC_PUSH(trace->plan->arena, &trace->needs, (LiveValue){node_value(fby)->result, end});
  return true;
}

// The rule `no-overwrite`.
static bool check_not_overwritten(ReadTrace *trace, const PlanRead *read) {
  const PlanNode *user = read->user;
  ProgramPoint needed =
      node_computes(user) ? (ProgramPoint){user->sequence, user, user->loop_count} : (ProgramPoint){INT_MAX, user, 0};
  if (user->kind == OP_TO_MEMREF) needed.depth = user->loop_count;
  trace->read = read;
  VEC_PUSH(trace->plan->arena, &trace->needs, (LiveValue){read->result, needed});
  while (trace->needs.count) {
    LiveValue need = VEC_POP(&trace->needs);
    const PlanNode *node = need.result->node;
    if (node_is_projection(node))
      VEC_PUSH(trace->plan->arena, &trace->needs, (LiveValue){node_value(node)->result, need.needed});
    else if (!(node->kind == OP_FBY ? trace_fby(trace, node, need.needed) : check_survives(trace, need)))
      return false;
  }
  return true;
}

// The rule `update-once`. Each loop of the node from `depth` on must move on to other elements, or carry `result`
// itself.
static bool check_updated_once(const Plan *plan, PlanResult *result, int depth, const PlanResult *operand) {
  const PlanNode *node = result->node, *writer = node->kind == OP_FBY ? read_producer(node_value(node)) : node;
  const Mapping *index = write_access(plan, result).index;
  for (; depth < node->loop_count && rule_applies(plan->context, RULE_UPDATE_ONCE); depth++) {
    if ((loop_dims(node, depth) & second_dims(node)) || iteration_key(plan, index, depth)) continue;
    NODE_ERROR(plan, writer,
               "%s updates \"%s\" in place, so each iteration of loop \"%s\" would apply the update again",
               node_name(plan, writer), result->buffer->name, node->loops[depth]->name);
    return operand->node->op != writer->op &&
           NODE_NOTE(plan, operand->node, "the value that it overwrites is not stored anew in that loop");
  }
  return true;
}

// The rules `update-in-place` and `update-once`, for a compute node that writes where it reads.
static bool check_in_place(const Plan *plan, const PlanRead *read, PlanResult *write) {
  const PlanNode *user = read->user, *producer = read_producer(read);
  if (!user->has_loops || !write->layout || !read->result->layout) return true;
  if (rule_applies(plan->context, RULE_UPDATE_IN_PLACE) &&
      (!is_same_array(read->result->buffer, write->buffer) ||
       read_access(plan, read).index != write_access(plan, write).index)) {
    NODE_ERROR(plan, user, "%s is stored over its operand %s in \"%s\", but not at the element that it has just read",
               result_name(plan, write), result_name(plan, read->result), write->buffer->name);
    return producer->op != user->op && NODE_NOTE(plan, producer, "the operand is defined here");
  }
  if (!producer->has_loops && producer->kind != OP_FROM_MEMREF) return true;
  return check_updated_once(plan, write, common_loop_count(user, producer), read->result);
}

static bool check_read(ReadTrace *trace, const PlanRead *read) {
  const PlanNode *user = read->user;
  for (int i = 0; node_computes(user) && i < user->result_count; i++) {
    PlanResult *write = &user->results[i];
    if (write->buffer && write->buffer->memory == trace->buffer->memory && !check_in_place(trace->plan, read, write))
      return false;
  }
  bool is_final = user->kind == OP_EXIT || (node_is_external(user) && read < user->bounds);
  return !(node_computes(user) || is_final) || !rule_applies(trace->plan->context, RULE_NO_OVERWRITE) ||
         check_not_overwritten(trace, read);
}

static bool check_result(ReadTrace *trace, PlanResult *result) {
  const PlanNode *node = result->node;
  if (node->kind == OP_FBY && node->has_loops && result->layout && result->reads.count) {
    const PlanNode *start = read_producer(node_init(node));
    if ((start->has_loops || start->kind == OP_FROM_MEMREF) &&
        !check_updated_once(trace->plan, result, common_loop_count(node, start), start->results))
      return false;
  }
  VEC_EACH (read, result->reads)
    if (!check_read(trace, *read)) return false;
  return true;
}

// The rule `overlapping-memrefs`. Outputs that may overlap are written one after the other, in text order.
static bool check_output_order(const Plan *plan, const OverlapGroup *memory) {
  const Buffer *previous = NULL;
  VEC_EACH (entry, memory->buffers) {
    const Buffer *buffer = *entry;
    if (!buffer->external || buffer->external->kind != OP_TO_MEMREF || !buffer->writes.count) continue;
    const PlanNode *first = buffer->writes.items[0]->node, *last = previous ? VEC_LAST(previous->writes)->node : NULL;
    if (last && (first->sequence <= last->sequence || common_loop_count(first, last))) {
      NODE_ERROR(plan, first, "\"%s\" may overlap \"%s\", so it must be written wholly after that", buffer->name,
                 previous->name);
      return NODE_NOTE(plan, last, "\"%s\" is written here", previous->name);
    }
    previous = buffer;
  }
  return true;
}

static bool report_race(const Plan *plan, const PlanNode *node, const Buffer *buffer, const PlanLoop *loop) {
  return NODE_ERROR(plan, node, "loop \"%s\" cannot be marked '%s': its iterations share elements of \"%s\"",
                    loop->name, mark_name(loop), buffer->name);
}

// The rule `independent-iterations`. `keys` maps each marked loop that writes the buffer to its `iteration_key`.
static bool check_writes_are_apart(const Plan *plan, const Buffer *buffer, PlanResult *write, Map *keys) {
  const PlanNode *node = write->node;
  for (int depth = buffer->scope->depth + 1; write->layout && depth < node->loop_count; depth++) {
    const PlanLoop *loop = node->loops[depth];
    if (!loop_is_marked(loop) || is_split_reduction(write, loop)) continue;
    const Expr *key = iteration_key(plan, write_access(plan, write).index, depth), *other = map_get(keys, loop);
    if (!key || (other && other != key)) return report_race(plan, node, buffer, loop);
    map_put(keys, loop, key);
  }
  return true;
}

static bool check_reads_are_apart(const Plan *plan, const Buffer *buffer, const PlanResult *result, const Map *keys) {
  VEC_EACH (read, result->reads) {
    const PlanNode *user = (*read)->user;
    for (int depth = 0; node_computes(user) && result->layout && depth < user->loop_count; depth++) {
      const Expr *key = map_get(keys, user->loops[depth]);
      if (key && key != iteration_key(plan, read_access(plan, *read).index, depth))
        return report_race(plan, user, buffer, user->loops[depth]);
    }
  }
  return true;
}

bool check_no_race(const Plan *plan, const Buffer *buffer) {
  Map keys = {.arena = plan->arena};
  VEC_EACH (write, buffer->writes)
    if (!check_writes_are_apart(plan, buffer, *write, &keys)) return false;
  VEC_EACH (result, buffer->results)
    if (keys.count && !check_reads_are_apart(plan, buffer, *result, &keys)) return false;
  return true;
}

// The rule `no-overwrite`, within one op. `storage-form` forbids two entries with one name, but results also get a
// buffer from their classes.
static bool check_results_are_apart(const Plan *plan, const Buffer *buffer) {
  for (int i = 1; i < buffer->writes.count; i++) {
    const PlanResult *first = buffer->writes.items[i - 1], *second = buffer->writes.items[i];
    if (first->node != second->node) continue;
    NODE_ERROR(plan, first->node, "results %d and %d of this op would both be stored in \"%s\"", first->index,
               second->index, buffer->name);
    const PlanNode *owner = buffer->results.items[0]->node;
    return owner != first->node && NODE_NOTE(plan, owner, "they share the storage of this op");
  }
  return true;
}

bool check_updates(const Plan *plan, const Buffer *buffer) {
  const OverlapGroup *memory = buffer->memory;
  if (!memory->writes.count) return true;
  if (!check_results_are_apart(plan, buffer)) return false;
  ReadTrace trace = {.plan = plan,
                     .buffer = buffer,
                     .writes =
                         rule_applies(plan->context, RULE_OVERLAPPING_MEMREFS) ? &memory->writes : &buffer->writes,
                     .followed = {.arena = plan->arena},
                     .cleared = {.arena = plan->arena}};
  VEC_EACH (result, buffer->results)
    if (!check_result(&trace, *result)) return false;
  if (buffer == memory->buffers.items[0] && rule_applies(plan->context, RULE_OVERLAPPING_MEMREFS) &&
      !check_output_order(plan, memory))
    return false;
  return !rule_applies(plan->context, RULE_INDEPENDENT_ITERATIONS) || check_no_race(plan, buffer);
}
