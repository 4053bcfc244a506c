// A placeholder has no bounds of its own. It takes those of the same loop on another op, or else those of an operand
// that is read along it. One with a static type needs neither: the type says it all.
#include "runtime/interpreter/sair/graph.h"

typedef struct {
  const Node *node;
  const Expr *iter;
} Occurrence;

typedef struct {
  Context *context;
  Map loops;        // From a loop's name to an Occurrence over real ranges.
  Map placeholders; // From a placeholder's node to an Edge that it has become somewhere.
  bool has_changed;
} Resolver;

static bool is_open(const Edge *dim) {
  return dim->node->kind == OP_PLACEHOLDER && dim->node->results->type->kind == TYPE_DYN_RANGE;
}

// `expr` over `inner`, where that is not null. An unstripe takes its range from its first operand alone.
static const Expr *over_part(Arena *arena, const Expr *expr, const Expr *inner) {
  if (!expr->operand_count) return inner;
  Expr *copy = ARENA_COPY(arena, Expr, expr, 1);
  const Expr *operand = over_part(arena, expr->operands[0], inner);
  copy->operands = ARENA_COPY(arena, const Expr *, &operand, 1);
  return copy;
}

// The dimension of `node` that the range of `expr` is made from, or null if that has none yet.
static const Edge *real_range(const Node *node, const Expr *expr) {
  while (expr->operand_count) expr = expr->operands[0];
  return expr->kind == EXPR_DIM && !is_open(node_dim(node, expr->dim)) ? node_dim(node, expr->dim) : NULL;
}

static void settle(Resolver *resolver, Edge *dim, Node *range, const Expr *part) {
  if (!is_open(dim) || range->rank > dim->mapping->count) return;
  map_put(&resolver->placeholders, dim->node, dim);
  dim->node = range;
  dim->part = part;
  resolver->has_changed = true;
}

// Gives the placeholders in `expr`, over the dimensions of `node`, the ranges that make it the same as `model`.
static void match(Resolver *resolver, Node *node, const Expr *expr, Occurrence model) {
  const Edge *range = real_range(model.node, model.iter);
  if (expr->kind == EXPR_DIM && range)
    settle(resolver, node_dim(node, expr->dim), range->node,
           over_part(resolver->context->arena, model.iter, range->part));
  if (expr->kind != model.iter->kind || expr->operand_count != model.iter->operand_count) return;
  for (int i = 0; i < expr->operand_count; i++)
    match(resolver, node, expr->operands[i], (Occurrence){model.node, model.iter->operands[i]});
}

static void resolve_by_loops(Resolver *resolver, Node *node) {
  for (int i = 0; i < node->decisions.loop_count; i++) {
    const LoopDecision *loop = &node->decisions.loops[i];
    const Occurrence *model = map_get(&resolver->loops, loop->name);
    if (model) match(resolver, node, loop->iter, *model);
    if (model || !real_range(node, loop->iter)) continue;
    map_put(&resolver->loops, loop->name,
            ARENA_COPY(resolver->context->arena, Occurrence, (&(Occurrence){node, loop->iter}), 1));
    resolver->has_changed = true;
  }
}

static void resolve_by_operands(Resolver *resolver, Node *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    for (int i = 0; i < node->input_count && is_open(node_dim(node, dim)); i++) {
      const Mapping *inverse = mapping_invert(resolver->context, node->edges[i].mapping);
      match(resolver, node, expr_dim(resolver->context, dim), (Occurrence){node->edges[i].node, inverse->exprs[dim]});
    }
  }
}

// As a last resort, a placeholder is what it is on another op.
static void resolve_by_other_uses(Resolver *resolver, Node *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    const Edge *other = map_get(&resolver->placeholders, node_dim(node, dim)->node);
    if (other) settle(resolver, node_dim(node, dim), other->node, other->part);
  }
}

static bool has_open_dim(const Node *node) {
  for (int dim = 0; dim < node->rank; dim++)
    if (is_open(node_dim(node, dim))) return true;
  return false;
}

static bool sweep(Resolver *resolver, const Graph *graph, void (*resolve)(Resolver *, Node *)) {
  resolver->has_changed = false;
  VEC_EACH (node, graph->nodes) resolve(resolver, *node);
  return resolver->has_changed;
}

void graph_resolve_placeholders(Interpreter *in, Graph *graph) {
  Arena *arena = in->context->arena;
  Resolver resolver = {.context = in->context, .loops.arena = arena, .placeholders.arena = arena};
  while (sweep(&resolver, graph, resolve_by_loops) || sweep(&resolver, graph, resolve_by_operands) ||
         sweep(&resolver, graph, resolve_by_other_uses)) {
  }
  VEC_EACH (node, graph->nodes) {
    if (!has_open_dim(*node) || (*node)->kind == OP_PLACEHOLDER) continue;
    in->op = (*node)->instruction->op;
    fail(in, "this op runs over a placeholder, which no loop or operand gives a range");
  }
}
