// Finds the subgraphs of a function: the runs of ops on tensors that become graphs. A subgraph grows until an op
// outside it needs one of its tensors. An op that updates a tensor from elsewhere is left to bufferization, which does
// so in place:
//   %tile = tensor.extract_slice %carried[%i] …;   linalg.matmul outs(%tile);   tensor.insert_slice … into %carried
#include "lowering/graph/read.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/index/index.h"

enum { MAX_ELEMENTS_LOG2 = 40, MAX_VIEW_DEPTH = 16 };

typedef struct {
  Context *context;
  Arena *arena;
  TensorSubgraphList found;
} Partitioner;

// A subgraph that is still growing.
typedef struct {
  TensorSubgraph *subgraph;
  Map inputs; // The tensors that it reads and that another op could update in place.
  bool has_weights;
  int computations; // Its ops other than views.
} OpenSubgraph;

// Ops that a graph can express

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
  if (op->kind != OP_TENSOR_DIM || !value_constant(dim_index(op), &number)) return false;
  *dim = (int)number;
  return number >= 0 && number < op_source(op)->type->rank;
}

static bool has_plain_steps(const Op *op) {
  Slice slice = op_slice(op);
  for (int dim = 0; dim < slice.rank; dim++) {
    Scalar step = slice.strides[dim].constant;
    if ((slice.strides[dim].value && !value_constant(slice.strides[dim].value, &step)) || !step ||
        !fits_subscript(step))
      return false;
  }
  return true;
}

static bool is_view(const Op *op) {
  bool reshapes =
      op->kind == OP_TENSOR_CAST || op->kind == OP_TENSOR_COLLAPSE_SHAPE || op->kind == OP_TENSOR_EXPAND_SHAPE;
  return (reshapes || (op->kind == OP_EXTRACT_SLICE && has_plain_steps(op))) && !op_mentions(op, is_other_array);
}

static const Value *viewed_tensor(const Value *tensor) {
  for (int depth = 0; depth < MAX_VIEW_DEPTH && tensor->op && is_view(tensor->op); depth++)
    tensor = op_source(tensor->op);
  return tensor;
}

// Whether the tensor is a `tensor.empty`, or a fill of one.
static bool is_blank(const Value *tensor) {
  if (filled_scalar(tensor->op)) tensor = destination_init(tensor->op, 0);
  return value_is(tensor, OP_TENSOR_EMPTY);
}

// Whether no op can update the tensor in place, so that it may be read at any time. That holds for views of constants,
// of blank tensors, and of the function's arguments.
static bool is_immutable(const Value *tensor) {
  tensor = viewed_tensor(tensor);
  if (tensor->op) return tensor->op->kind == OP_CONSTANT || is_blank(tensor);
  return block_parent(tensor->block)->kind == OP_FUNC && !tensor->block->prev;
}

bool op_is_transparent(const Op *op) {
  if (op->result_count != 1 || op_mentions(op, is_other_array) || op->results->type->kind != TYPE_TENSOR) return false;
  return is_immutable(op->results);
}

static bool is_sum_of_loops(const AffineExpr *expr) {
  Linear sum = linear_of_affine(expr);
  FOR_EACH_TERM (term, &sum)
    if (((const AffineExpr *)term->variable)->kind != AFFINE_DIM || !fits_subscript(term->coefficient)) return false;
  return fits_subscript(sum.constant);
}

// The set of loops that an init's map has, or -1 unless each element of the init belongs to one point of those loops.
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

// Whether the body has no effect but faults, and uses arrays only to extract from outer tensors or to ask their sizes.
static bool only_computes(const Op *nest) {
  int dim;
  WALK_OPS (op, nest) {
    bool reads_tensor = op->kind == OP_TENSOR_EXTRACT || op_asks_size(op, &dim);
    if (reads_tensor ? op_defines_inside(nest, op_source(op)) || !is_plain_tensor(op_source(op)->type)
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

// Growing subgraphs

static bool is_member(const OpenSubgraph *open, const Value *value) {
  return value->op && map_get(&open->subgraph->members, value->op);
}

// Whether a graph can express `op`, and `op` updates no tensor from outside the subgraph.
static bool may_join(Context *context, const OpenSubgraph *open, const Op *op) {
  if (is_view(op)) return is_member(open, op_source(op));
  bool inserts = op->kind == OP_INSERT_SLICE && !op_mentions(op, is_other_array) && has_plain_steps(op);
  if (!inserts && (!is_plain_nest(context, op) || op_is_transparent(op))) return false;
  for (int i = 0; i < op->result_count; i++)
    if (!is_member(open, destination_init(op, i)) && !is_immutable(destination_init(op, i))) return false;
  return true;
}

static bool is_weights(const Value *tensor) {
  tensor = viewed_tensor(tensor);
  return value_is(tensor, OP_CONSTANT) && type_element_count(tensor->type) >= LEAST_LOADED_ELEMENTS;
}

static void add_member(Arena *arena, OpenSubgraph *open, Op *op) {
  VEC_PUSH(arena, &open->subgraph->ops, op);
  map_put(&open->subgraph->members, op, op);
  open->computations += op_has_destination(op);
  for (int i = 0; i < op->operand_count; i++) {
    const Value *operand = op_operand(op, i);
    if (operand->type->kind != TYPE_TENSOR) continue;
    open->has_weights |= op_is_linalg(op) && is_weights(operand);
    if (!is_immutable(operand)) map_put(&open->inputs, operand, operand);
  }
}

// Whether `root` must run after the subgraph: it needs the subgraph's elements, or may update one of its inputs, or
// writes memory, which a fault of the subgraph must precede.
static bool must_follow(const OpenSubgraph *open, const Op *root) {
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

static OpenSubgraph open_subgraph(Arena *arena) {
  return (OpenSubgraph){
      ARENA_COPY(arena, TensorSubgraph, &(TensorSubgraph){.members.arena = arena}, 1), {.arena = arena}, false, 0};
}

// In a block that repeats, a graph would allocate its results on every trip, and only packed weights make up for that.
static void find_in_block(Partitioner *f, Block *block, bool repeats) {
  OpenSubgraph open = open_subgraph(f->arena);
  FOR_EACH_OP (op, block) {
    if (may_join(f->context, &open, op)) {
      add_member(f->arena, &open, op);
      continue;
    }
    if (open.subgraph->ops.count && (!op->next || must_follow(&open, op))) {
      if (open.has_weights || (!repeats && open.computations > 1)) VEC_PUSH(f->arena, &f->found, open.subgraph);
      open = open_subgraph(f->arena);
    }
    if (op->kind != OP_IF && op->kind != OP_FOR && op->kind != OP_WHILE) continue;
    FOR_EACH_CHILD_BLOCK (child, op) find_in_block(f, child, repeats || op->kind != OP_IF);
  }
}

TensorSubgraphList find_subgraphs(Context *context, Arena *arena, Op *func) {
  Partitioner finder = {context, arena, {0}};
  FOR_EACH_CHILD_BLOCK (block, func) find_in_block(&finder, block, block->prev);
  return finder.found;
}
