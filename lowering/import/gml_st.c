// Lowers `gml_st` by turning each set into its index values.
//   gml_st.materialize %x[%tile]      becomes a slice; with a point, an element
//   gml_st.for                        becomes a nest of `scf.for` that inserts into the tensors that it carries
//   gml_st.parallel                   becomes `scf.forall`
// A set whose op is out of sight, such as a function's argument, travels as a vector of its offsets, sizes and strides.
#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/import/tile_views.h"
#include "lowering/import/tiling.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// A point has only offsets.
typedef struct {
  int rank;
  Value *offsets[MAX_RANK], *sizes[MAX_RANK], *strides[MAX_RANK];
} Set;

typedef struct {
  Builder b;
  Arena *scratch;
  // A set's op, once lowered, stays a while with the lanes of the set's run-time form as its operands.
  OpList holders;
  Map is_holder;
  Map written; // The memrefs that may be.
} Lowering;

static bool is_set(const Type *type) { return type->kind == TYPE_TILE || type->kind == TYPE_POINT; }
static bool is_point(const Value *set) { return set->type->kind == TYPE_POINT; }

static const Type *runtime_type(Context *context, const Type *type) {
  if (type->kind == TYPE_VALUE) return type_value(context, type->shape, runtime_type(context, type->element));
  if (!is_set(type)) return type;
  return type_vector(context, type_index(context), type->kind == TYPE_POINT ? MAX_RANK : max_int(3 * type->rank, 1));
}

static Value *build_lane_op(Builder *b, OpKind kind, Value *const *operands, const Type *result, int64_t lane) {
  Op *op = build_simple(b, kind, operands, kind == OP_VECTOR_INSERT ? 2 : 1, result);
  op_set_attr(b->context, op, "static_position", attr_ints(b->context, type_integer(b->context, 64), &lane, 1));
  return op_result(op, 0);
}

// The entry of `set` that a lane of its run-time form holds.
static Value **set_lane(Set *set, int lane) {
  Value **lists[] = {set->offsets, set->sizes, set->strides};
  return &lists[lane / set->rank][lane % set->rank];
}

static int index_count(const Value *value, const Set *set) { return is_point(value) ? set->rank : 3 * set->rank; }

static Set set_of(Lowering *l, Value *value) {
  const Op *holder = value->op ? map_get(&l->is_holder, value->op) : NULL;
  Set set = {.rank = !is_point(value) ? (int)value->type->rank : holder ? holder->operand_count : MAX_RANK};
  for (int lane = 0; lane < index_count(value, &set); lane++)
    *set_lane(&set, lane) = holder ? op_operand(holder, lane)
                                   : build_lane_op(&l->b, OP_VECTOR_EXTRACT, &value, type_index(l->b.context), lane);
  return set;
}

// The set's offsets, of which a point that came from afar may have too few.
static void set_indices(Lowering *l, Value *value, int64_t rank, Value **indices) {
  Set set = set_of(l, value);
  for (int dim = 0; dim < rank; dim++) indices[dim] = dim < set.rank ? set.offsets[dim] : build_index(&l->b, 0);
}

static Value *build_runtime_form(Builder *b, const Op *holder) {
  Value *vector = build_constant(b, runtime_type(b->context, op_result(holder, 0)->type), 0);
  for (int lane = 0; lane < holder->operand_count; lane++)
    vector = build_lane_op(b, OP_VECTOR_INSERT, (Value *[]){op_operand(holder, lane), vector}, vector->type, lane);
  return vector;
}

// Where element `index` of a tile lies in the root space.
static Value *build_root_index(Builder *b, const Set *tile, int dim, Mixed index) {
  Value *distance = build_binary(b, OP_MULI, build_mixed(b, index), tile->strides[dim]);
  return build_binary(b, OP_ADDI, distance, tile->offsets[dim]);
}

static Set build_space(Builder *b, const Op *op) {
  Mixed sizes[MAX_RANK];
  Set set = {.rank = mixed_list_read(op, "static_sizes", 0, sizes)};
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = build_index(b, 0);
    set.sizes[dim] = build_mixed(b, sizes[dim]);
    set.strides[dim] = build_index(b, 1);
  }
  return set;
}

static Set build_tile(Builder *b, const Op *op, Set set) {
  Slice tile = op_slice(op);
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = build_root_index(b, &set, dim, tile.offsets[dim]);
    set.sizes[dim] = build_mixed(b, tile.sizes[dim]);
    set.strides[dim] = build_binary(b, OP_MULI, set.strides[dim], build_mixed(b, tile.strides[dim]));
  }
  return set;
}

static Set build_point(Builder *b, const Op *op, Set set) {
  Mixed indices[MAX_RANK];
  int count = mixed_list_read(op, "static_indices", 1, indices);
  for (int dim = 0; dim < count; dim++) set.offsets[dim] = build_root_index(b, &set, dim, indices[dim]);
  return set;
}

static Set collapse_tile(const Op *op, Set tile) {
  const Attr *kept = op_attr(op, "remaining_dims");
  Set set = {.rank = kept->count};
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = tile.offsets[kept->ints[dim]];
    set.sizes[dim] = tile.sizes[kept->ints[dim]];
    set.strides[dim] = tile.strides[kept->ints[dim]];
  }
  return set;
}

static Set build_set(Lowering *l, const Op *op) {
  if (op->kind == OP_GML_SPACE) return build_space(&l->b, op);
  Set superset = set_of(l, op_operand(op, 0));
  if (op->kind == OP_GML_COLLAPSE_TILE) return collapse_tile(op, superset);
  return op->kind == OP_GML_TILE ? build_tile(&l->b, op, superset) : build_point(&l->b, op, superset);
}

static void lower_set(Lowering *l, Op *op) {
  Set set = build_set(l, op);
  op_set_operands(l->b.context, op, NULL, index_count(op_result(op, 0), &set));
  for (int lane = 0; lane < op->operand_count; lane++) use_set(&op->operands[lane], *set_lane(&set, lane));
  map_put(&l->is_holder, op, op);
  VEC_PUSH(l->scratch, &l->holders, op);
}

static void lower_query(Lowering *l, Op *op) {
  Builder *b = &l->b;
  Set tile = set_of(l, op_operand(op, 0));
  Value *wanted = op_operand(op, 1);
  build_check(b, CMPI_ULT, wanted, build_index(b, tile.rank), "'%s' asks for dimension {0} of a tile that has {1}",
              op->name);
  Value *answer = build_list_entry(b, op->kind == OP_GML_OFFSET ? tile.offsets : tile.sizes, tile.rank, wanted);
  op_replace(op, &answer);
}

// A point gives a slice of one element. Sizes are as static as the set's type; strides of 0 and 1 matter to later
// passes.
static Slice slice_of(Lowering *l, Value *value, const Value *array) {
  Slice slice = {.rank = (int)array->type->rank};
  Value *offsets[MAX_RANK];
  set_indices(l, value, slice.rank, offsets);
  Set tile = is_point(value) ? (Set){0} : set_of(l, value);
  for (int dim = 0; dim < slice.rank; dim++) {
    int64_t size = is_point(value) ? 1 : value->type->sizes[dim];
    Scalar stride = 1;
    bool has_plain_stride =
        is_point(value) || (value_constant(tile.strides[dim], &stride) && (stride == 0 || stride == 1));
    slice.offsets[dim] = mixed_dynamic(offsets[dim]);
    slice.sizes[dim] = size == DYNAMIC ? mixed_dynamic(tile.sizes[dim]) : mixed_constant(size);
    slice.strides[dim] = has_plain_stride ? mixed_constant(stride) : mixed_dynamic(tile.strides[dim]);
  }
  return slice;
}

static bool lower_materialize(Lowering *l, Op *op) {
  Value *array = op_operand(op, 0), *set = op_operand(op, 1), *part;
  bool is_tensor = array->type->kind == TYPE_TENSOR;
  if (is_point(set)) {
    Value *indices[MAX_RANK];
    set_indices(l, set, array->type->rank, indices);
    part = (is_tensor ? build_tensor_extract : build_load)(&l->b, array, indices);
  } else {
    Slice slice = slice_of(l, set, array);
    if (!is_tensor) build_slice_check(&l->b, op->name, array, &slice);
    part = build_slice(&l->b, array, &slice, op_result(op, 0)->type);
  }
  const Type *declared = op_result(op, 0)->type;
  bool is_written = map_get(&l->written, op_result(op, 0));
  part->name = op_result(op, 0)->name;
  op_replace(op, &part);
  return part->type == declared || adapt_users_to_layout(l->b.context, l->scratch, part, declared, is_written);
}

static Value *build_update(Lowering *l, SetUpdate update) {
  if (is_point(update.set)) {
    Value *indices[MAX_RANK];
    set_indices(l, update.set, update.destination->type->rank, indices);
    return build_tensor_insert(&l->b, update.source, update.destination, indices);
  }
  Slice slice = slice_of(l, update.set, update.destination);
  return op_result(build_insert_slice(&l->b, OP_INSERT_SLICE, update.source, update.destination, &slice), 0);
}

static void lower_for(Lowering *l, Op *op) {
  Builder *b = &l->b;
  LoopNest nest = op_loop_nest(op);
  build_step_checks(b, op->name, &nest);
  Value **arguments = ARENA_NEW(l->scratch, Value *, nest.rank + op->result_count), **carried = arguments + nest.rank;
  for (int i = 0; i < op->result_count; i++) carried[i] = op_operand(op, nest.outs.first + i);
  Op *loops[MAX_RANK];
  for (int dim = 0; dim < nest.rank; dim++) {
    loops[dim] = build_for_begin(b, nest.lower[dim].value, nest.upper[dim].value, nest.step[dim].value, carried,
                                 op->result_count);
    arguments[dim] = for_index(loops[dim]);
    for (int i = 0; i < op->result_count; i++) carried[i] = for_carried(loops[dim], i);
  }
  Op *yield = inline_block(b, op_body(op), arguments);
  b->loc = yield->loc;
  for (int i = 0; i < op->result_count; i++) carried[i] = build_update(l, set_yield_update(yield, i));
  for (int dim = nest.rank - 1; dim >= 0; dim--) {
    build_for_end(b, loops[dim], carried);
    for (int i = 0; i < op->result_count; i++) carried[i] = op_result(loops[dim], i);
  }
  op_replace(op, carried);
}

// An `scf.forall` with the loops and the body of `op`, which still ends in its `set_yield`.
static Op *build_forall(Lowering *l, Op *op) {
  Context *context = l->b.context;
  int rank = op_loop_nest(op).rank, count = op->result_count;
  Value **operands = ARENA_NEW(l->scratch, Value *, 3 * rank + count);
  const Type **types = ARENA_NEW(l->scratch, const Type *, count);
  for (int i = 0; i < 3 * rank; i++) operands[i] = op_operand(op, i);
  for (int i = 0; i < count; i++) {
    operands[3 * rank + i] = set_yield_update(op_body(op)->last, i).destination;
    types[i] = block_add_argument(context, op_body(op), op_result(op, i)->type)->type;
  }
  Op *forall = build_op(&l->b, (OpState){.kind = OP_FORALL,
                                         .operands = operands,
                                         .operand_count = 3 * rank + count,
                                         .result_types = types,
                                         .result_count = count,
                                         .region_count = 1});
  region_take(forall->regions, op->regions);
  int64_t dynamic[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) dynamic[dim] = DYNAMIC;
  const char *const lists[] = {"staticLowerBound", "staticUpperBound", "staticStep"};
  for (int i = 0; i < COUNT_OF(lists); i++)
    op_set_attr(context, forall, lists[i], attr_ints(context, type_integer(context, 64), dynamic, rank));
  op_set_segments(context, forall, (int64_t[]){rank, rank, rank, count}, 4);
  return forall;
}

// Every iteration sees the destination as it was before the loop. So it may read the shared tensor, which is updated
// in place, only at its own set, and only if no other iteration writes there.
static void build_parallel_update(Lowering *l, Op *forall, Op *yield, int index) {
  SetUpdate update = set_yield_update(yield, index);
  Value *shared = block_argument(op_body(forall), op_loop_nest(forall).rank + index), *part = update.source;
  l->b = builder_before(l->b.context, yield);
  Slice slice = slice_of(l, update.set, shared);
  if (is_point(update.set)) {
    const Type *scalar = type_tensor(l->b.context, part->type, NULL, 0);
    part = op_result(build_simple(&l->b, OP_TENSOR_SPLAT, &part, 1, scalar), 0);
  }
  Builder inserts = builder_at_end(l->b.context, forall_inserts(forall), yield->loc);
  Op *insert = build_insert_slice(&inserts, OP_PARALLEL_INSERT_SLICE, part, shared, &slice);
  if (is_point(update.set)) op_set_attr(l->b.context, insert, MARK_POINT, attr_unit(l->b.context));
  if (!iterations_are_disjoint(forall, &slice)) {
    op_set_attr(l->b.context, insert, MARK_OVERLAPPING, attr_unit(l->b.context));
    return;
  }
  WALK_OPS (op, forall)
    if (op->operand_count && op_operand(op, 0) == update.destination && reads_only_slice(op, &slice))
      use_set(&op->operands[0], shared);
}

static void lower_parallel(Lowering *l, Op *op) {
  Op *forall = build_forall(l, op), *yield = op_body(forall)->last;
  Builder b = builder_after(l->b.context, yield);
  block_append(b.context, build_op(&b, (OpState){.kind = OP_IN_PARALLEL, .region_count = 1})->regions);
  for (int i = 0; i < op->result_count; i++) {
    build_parallel_update(l, forall, yield, i);
    value_replace_uses(op_result(op, i), op_result(forall, i));
  }
  op_erase(yield);
  op_erase(op);
}

// A loop is lowered at its terminator, when the sets in its body are known.
static bool lower_op(Lowering *l, Op *op) {
  if (op->kind == OP_GML_SET_YIELD) op = op_parent(op);
  l->b = builder_before(l->b.context, op);
  switch (op->kind) {
  case OP_GML_MATERIALIZE: return lower_materialize(l, op);
  case OP_GML_SIZE:
  case OP_GML_DIM:
  case OP_GML_OFFSET: lower_query(l, op); break;
  case OP_GML_FOR: lower_for(l, op); break;
  case OP_GML_PARALLEL: lower_parallel(l, op); break;
  default: lower_set(l, op);
  }
  return true;
}

static void erase_holder(Context *context, Op *holder) {
  Builder b = builder_before(context, holder);
  op_replace(holder, (Value *[]){op_is_used(holder) ? build_runtime_form(&b, holder) : NULL});
}

static void convert_set_types(Context *context, Op *op) {
  for (int i = 0; i < op->result_count; i++) op_result(op, i)->type = runtime_type(context, op_result(op, i)->type);
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) (*argument)->type = runtime_type(context, (*argument)->type);
  if (op->kind == OP_FUNC) convert_signature(context, op, runtime_type);
}

static bool is_lowered_here(const Op *op) {
  return op->kind >= OP_GML_SPACE && op->kind <= OP_GML_SET_YIELD && op->kind != OP_GML_FOR &&
         op->kind != OP_GML_PARALLEL;
}

static bool lower_module(Context *context, Arena *scratch, Op *module) {
  lower_affine(context, scratch, module); // Tile sizes are often an `affine.min`, whose bound shows only as arithmetic.
  Lowering l = {.b.context = context, .scratch = scratch, .is_holder.arena = scratch};
  l.written = written_memrefs(scratch, module);
  OpList ops = ops_where(scratch, module, is_lowered_here);
  VEC_EACH (op, ops)
    if (!lower_op(&l, *op)) return false;
  VEC_EACH (holder, l.holders) erase_holder(context, *holder);
  WALK_OPS (op, module) convert_set_types(context, op);
  return true;
}

static bool uses_gml_st(const Op *module) {
  WALK_OPS (op, module)
    if (is_lowered_here(op) || op_mentions(op, is_set)) return true;
  return false;
}

bool import_gml_st(Context *context, Op *module) {
  if (!uses_gml_st(module)) return true;
  Arena *scratch = arena_child(context->arena);
  bool lowered = lower_module(context, scratch, module);
  arena_destroy(scratch);
  return lowered;
}
