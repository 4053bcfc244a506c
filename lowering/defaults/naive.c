// The naive schedule. An op on no cycle gets fresh loops of its own. The ops on a cycle get a common loop, over a
// dimension that runs through them all. Once an `fby` has all its sequential loops, its `value` no longer closes the
// cycle, and the ops inside fall apart into smaller strongly connected components, which are scheduled in the same way.
//   %acc = fby[i] %zero then[k] %next;  %next = map[i, k] %acc, %x      →      for i { for k { %acc;  %next } }
// Ops that the user put in one loop count as a cycle too, so whatever must come between them joins that loop.
#include "lowering/defaults/completion.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
  VEC(const PlanRead *) uses, users;
  VEC(LoopDecision) loops;        // The loops that are open so far.
  bool is_carried;  // An `fby` whose sequential loops are all open.
  int group, slot;  // The last group of nodes that this one was in, and its place there.
  int attempt;      // The last attempt that gave this node an `iter`.
  const Expr *iter; // For the loop being opened.
} NodeSchedule;

typedef struct {
  Completion *c;
  NodeSchedule *nodes;
  int group, attempt, sequence;
} NaiveScheduler;

// A strongly connected component. Components run in the order of `rank`, and then of their topological `number`.
typedef struct {
  PlanNodeList nodes;
  int rank, number;
} NodeComponent;

static NodeSchedule *schedule_of(const NaiveScheduler *s, const PlanNode *node) { return &s->nodes[node->id]; }

static void add_link(const NaiveScheduler *s, const PlanRead *read) {
  VEC_PUSH(s->c->arena, &schedule_of(s, read->user)->uses, read);
  VEC_PUSH(s->c->arena, &schedule_of(s, read_producer(read))->users, read);
}

// Records the dependences of `node`. The `value` of an `fby` on no cycle opens the sequential loops, so it must also
// wait for `init`.
static void link_node(const NaiveScheduler *s, const PlanNode *node) {
  FOR_EACH_OPERAND (read, node) add_link(s, read);
  if (node->kind != OP_FBY) return;
  schedule_of(s, node)->is_carried = !second_dims(node);
  const PlanRead *value = node_value(node);
  if (value->is_cut || !copy_role(s->c, value->result)) return;
  PlanRead wait = *node_init(node);
  wait.user = read_producer(value);
  add_link(s, ARENA_COPY(s->c->arena, PlanRead, &wait, 1));
}

// Whether `read` is still a dependence between two nodes of the current group.
static bool binds(const NaiveScheduler *s, const PlanRead *read) {
  if (read->is_cut && schedule_of(s, read->user)->is_carried) return false;
  return schedule_of(s, read->user)->group == s->group && schedule_of(s, read_producer(read))->group == s->group;
}

static void enter_group(NaiveScheduler *s, PlanNodeList nodes) {
  s->group++;
  for (int i = 0; i < nodes.count; i++) {
    schedule_of(s, nodes.items[i])->group = s->group;
    schedule_of(s, nodes.items[i])->slot = i;
  }
}

static const LoopDecision *given_loop(const PlanNode *node, int depth) {
  return depth < node->decisions.loop_count ? &node->decisions.loops[depth] : NULL;
}

static IntList *find_dependences(const NaiveScheduler *s, PlanNodeList nodes, int depth) {
  Arena *arena = s->c->arena;
  IntList *edges = ARENA_NEW(arena, IntList, nodes.count);
  Map first_in_loop = {.arena = arena};
  for (int i = 0; i < nodes.count; i++) {
    VEC_EACH (read, schedule_of(s, nodes.items[i])->uses)
      if (binds(s, *read)) VEC_PUSH(arena, &edges[i], schedule_of(s, read_producer(*read))->slot);
    const LoopDecision *loop = given_loop(nodes.items[i], depth);
    if (!loop) continue;
    if (!map_get(&first_in_loop, loop->name)) map_put(&first_in_loop, loop->name, nodes.items[i]);
    int first = schedule_of(s, map_get(&first_in_loop, loop->name))->slot;
    VEC_PUSH(arena, &edges[i], first);
    VEC_PUSH(arena, &edges[first], i);
  }
  return edges;
}

static int compare_components(const void *left, const void *right) {
  const NodeComponent *a = left, *b = right;
  if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
  return a->number - b->number;
}

// A write-back comes last, since all readers of its `fby` must be done.
static int preferred_rank(const NaiveScheduler *s, const PlanNode *node) {
  if (!node->result_count || copy_role(s->c, node->results) != COPY_WRITE_BACK) return node->sequence;
  const PlanRead *value = node->results[0].reads.items[0];
  return value->is_cut && schedule_of(s, value->user)->is_carried ? INT_MAX : node->sequence;
}

// The components in the order in which they run: each goes where its last node was, or after what it needs. The array
// has as many entries as `nodes`, of which some may be empty.
static NodeComponent *find_components(NaiveScheduler *s, PlanNodeList nodes, int depth) {
  Arena *arena = s->c->arena;
  enter_group(s, nodes);
  const IntList *edges = find_dependences(s, nodes, depth);
  const int *numbers = components_number(arena, edges, nodes.count);
  NodeComponent *components = ARENA_NEW(arena, NodeComponent, nodes.count);
  for (int i = 0; i < nodes.count; i++) VEC_PUSH(arena, &components[numbers[i]].nodes, nodes.items[i]);
  for (int number = 0; number < nodes.count; number++) {
    NodeComponent *component = &components[number];
    component->number = number;
    VEC_EACH (node, component->nodes) {
      component->rank = (int)max_int(component->rank, preferred_rank(s, *node));
      VEC_EACH (needed, edges[schedule_of(s, *node)->slot])
        component->rank = (int)max_int(component->rank, components[numbers[*needed]].rank);
    }
  }
  qsort(components, (size_t)nodes.count, sizeof *components, compare_components);
  return components;
}

static const Mapping *open_nest(const NaiveScheduler *s, const PlanNode *node) {
  const NodeSchedule *schedule = schedule_of(s, node);
  return nest_of_loops(s->c->context, node->rank, schedule->loops.items, schedule->loops.count);
}

static const Expr *iter_of(const NaiveScheduler *s, const PlanNode *node) {
  const NodeSchedule *schedule = schedule_of(s, node);
  return schedule->attempt == s->attempt ? schedule->iter : NULL;
}

static void set_iter(const NaiveScheduler *s, PlanNode *node, const Expr *iter, PlanNodeList *reached) {
  schedule_of(s, node)->attempt = s->attempt;
  schedule_of(s, node)->iter = iter;
  VEC_PUSH(s->c->arena, reached, node);
}

// Gives `to` the iterator of `from`, seen through `mapping`. Returns whether the two then agree.
static bool follow(const NaiveScheduler *s, const PlanNode *from, const Mapping *mapping, PlanNode *to,
                   PlanNodeList *reached) {
  const Expr *iter = expr_through(s->c->context, mapping, iter_of(s, from));
  if (expr_contains(iter, EXPR_NONE)) return false;
  if (!iter_of(s, to)) set_iter(s, to, iter, reached);
  return iter_of(s, to) == iter;
}

// Spreads the iterators of `reached` over the group. If `must_agree`, stops at the first read that does not carry them.
static bool spread_iters(const NaiveScheduler *s, PlanNodeList reached, bool must_agree) {
  for (int i = 0; i < reached.count; i++) {
    const PlanNode *node = reached.items[i];
    VEC_EACH (read, schedule_of(s, node)->users)
      if (binds(s, *read) && !follow(s, node, (*read)->mapping, (*read)->user, &reached) && must_agree) return false;
    VEC_EACH (read, schedule_of(s, node)->uses) {
      if (!binds(s, *read)) continue;
      const Mapping *inverse = mapping_invert(s->c->context, (*read)->mapping);
      if (!follow(s, node, inverse, read_producer(*read), &reached) && must_agree) return false;
    }
  }
  return true;
}

// The first loop over one of `dims` that the node still lacks, or null.
static const Expr *next_iter(const NaiveScheduler *s, const PlanNode *node, uint64_t dims) {
  const Mapping *rest = nest_remainder(s->c->context, open_nest(s, node));
  for (int i = 0; rest && i < rest->count; i++)
    if (expr_dims(rest->exprs[i]) & dims) return rest->exprs[i];
  return NULL;
}

static const PlanNode *iter_range(const NaiveScheduler *s, const PlanNode *node) {
  return node_range(node, __builtin_ctzll(expr_dims(iter_of(s, node))));
}

static bool can_open(const NaiveScheduler *s, const PlanNode *node, const PlanNode *seed) {
  Context *context = s->c->context;
  const Expr *iter = iter_of(s, node);
  if (node->kind == OP_FBY && (expr_dims(iter) & second_dims(node)) && iter != next_iter(s, node, second_dims(node)))
    return false;
  if (!node_computes(node)) return true;
  const PlanNode *range = iter_range(s, node), *wanted = iter_range(s, seed);
  if (range != wanted && range->kind != OP_PLACEHOLDER && wanted->kind != OP_PLACEHOLDER) return false;
  const Mapping *nest = nest_append(context, open_nest(s, node), mapping_make(context, node->rank, &iter, 1));
  return !node->decisions.has_loops && !nest_problem(context, node->shape, nest);
}

// Tries the next loop that `seed` lacks over `dims` as a loop around the whole cycle.
static bool try_loop(NaiveScheduler *s, PlanNodeList cycle, PlanNode *seed, uint64_t dims) {
  const Expr *iter = next_iter(s, seed, dims);
  if (!iter) return false;
  s->attempt++;
  PlanNodeList reached = {0};
  set_iter(s, seed, iter, &reached);
  if (!spread_iters(s, reached, true)) return false;
  VEC_EACH (node, cycle)
    if (!can_open(s, *node, seed)) return false;
  return true;
}

// The op whose own order of dimensions is tried first. It is the first that writes memory, since there the order can be
// observed, or else the first that computes.
static PlanNode *leading_node(PlanNodeList cycle) {
  PlanNode *leader = NULL;
  VEC_EACH (node, cycle) {
    if (!node_computes(*node)) continue;
    if (op_effects((*node)->op) & WRITES) return *node;
    if (!leader) leader = *node;
  }
  return leader;
}

static bool report_no_loop(const NaiveScheduler *s, PlanNodeList cycle) {
  const Plan *plan = s->c->plan;
  const PlanNode *fby = NULL, *decided = NULL;
  VEC_EACH (node, cycle) {
    if (!fby && (*node)->kind == OP_FBY && binds(s, node_value(*node))) fby = *node;
    if (!decided && (*node)->decisions.has_loops) decided = *node;
  }
  if (!fby) fby = cycle.items[0];
  NODE_ERROR(plan, fby, "no loop nest computes the cycle through %s: %s", node_name(plan, fby),
             decided ? "the loops that are given leave it no common loop"
                     : "no sequential dimension runs, over one range, through all its ops");
  return decided && NODE_NOTE(plan, decided, "this op is on the cycle");
}

static bool choose_fresh_loop(NaiveScheduler *s, PlanNodeList cycle) {
  PlanNode *leader = leading_node(cycle);
  if (leader && try_loop(s, cycle, leader, ~UINT64_C(0))) return true;
  VEC_EACH (node, cycle)
    if ((*node)->kind == OP_FBY && binds(s, node_value(*node)) && try_loop(s, cycle, *node, second_dims(*node)))
      return true;
  return report_no_loop(s, cycle);
}

// Puts the cycle in the loop that `model` has at `depth`. A node without loops takes its iterator from its neighbours,
// or else `none`. The verifier judges the result.
static bool join_given_loop(NaiveScheduler *s, PlanNodeList cycle, const PlanNode *model, int depth) {
  const Plan *plan = s->c->plan;
  s->attempt++;
  PlanNodeList reached = {0};
  VEC_EACH (node, cycle) {
    if (!(*node)->decisions.has_loops) continue;
    const LoopDecision *loop = given_loop(*node, depth);
    if (!loop || loop->name != given_loop(model, depth)->name) {
      NODE_ERROR(plan, *node, "%s must be in loop \"%s\", since ops in that loop both need it and are needed by it",
                 node_name(plan, *node), given_loop(model, depth)->name);
      return NODE_NOTE(plan, model, "this op is in the loop");
    }
    set_iter(s, *node, expr_simplify(plan->context, loop->iter), &reached);
  }
  return spread_iters(s, reached, false);
}

static void open_loop(const NaiveScheduler *s, const PlanNode *node, LoopDecision loop) {
  NodeSchedule *schedule = schedule_of(s, node);
  loop.iter = iter_of(s, node) ? iter_of(s, node) : expr_none(s->c->context);
  VEC_PUSH(s->c->arena, &schedule->loops, loop);
  if (node->kind == OP_FBY) schedule->is_carried = !next_iter(s, node, second_dims(node));
}

static bool finish_node(NaiveScheduler *s, PlanNode *node) {
  Decisions *decisions = &node->decisions;
  NodeSchedule *schedule = schedule_of(s, node);
  bool is_given = decisions->has_loops;
  if (!is_given) {
    const Mapping *rest = nest_remainder(s->c->context, open_nest(s, node));
    for (int i = 0; rest && i < rest->count; i++)
      VEC_PUSH(s->c->arena, &schedule->loops, (LoopDecision){.name = fresh_loop_name(s->c), .iter = rest->exprs[i]});
    decisions->loops = schedule->loops.items;
    decisions->loop_count = schedule->loops.count;
  }
  decisions->has_loops = decisions->has_sequence = true;
  decisions->sequence = s->sequence++;
  op_set_decisions(s->c->context, node->op, decisions);
  return is_given || check_decision_form(s->c->context, s->c->arena, node->op);
}

static bool schedule_nodes(NaiveScheduler *s, PlanNodeList nodes, int depth);

static bool schedule_cycle(NaiveScheduler *s, PlanNodeList cycle, int depth) {
  enter_group(s, cycle);
  const PlanNode *model = NULL;
  VEC_EACH (node, cycle)
    if (!model && given_loop(*node, depth)) model = *node;
  if (depth == MAX_LOOPS) return report_no_loop(s, cycle);
  if (!(model ? join_given_loop(s, cycle, model, depth) : choose_fresh_loop(s, cycle))) return false;
  LoopDecision loop = model ? *given_loop(model, depth) : (LoopDecision){.name = fresh_loop_name(s->c)};
  VEC_EACH (node, cycle) open_loop(s, *node, loop);
  return schedule_nodes(s, cycle, depth + 1);
}

static bool schedule_nodes(NaiveScheduler *s, PlanNodeList nodes, int depth) {
  const NodeComponent *components = find_components(s, nodes, depth);
  for (const NodeComponent *component = components; component < components + nodes.count; component++) {
    if (component->nodes.count > 1 && !schedule_cycle(s, component->nodes, depth)) return false;
    if (component->nodes.count == 1 && node_computes(component->nodes.items[0]) &&
        !finish_node(s, component->nodes.items[0]))
      return false;
  }
  return true;
}

bool schedule_naively(Completion *c) {
  const Plan *plan = c->plan;
  VEC_EACH (node, plan->sequence) c->is_stale |= !(*node)->has_loops;
  if (!c->is_stale) return true;
  NaiveScheduler s = {.c = c, .nodes = ARENA_NEW(c->arena, NodeSchedule, plan->nodes.count)};
  VEC_EACH (node, plan->nodes) link_node(&s, *node);
  return schedule_nodes(&s, plan->nodes, 0);
}
