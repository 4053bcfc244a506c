// Replaces placeholders by the ranges that they stand for. A loop that only placeholders run over has no range, and
// the loops that are chosen here, or that a copy gets, are shared with nobody who could give them one.
#include "lowering/defaults/completion.h"
#include "sair/analysis/analysis.h"

// The range that the node's loops, or else one of its operands, give to a dimension. Null if neither does.
static Node *range_behind(const Node *node, int dim) {
  const Expr *coordinate = node->point->exprs[dim];
  while (coordinate->kind == EXPR_UNSTRIPE) coordinate = coordinate->operands[0];
  if (coordinate->kind == EXPR_DIM) {
    const Span *span = &node->loops[coordinate->dim]->span;
    bool is_whole = span->range && (coordinate != node->point->exprs[dim] || span->range->kind == OP_STATIC_RANGE ||
                                    span->step == dyn_range_step(span->range->op));
    return is_whole ? span->range : NULL;
  }
  for (const Read *read = node->inputs; read < node->bounds; read++)
    for (int i = 0; i < read->mapping->count; i++)
      if (read->mapping->exprs[i]->kind == EXPR_DIM && read->mapping->exprs[i]->dim == dim)
        return node_range(read_producer(read), i);
  return NULL;
}

bool resolve_placeholders(const Plan *plan) {
  bool changed = false;
  VEC_EACH (node, plan->nodes) {
    for (int dim = 0; dim < (*node)->rank; dim++) {
      Read *read = &(*node)->dims[dim];
      Node *range = read_producer(read)->kind == OP_PLACEHOLDER ? range_behind(*node, dim) : NULL;
      if (!range || range->kind == OP_PLACEHOLDER || range->rank) continue;
      if (range->results[0].value->type != read->result->value->type) continue;
      read->result = range->results;
      changed = true;
    }
  }
  return changed;
}

// The bounds of one level of tiles, over the coarser levels. There is no `upper` value while it is a static range.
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
static bool is_chain_of_placeholders(const Node *node, const Expr *unstripe) {
  for (int i = 0; i < unstripe->operand_count; i++) {
    if (unstripe->operands[i]->kind != EXPR_DIM) return false;
    const Read *dim = &node->dims[unstripe->operands[i]->dim];
    const Op *placeholder = read_producer(dim)->op;
    if (placeholder->kind != OP_PLACEHOLDER || !placeholder->block || dim->mapping->count != i) return false;
    for (int outer = 0; outer < i; outer++)
      if (dim->mapping->exprs[outer] != unstripe->operands[outer]) return false;
  }
  return true;
}

static void make_tile_ranges(Completion *c, const Node *node, const Expr *unstripe, const Span *whole) {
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

//   sair.free[d0:%tile, d1:%point] %m(unstripe(d0, d1, [4, 1]))      where %m is over %i
// makes %tile the range %i in steps of 4, and %point the range of one such tile.
void resolve_striped_placeholders(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    for (const Read *read = (*node)->inputs; !(*node)->decisions.has_loops && read < (*node)->bounds; read++) {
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
