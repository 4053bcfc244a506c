// A stretch grows until an op outside it needs one of its tensors. Ops that update a tensor from elsewhere are left to
// bufferization, which does that in place:
//   %tile = tensor.extract_slice %carried[%i] …;   linalg.matmul outs(%tile);   tensor.insert_slice … into %carried
#include "lowering/graph/stretches.h"

#include "lowering/graph/steps.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/index/index.h"

enum { MAX_ELEMENTS_LOG2 = 40, MAX_VIEW_DEPTH = 16 };

typedef struct {
  Context *context;
  Arena *arena;
  StretchList found;
} Finder;

typedef struct {
  Stretch *stretch;
  Map inputs;
  bool has_weights;
  int computations;
} Open;

// Ops that a graph can say

bool is_plain_tensor(const Type *type) {
  if (type->kind != TYPE_TENSOR || type->rank == UNRANKED || !type_is_scalar(type->element)) return false;
  int64_t elements = 1;
  for (int dim = 0; dim < type->rank; dim++)
    elements = dynamic_product(elements, type->sizes[dim] == DYNAMIC ? 1 : type->sizes[dim]);
  return elements > 0 && elements <= INT64_C(1) << MAX_ELEMENTS_LOG2;
}

static bool is_other_array(const Type *type) { return type_is_shaped(type) && !is_plain_tensor(type); }
static bool is_array(const Type *type) { return type->kind == TYPE_TENSOR || type->kind == TYPE_MEMREF; }

bool op_asks_size(const Op *op, int *dim) {
  Scalar number;
  if (op->kind != OP_TENSOR_DIM || !value_constant(op_operand(op, 1), &number)) return false;
  *dim = (int)number;
  return number >= 0 && number < op_operand(op, 0)->type->rank;
}

static bool has_plain_steps(const Op *op) {
  Slice slice = op_slice(op);
  for (int dim = 0; dim < slice.rank; dim++) {
    Scalar step = slice.strides[dim].constant;
    if ((slice.strides[dim].value && !value_constant(slice.strides[dim].value, &step)) || !step || !is_small(step))
      return false;
  }
  return true;
}

static bool is_view(const Op *op) {
  bool reshapes =
      op->kind == OP_TENSOR_CAST || op->kind == OP_TENSOR_COLLAPSE_SHAPE || op->kind == OP_TENSOR_EXPAND_SHAPE;
  return (reshapes || (op->kind == OP_EXTRACT_SLICE && has_plain_steps(op))) && !op_mentions(op, is_other_array);
}

static bool is_blank(const Value *tensor) {
  if (filled_scalar(tensor->op)) tensor = destination_init(tensor->op, 0);
  return value_is(tensor, OP_TENSOR_EMPTY);
}

// No op updates it in place, so it may be read at any time.
static bool is_lasting(const Value *tensor) {
  for (int depth = 0; depth < MAX_VIEW_DEPTH && tensor->op && is_view(tensor->op); depth++)
    tensor = op_operand(tensor->op, 0);
  if (tensor->op) return tensor->op->kind == OP_CONSTANT || is_blank(tensor);
  return block_parent(tensor->block)->kind == OP_FUNC && !tensor->block->prev;
}

bool op_is_transparent(const Op *op) {
  if (op->result_count != 1 || op_mentions(op, is_other_array) || op->results->type->kind != TYPE_TENSOR) return false;
  return is_lasting(op->results);
}

static bool is_sum_of_loops(const AffineExpr *expr) {
  Linear sum = linear_of_affine(expr);
  FOR_EACH_TERM (term, &sum)
    if (((const AffineExpr *)term->variable)->kind != AFFINE_DIM || !is_small(term->coefficient)) return false;
  return is_small(sum.constant);
}

// The loops that an init has, or -1 unless each of its elements belongs to one point of those.
static int64_t written_loops(const AffineMap *map, const Type *init) {
  LoopSet loops = 0;
  for (int dim = 0; dim < map->count; dim++) {
    const AffineExpr *expr = map->results[dim];
    if (expr->kind == AFFINE_CONSTANT && !expr->value && init->sizes[dim] == 1) continue;
    if (expr->kind != AFFINE_DIM || (loops & loop_set((int)expr->value))) return -1;
    loops |= loop_set((int)expr->value);
  }
  return loops;
}

static bool only_computes(const Op *nest) {
  int dim;
  WALK_OPS (op, nest) {
    bool reads_tensor = op->kind == OP_TENSOR_EXTRACT || op_asks_size(op, &dim);
    if (reads_tensor ? op_defines_inside(nest, op_operand(op, 0)) || !is_plain_tensor(op_operand(op, 0)->type)
                     : op_mentions(op, is_array) || (op_own_effects(op) & ~MAY_FAIL))
      return false;
  }
  return true;
}

static bool is_plain_nest(Context *context, const Op *op) {
  if (!op_is_linalg(op) || !op->result_count || op_mentions(op, is_other_array) || op_mentions(op, type_is_complex))
    return false;
  Linalg linalg = linalg_of(context, op);
  int64_t written = written_loops(linalg.maps[linalg.input_count], destination_init(op, 0)->type);
  for (int i = 0; i < op->operand_count; i++) {
    const AffineMap *map = linalg.maps[i];
    if (i >= linalg.input_count && (written < 0 || written_loops(map, op_operand(op, i)->type) != written))
      return false;
    for (int dim = 0; dim < map->count; dim++)
      if (!is_sum_of_loops(map->results[dim])) return false;
  }
  return only_computes(op);
}

// Stretches

static bool is_member(const Open *open, const Value *value) {
  return value->op && map_get(&open->stretch->members, value->op);
}

static bool takes(Context *context, const Open *open, const Op *op) {
  if (is_view(op)) return is_member(open, op_operand(op, 0));
  bool inserts = op->kind == OP_INSERT_SLICE && !op_mentions(op, is_other_array) && has_plain_steps(op);
  if (!inserts && (!is_plain_nest(context, op) || op_is_transparent(op))) return false;
  for (int i = 0; i < op->result_count; i++)
    if (!is_member(open, destination_init(op, i)) && !is_lasting(destination_init(op, i))) return false;
  return true;
}

static bool is_weights(const Value *tensor) {
  for (int depth = 0; depth < MAX_VIEW_DEPTH && tensor->op && is_view(tensor->op); depth++)
    tensor = op_operand(tensor->op, 0);
  return value_is(tensor, OP_CONSTANT) && type_element_count(tensor->type) >= LEAST_LOADED_ELEMENTS;
}

static void add_member(Arena *arena, Open *open, Op *op) {
  VEC_PUSH(arena, &open->stretch->ops, op);
  map_put(&open->stretch->members, op, op);
  open->computations += op_has_destination(op);
  for (int i = 0; i < op->operand_count; i++) {
    const Value *operand = op_operand(op, i);
    if (operand->type->kind != TYPE_TENSOR) continue;
    open->has_weights |= op_is_linalg(op) && is_weights(operand);
    if (!is_lasting(operand)) map_put(&open->inputs, operand, operand);
  }
}

// It needs the stretch's elements, or may update an input, or has effects that a fault of the stretch must precede.
static bool must_follow(const Open *open, const Op *root) {
  int dim;
  for (const Op *op = root; op; op = walk_next(root, op)) {
    if (op_has(op, WRITES) && !op_is_transparent(op)) return true;
    for (int i = 0; !op_asks_size(op, &dim) && i < op->operand_count; i++)
      if (is_member(open, op_operand(op, i)) ||
          (op->kind != OP_TENSOR_EXTRACT && map_get(&open->inputs, op_operand(op, i))))
        return true;
  }
  return false;
}

static Open open_stretch(Arena *arena) {
  return (Open){ARENA_COPY(arena, Stretch, &(Stretch){.members.arena = arena}, 1), {.arena = arena}, false, 0};
}

// In a block that repeats, a graph would allocate its results on every trip, so only weights make up for that.
static void find_in_block(Finder *f, Block *block, bool repeats) {
  Open open = open_stretch(f->arena);
  FOR_EACH_OP (op, block) {
    if (takes(f->context, &open, op)) {
      add_member(f->arena, &open, op);
      continue;
    }
    if (open.stretch->ops.count && (!op->next || must_follow(&open, op))) {
      if (open.has_weights || (!repeats && open.computations > 1)) VEC_PUSH(f->arena, &f->found, open.stretch);
      open = open_stretch(f->arena);
    }
    if (op->kind != OP_IF && op->kind != OP_FOR && op->kind != OP_WHILE) continue;
    FOR_EACH_CHILD_BLOCK (child, op) find_in_block(f, child, repeats || op->kind != OP_IF);
  }
}

StretchList find_stretches(Context *context, Arena *arena, Op *func) {
  Finder finder = {context, arena, {0}};
  FOR_EACH_CHILD_BLOCK (block, func) find_in_block(&finder, block, block->prev);
  return finder.found;
}
