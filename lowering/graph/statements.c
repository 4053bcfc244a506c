// Reads a graph from plain loops: a straight run of nests that each compute a whole temporary, as the statements of a
// network in index notation do. A loop with a result becomes a reduction, and the rest of its nest a map.
//   for i, j { s = for k { … };  H[i, j] = max(s, 0) }      →      S[i, j] = Σ_k …;   H[i, j] = max(S[i, j], 0)
// Reading does not change the IR, so a run that would not gain stays as it is.
#include "lowering/graph/read.h"
#include "lowering/raise/raise.h"
#include "lowering/sizes/sizes.h"

enum {
  LEAST_PRODUCTS = 8, // A run with fewer is no network, and may be a pipeline of stencils.
  MAX_NEST_OPS = 256,
};

typedef struct {
  Graph *graph;
  const KnownLengths *lengths;
  const Map *equals; // From a size to the first size that it is asserted to equal.
  Map extents;       // By size.
  Map arrays;        // From a memref to the array of its present contents.
  Map is_own;        // The memrefs that the run allocates.
  OpList nests, allocs, deallocs;
  Op *end; // The first op after the run.
  int products;
  int sair_nests; // The nests that raising would make instead. A reduction counts as two, with its init.
} StatementRun;

// The state of reading one node from the nest `root`, whose only store is `store`.
typedef struct {
  StatementRun *run;
  const Op *root, *store;
  GraphNode *node;
  LoopChain chain; // The loops of the IR that are the node's loops.
  Map copies;      // From a value of the nest to its copy in the node's body.
} NestReader;

// The extent of `value`, or null if the value may be negative or is a constant out of range.
static const Extent *read_size(StatementRun *run, Value *value) {
  Graph *graph = run->graph;
  Value *equal = map_get(run->equals, value), *size = equal ? equal : value;
  Scalar number;
  if (value_constant(size, &number))
    return number > 0 && number <= INT32_MAX ? extent_of(graph->context, number) : NULL;
  if (!map_get(&run->extents, size) && (equal || value_is_nonnegative(size)))
    map_put(&run->extents, size, extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, size));
  return map_get(&run->extents, size);
}

// The extents of a memref, or null if an array of a graph cannot stand for it.
static const Extent **read_sizes(StatementRun *run, const Value *memref) {
  const Type *type = memref->type;
  if (type->strides || !is_plain_tensor(type_tensor(run->graph->context, type->element, type->sizes, (int)type->rank)))
    return NULL;
  const Extent **sizes = ARENA_NEW(run->graph->arena, const Extent *, type->rank + 1);
  for (int dim = 0; dim < type->rank; dim++) {
    Value *size = type->sizes[dim] == DYNAMIC ? lengths_dynamic_size(run->lengths, memref, dim) : NULL;
    if (type->sizes[dim] != DYNAMIC) sizes[dim] = extent_of(run->graph->context, type->sizes[dim]);
    if (!sizes[dim] && (!size || !(sizes[dim] = read_size(run, size)))) return NULL;
  }
  return sizes;
}

// Reads the subscripts of a load or a store. Fails unless each is a sum of multiples of the node's loops.
static bool parse_access(const NestReader *body, const Op *op, GraphAccess *access) {
  const Extent **sizes = read_sizes(body->run, access_memref(op));
  int rank = (int)access_memref(op)->type->rank;
  Subscript dims[MAX_RANK];
  for (int dim = 0; sizes && dim < rank; dim++) {
    Linear sum = linear_of(access_index(op, dim));
    dims[dim] = (Subscript){sizes[dim], .offset = sum.constant};
    FOR_EACH_TERM (term, &sum) {
      int loop = chain_find(&body->chain, term->value);
      if (loop < 0 || !fits_subscript(term->coefficient)) return false;
      dims[dim].steps[loop] = term->coefficient;
    }
    if (!fits_subscript(sum.constant)) return false;
  }
  if (sizes) *access = access_make(body->run->graph, dims, rank);
  return sizes;
}

// Nodes

static bool add_loop(NestReader *body, Op *loop) {
  GraphNode *node = body->node;
  if (node->loop_count == MAX_RANK || !loop_is_range(loop) || !value_equals(for_lower(loop), 0) ||
      !value_equals(for_step(loop), 1) ||
      (op_defines_inside(body->root, for_upper(loop)) && !value_is(for_upper(loop), OP_CONSTANT)))
    return false;
  body->chain.loops[body->chain.count++] = loop;
  return (node->extents[node->loop_count++] = read_size(body->run, for_upper(loop)));
}

static bool begin_node(NestReader *body, const LoopChain *chain, const Op *origin, const Type *element) {
  Graph *graph = body->run->graph;
  body->node = node_create(graph, origin->name, origin->loc);
  body->node->output_count = 1;
  body->copies = (Map){.arena = graph->arena};
  GraphArray *array = graph_add_array(graph, element, access_memref(body->store)->name);
  node_add_operand(graph, body->node, (GraphOperand){.role = ROLE_OUTPUT, .array = array}, element);
  for (int level = 0; level < chain->count; level++)
    if (!add_loop(body, chain->loops[level])) return false;
  return true;
}

static void end_node(const NestReader *body, Value *yielded, GraphAccess written) {
  Graph *graph = body->run->graph;
  Builder b = builder_at_end(graph->context, op_body(body->node->body), body->node->loc);
  build_simple(&b, OP_LINALG_YIELD, &yielded, 1, NULL);
  node_output(body->node)->access = written;
  node_canonicalize(graph, body->node);
  VEC_PUSH(graph->arena, &graph->nodes, body->node);
  body->run->sair_nests += body->node->reduced ? 2 : !node_move_source(body->node);
}

static bool is_matrix_product(const GraphNode *node) {
  bool reuses = false;
  FOR_EACH_READ (operand, node) {
    if (!access_is_plain(node, operand->access)) return false;
    reuses |= node_reuses(node, operand);
  }
  return reuses;
}

static Value *copy_value(NestReader *body, Value *value);

// Reads a loop with a result as a node of its own, and sets `*result` to the element that it computes. The node keeps
// only those outer loops that it uses.
static bool read_reduction(const NestReader *outer, Op *loop, GraphOperand *result) {
  Graph *graph = outer->run->graph;
  NestReader body = {outer->run, outer->root, .store = outer->store};
  if (outer->node->reduced || loop->result_count != 1 || op_defines_inside(outer->root, for_init(loop, 0)) ||
      !begin_node(&body, &outer->chain, loop, loop->results->type))
    return false;
  GraphNode *node = body.node;
  Value *held =
      node_add_operand(graph, node, (GraphOperand){ROLE_SCALAR, .scalar = for_init(loop, 0)}, loop->results->type);
  Value *next = loop->results;
  do {
    if (!add_loop(&body, loop = next->op)) return false;
    node->reduced |= loop_set(node->loop_count - 1);
    next = for_yielded(loop, 0);
  } while (value_is(next, OP_FOR) && next->op->result_count == 1 && for_init(next->op, 0) == for_carried(loop, 0));
  map_put(&body.copies, for_carried(loop, 0), held);
  if (!(next = copy_value(&body, next))) return false;
  LoopSet used = 0;
  FOR_EACH_READ (operand, node) used |= access_loops(operand->access);
  FOR_EACH_LOOP (unused, node_parallel_loops(node) & ~used) node->extents[unused] = extent_of(graph->context, 1);
  GraphAccess written = access_of_all_loops(graph, node);
  written.rank = outer->chain.count;
  *result = (GraphOperand){ROLE_ELEMENT, node_output(node)->array, .access = written};
  end_node(&body, next, written);
  outer->run->products += is_matrix_product(node);
  return true;
}

// A nest may read the array that it writes only at the element that it replaces, since no other is sure to be the old
// one.
static bool read_load(const NestReader *body, const Op *load, GraphOperand *operand) {
  StatementRun *run = body->run;
  Value *memref = access_memref(load);
  for (int dim = 0; memref == access_memref(body->store) && dim < memref->type->rank; dim++)
    if (access_index(load, dim) != access_index(body->store, dim)) return false;
  if (!map_get(&run->arrays, memref) && !map_get(&run->is_own, memref)) {
    GraphArray *input = graph_add_array(run->graph, memref->type->element, memref->name);
    input->input = memref;
    input->sizes = read_sizes(run, memref);
    map_put(&run->arrays, memref, input);
  }
  *operand = (GraphOperand){.role = ROLE_ELEMENT, .array = map_get(&run->arrays, memref)};
  return operand->array && parse_access(body, load, &operand->access);
}

// Returns the copy of `value` in the node's body, and makes it if need be. Returns null if a node cannot express the
// value.
static Value *copy_value(NestReader *body, Value *value) {
  if (map_get(&body->copies, value)) return map_get(&body->copies, value);
  Graph *graph = body->run->graph;
  Op *op = value->op;
  int loop = chain_find(&body->chain, value);
  GraphOperand operand;
  if (!op_defines_inside(body->root, value)) {
    operand = (GraphOperand){ROLE_SCALAR, .scalar = value};
  } else if (loop >= 0) {
    operand = (GraphOperand){ROLE_POSITION, .access = access_of_loops(graph, body->node, &loop, 1)};
  } else if (op && op->kind != OP_LOAD && op->kind != OP_FOR) {
    for (int i = 0; i < op->operand_count; i++)
      if (!copy_value(body, op_operand(op, i))) return NULL;
    Builder b = builder_at_end(graph->context, op_body(body->node->body), op->loc);
    return op_result(build_clone(&b, op, &body->copies), value->index);
  } else if (!op || !(op->kind == OP_LOAD ? read_load(body, op, &operand) : read_reduction(body, op, &operand))) {
    return NULL;
  }
  map_put(&body->copies, value, node_add_operand(graph, body->node, operand, value->type));
  return map_get(&body->copies, value);
}

// The nest's only store, if all its other ops compute or load without any fault; or null.
static const Op *only_store(const StatementRun *run, const Op *root) {
  const Op *store = NULL;
  int count = 0;
  WALK_OPS (op, root) {
    bool is_harmless = op->kind == OP_LOAD ? lengths_admit_all(run->lengths, op)
                                           : op->kind == OP_FOR || op->kind == OP_YIELD || op->kind == OP_CONSTANT ||
                                                 (op_has(op, ELEMENTWISE) && !op_own_effects(op));
    if (++count > MAX_NEST_OPS || (!is_harmless && (store || op->kind != OP_STORE))) return NULL;
    if (!is_harmless) store = op;
  }
  return store;
}

static bool read_nest(StatementRun *run, Op *root) {
  const Op *store = run->allocs.count && loop_is_plain(root) ? only_store(run, root) : NULL;
  LoopChain chain = store ? chain_of(root) : (LoopChain){0};
  if (!chain.count || store->block != chain_body(&chain) || !map_get(&run->is_own, access_memref(store))) return false;
  NestReader body = {run, root, .store = store};
  GraphAccess written;
  if (!begin_node(&body, &chain, root, store_value(store)->type) || !parse_access(&body, store, &written) ||
      written.rank != chain.count || !access_is_plain(body.node, written))
    return false;
  Value *stored = copy_value(&body, store_value(store));
  if (!stored) return false;
  end_node(&body, stored, written);
  map_put(&run->arrays, access_memref(store), node_output(body.node)->array);
  VEC_PUSH(run->graph->arena, &run->nests, root);
  return true;
}

// Runs

// Whether `op` joins the run, or lets the run's nests be delayed past it.
static bool run_takes(StatementRun *run, Op *op) {
  if (op->kind == OP_FOR) return read_nest(run, op);
  if (op->kind == OP_ALLOC) map_put(&run->is_own, op->results, op);
  if (op->kind == OP_ALLOC || op->kind == OP_DEALLOC) {
    VEC_PUSH(run->graph->arena, op->kind == OP_ALLOC ? &run->allocs : &run->deallocs, op);
    return true;
  }
  for (int i = 0; i < op->operand_count; i++)
    if (map_get(&run->is_own, op_operand(op, i))) return false;
  return op->next && !op->region_count && !(op_effects(op) & ~MAY_FAIL);
}

static bool is_only_freed(const Value *memref) {
  FOR_EACH_USE (use, memref)
    if (use->owner->kind != OP_DEALLOC) return false;
  return true;
}

// Replaces the run's nests and allocations by the placeholder. Temporaries that are used later become its results.
static void replace_run(StatementRun *run) {
  Graph *graph = run->graph;
  VEC_EACH (nest, run->nests) op_erase(*nest);
  ValueList results = {0};
  VEC_EACH (alloc, run->allocs) {
    Value *memref = (*alloc)->results;
    GraphArray *array = map_get(&run->arrays, memref);
    if (!array || is_only_freed(memref)) continue;
    array->result = ARENA_COPY(graph->arena, GraphResult, (&(GraphResult){results.count, read_sizes(run, memref)}), 1);
    VEC_PUSH(graph->arena, &results, memref);
  }
  graph_refresh(graph);
  graph_build_call(graph, builder_before(graph->context, run->end), &(Map){0}, results);
  VEC_EACH (dealloc, run->deallocs) op_move(*dealloc, run->end->block, run->end);
  VEC_EACH (alloc, run->allocs) {
    if (!map_get(&run->arrays, (*alloc)->results)) continue;
    FOR_EACH_USE (use, (*alloc)->results) op_erase(use->owner);
    op_erase(*alloc);
  }
}

// Records an assertion that a `memref.dim` equals another size.
static void learn_equality(Map *equals, const Op *op) {
  const Op *test = op->kind == OP_ASSERT ? assert_condition(op)->op : NULL;
  if (!test || test->kind != OP_CMPI || compare_predicate(test) != CMPI_EQ || !value_is(op_lhs(test), OP_DIM)) return;
  Value *other = op_rhs(test);
  if (!map_get(equals, other)) map_put(equals, other, other);
  if (!map_get(equals, op_lhs(test))) map_put(equals, op_lhs(test), map_get(equals, other));
}

GraphList read_statement_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine) {
  GraphList graphs = {0};
  VEC(StatementRun) runs = {0};
  Map map = {.arena = scratch}, equals = map;
  KnownLengths lengths = lengths_begin(scratch);
  FOR_EACH_OP (func, op_body(module))
    for (Op *op = func->kind == OP_FUNC && op_body(func) ? op_body(func)->first : NULL; op; op = op->next) {
      Graph graph = {context, scratch, machine, .has_symbolic_weights = true, .derived = map, .call_places = map};
      StatementRun run = {&graph, &lengths, &equals, map, map, .is_own = map};
      for (; run_takes(&run, op); op = op->next) {
        lengths_learn(&lengths, op);
        learn_equality(&equals, op);
      }
      // A short run compiles quickly as it is, and then reads its arguments at any strides, which groups cannot.
      if (run.products < LEAST_PRODUCTS || run.sair_nests <= MOST_FINE_NESTS) continue;
      run.end = op;
      VEC_PUSH(scratch, &graphs, run.graph = ARENA_COPY(scratch, Graph, &graph, 1));
      VEC_PUSH(scratch, &runs, run);
    }
  // The last run is replaced first, so that an earlier run sees which of its temporaries a later graph reads.
  for (int i = runs.count - 1; i >= 0; i--) replace_run(&runs.items[i]);
  return graphs;
}
