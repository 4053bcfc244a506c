// Lowers `gml_st` by replacing each *set*, which is a tile or a point, by its offsets, sizes and strides.
//   gml_st.materialize %x[%tile]      →  a slice of %x; for a point, an element
//   gml_st.for                        →  a nest of `scf.for` that inserts into the tensors that it carries
//   gml_st.parallel                   →  `scf.forall`
// A set that crosses a call, a branch or a loop has a run-time form: a vector of those indices.
#include "lowering/checks/checks.h"
#include "lowering/import/forall.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// The indices of a set. A point has only offsets.
typedef struct {
  int rank;
  Value *offsets[MAX_RANK], *sizes[MAX_RANK], *strides[MAX_RANK];
} GmlSet;

typedef struct {
  Builder b;
  Arena *scratch;
  // The op of a lowered set stays until its users are lowered too, and holds the set's indices as its operands.
  OpList holders;
  Map is_holder;
  Map written; // The memrefs that may be written.
} GmlLowering;

// Sets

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

// The index of `set` that this lane of its run-time form holds.
static Value **set_lane(GmlSet *set, int lane) {
  Value **lists[] = {set->offsets, set->sizes, set->strides};
  return &lists[lane / set->rank][lane % set->rank];
}

static int index_count(const Value *value, const GmlSet *set) { return is_point(value) ? set->rank : 3 * set->rank; }

static GmlSet set_of(GmlLowering *l, Value *value) {
  const Op *holder = value->op ? map_get(&l->is_holder, value->op) : NULL;
  GmlSet set = {.rank = !is_point(value) ? (int)value->type->rank : holder ? holder->operand_count : MAX_RANK};
  for (int lane = 0; lane < index_count(value, &set); lane++)
    *set_lane(&set, lane) = holder ? op_operand(holder, lane)
                                   : build_lane_op(&l->b, OP_VECTOR_EXTRACT, &value, type_index(l->b.context), lane);
  return set;
}

// Gets `rank` offsets of a set. A point's type has no rank, so the point may have fewer, and the rest are 0.
static void set_indices(GmlLowering *l, Value *value, int64_t rank, Value **indices) {
  GmlSet set = set_of(l, value);
  for (int dim = 0; dim < rank; dim++) indices[dim] = dim < set.rank ? set.offsets[dim] : build_index(&l->b, 0);
}

static Value *build_runtime_form(Builder *b, const Op *holder) {
  Value *vector = build_constant(b, runtime_type(b->context, op_result(holder, 0)->type), 0);
  for (int lane = 0; lane < holder->operand_count; lane++)
    vector = build_lane_op(b, OP_VECTOR_INSERT, (Value *[]){op_operand(holder, lane), vector}, vector->type, lane);
  return vector;
}

// Where element `index` of a tile lies in the root space.
static Value *build_root_index(Builder *b, const GmlSet *tile, int dim, Mixed index) {
  Value *distance = build_binary(b, OP_MULI, build_mixed(b, index), tile->strides[dim]);
  return build_binary(b, OP_ADDI, distance, tile->offsets[dim]);
}

static GmlSet build_space(Builder *b, const Op *op) {
  Mixed sizes[MAX_RANK];
  GmlSet set = {.rank = mixed_list_read(op, "static_sizes", 0, sizes)};
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = build_index(b, 0);
    set.sizes[dim] = build_mixed(b, sizes[dim]);
    set.strides[dim] = build_index(b, 1);
  }
  return set;
}

static GmlSet build_tile(Builder *b, const Op *op, GmlSet set) {
  Slice tile = op_slice(op);
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = build_root_index(b, &set, dim, tile.offsets[dim]);
    set.sizes[dim] = build_mixed(b, tile.sizes[dim]);
    set.strides[dim] = build_binary(b, OP_MULI, set.strides[dim], build_mixed(b, tile.strides[dim]));
  }
  return set;
}

static GmlSet build_point(Builder *b, const Op *op, GmlSet set) {
  Mixed indices[MAX_RANK];
  int count = mixed_list_read(op, "static_indices", 1, indices);
  for (int dim = 0; dim < count; dim++) set.offsets[dim] = build_root_index(b, &set, dim, indices[dim]);
  return set;
}

static GmlSet collapse_tile(const Op *op, GmlSet tile) {
  const Attr *kept = op_attr(op, "remaining_dims");
  GmlSet set = {.rank = kept->count};
  for (int dim = 0; dim < set.rank; dim++) {
    set.offsets[dim] = tile.offsets[kept->ints[dim]];
    set.sizes[dim] = tile.sizes[kept->ints[dim]];
    set.strides[dim] = tile.strides[kept->ints[dim]];
  }
  return set;
}

static GmlSet build_set(GmlLowering *l, const Op *op) {
  if (op->kind == OP_GML_SPACE) return build_space(&l->b, op);
  GmlSet superset = set_of(l, op_source(op));
  if (op->kind == OP_GML_COLLAPSE_TILE) return collapse_tile(op, superset);
  return op->kind == OP_GML_TILE ? build_tile(&l->b, op, superset) : build_point(&l->b, op, superset);
}

static void lower_set(GmlLowering *l, Op *op) {
  GmlSet set = build_set(l, op);
  op_set_operands(l->b.context, op, NULL, index_count(op_result(op, 0), &set));
  for (int lane = 0; lane < op->operand_count; lane++) use_set(&op->operands[lane], *set_lane(&set, lane));
  map_put(&l->is_holder, op, op);
  VEC_PUSH(l->scratch, &l->holders, op);
}

static void lower_query(GmlLowering *l, Op *op) {
  Builder *b = &l->b;
  GmlSet tile = set_of(l, op_source(op));
  Value *wanted = dim_index(op);
  build_check(b, CMPI_ULT, wanted, build_index(b, tile.rank), "'%s' asks for dimension {0} of a tile that has {1}",
              op->name);
  Value *answer = build_list_entry(b, op->kind == OP_GML_OFFSET ? tile.offsets : tile.sizes, tile.rank, wanted);
  op_replace(op, &answer);
}

// Tiles of memrefs

static bool takes_any_layout(const Op *op) {
  if (op->kind == OP_MEMREF_CAST) return op_result(op, 0)->type->rank == UNRANKED;
  return op_has_destination(op) || op->kind == OP_GML_MATERIALIZE || op->kind == OP_LOAD || op->kind == OP_STORE ||
         op_asks_shape(op) || op->kind == OP_MEMREF_COPY || op->kind == OP_VECTOR_TRANSFER_READ ||
         op->kind == OP_BUFFER_TO_TENSOR;
}

// Passes a contiguous copy of a tile to a call. The tile may be part of a constant, so it is copied back only if it may
// have been written.
static void pass_by_copy(Context *context, Use *use, const Type *declared, bool is_written) {
  Op *call = use->owner;
  Value *view = use->value;
  Builder b = builder_before(context, call);
  Value *copy =
      build_uninitialized_like(&b, type_memref(context, declared->element, declared->sizes, (int)declared->rank), view);
  build_simple(&b, OP_MEMREF_COPY, (Value *[]){view, copy}, 2, NULL);
  for (int i = 0; i < call->operand_count; i++)
    if (op_operand(call, i) == view) use_set(&call->operands[i], copy);
  b = builder_after(context, call);
  if (is_written) build_simple(&b, OP_MEMREF_COPY, (Value *[]){copy, view}, 2, NULL);
  build_simple(&b, OP_DEALLOC, &copy, 1, NULL);
}

// A use of a memref that was written for the type `declared`, which the memref no longer has.
typedef struct {
  Use *use;
  const Type *declared;
} StaleUse;
typedef VEC(StaleUse) StaleUses;

static void add_stale_uses(Arena *scratch, StaleUses *stale, Value *view, const Type *declared) {
  FOR_EACH_USE (use, view) VEC_PUSH(scratch, stale, (StaleUse){use, declared});
}

// A tile of a memref is declared without a layout, but becomes a strided `view`. Most users take any layout, a
// `subview` gets a new type in turn, and a callee gets a copy. Any other user is an error.
static bool adapt_users_to_layout(Context *context, Arena *scratch, Value *view, const Type *declared,
                                  bool is_written) {
  StaleUses stale = {0};
  add_stale_uses(scratch, &stale, view, declared);
  while (stale.count) {
    StaleUse next = VEC_POP(&stale);
    Op *user = next.use->owner;
    if (takes_any_layout(user) || next.use->value->type == next.declared) continue;
    if (user->kind == OP_SUBVIEW) {
      Value *part = op_result(user, 0);
      Slice slice = op_slice(user);
      add_stale_uses(scratch, &stale, part, part->type);
      part->type = subview_type(context, next.use->value->type, &slice, part->type);
    } else if (user->kind == OP_CALL && !next.declared->strides) {
      pass_by_copy(context, next.use, next.declared, is_written);
    } else {
      diag_error(context->diags, user->loc, "'%s' cannot take a tile of a memref, which is a strided view", user->name);
      return diag_note(context->diags, view->loc, "the tile is made here");
    }
  }
  return true;
}

// Reading and writing through sets

// The slice of `array` that a set selects; a point selects one element. Sizes are static where the set's type has them,
// and strides where they are 0 or 1, which later passes look for.
static Slice slice_of(GmlLowering *l, Value *value, const Value *array) {
  Slice slice = {.rank = (int)array->type->rank};
  Value *offsets[MAX_RANK];
  set_indices(l, value, slice.rank, offsets);
  GmlSet tile = is_point(value) ? (GmlSet){0} : set_of(l, value);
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

static bool lower_materialize(GmlLowering *l, Op *op) {
  Value *array = op_source(op), *set = materialize_set(op), *part;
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

static Value *build_update(GmlLowering *l, SetUpdate update) {
  if (is_point(update.set)) {
    Value *indices[MAX_RANK];
    set_indices(l, update.set, update.destination->type->rank, indices);
    return build_tensor_insert(&l->b, update.source, update.destination, indices);
  }
  Slice slice = slice_of(l, update.set, update.destination);
  return op_result(build_insert_slice(&l->b, OP_INSERT_SLICE, update.source, update.destination, &slice), 0);
}

// Loops

static void lower_for(GmlLowering *l, Op *op) {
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
static Op *build_forall(GmlLowering *l, Op *op) {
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

// Builds the insertion for one result. Every iteration must see the destination as it was before the loop. So a read
// moves to the shared tensor, which is updated in place, only if it is of the iteration's own set, and no other
// iteration writes there.
static void build_parallel_update(GmlLowering *l, Op *forall, Op *yield, int index) {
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
    if (op->operand_count && op_source(op) == update.destination && reads_only_slice(op, &slice))
      use_set(op_source_use(op), shared);
}

static void lower_parallel(GmlLowering *l, Op *op) {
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

// The pass

// A loop is lowered when its terminator is reached, since the sets in its body are known by then.
static bool lower_op(GmlLowering *l, Op *op) {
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
  // A tile's size is often an `affine.min`, which the range prover can bound only as arithmetic.
  lower_affine(context, scratch, module);
  GmlLowering l = {.b.context = context, .scratch = scratch, .is_holder.arena = scratch};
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
