// The `affine` ops that compute indices, or pass them on to another op.
//   affine.delinearize_index %i into (%m, %n)      →      %i floordiv %n, %i mod %n
#include "frontend/mlir/expansions/building.h"

// %m[%i + 1] : MEMREF, VECTOR
static bool parse_vector_load(Parser *p, OpDraft *op) {
  Ref memref;
  RefList mentions = {0};
  const Type *type;
  return parse_ref(p, &memref) && parse_subscripts(p, op, &mentions) && parse(p, "%D : %t", op, &type) &&
         parse(p, ", %T", &op->results) && add_operand(p, op, memref, type) && add_index_operands(p, op, mentions);
}

static bool parse_vector_store(Parser *p, OpDraft *op) {
  RefList operands = {0}, mentions = {0};
  const Type *types[2];
  return parse_refs(p, &operands) && parse_subscripts(p, op, &mentions) &&
         parse(p, "%D : %t , %t", op, &types[1], &types[0]) &&
         add_typed_operands(p, op, operands, (TypeList){types, 2, 2}) && add_index_operands(p, op, mentions);
}

// `affine.vector_load` and `affine.vector_store`, and a `vector.load` or `vector.store` of other than one dimension.
static bool expand_block_access(Verifier *v, Op *op) {
  bool is_affine = op->kind == OP_UNREGISTERED;
  int position = op->kind == OP_VECTOR_STORE || op_is_named(op, "affine.vector_store");
  if (!check_counts(v, op, AT_LEAST(position + 1), !position)) return false;
  Value *memref = op_operand(op, position), *indices[MAX_RANK];
  const Type *vector = position ? op_source(op)->type : result_type(op);
  if (!is_affine && vector->rank == 1) return true;
  Builder b = builder_before(v->context, op);
  if (!check_ranked(v, op, vector, TYPE_VECTOR) || !check_ranked(v, op, memref->type, TYPE_MEMREF) ||
      !check_type(v, op, "elements", vector->element, memref->type->element) ||
      (is_affine && !check_attr(v, op, "map", ATTR_AFFINE_MAP)) ||
      !build_subscripts(v, &b, op, position + 1, is_affine ? op_attr(op, "map")->affine_map : NULL,
                        (int)memref->type->rank, indices))
    return false;
  if (vector->rank > memref->type->rank)
    return op_error(v, op, "has a vector of more dimensions than %s", spelled(v, memref->type));
  if (!position) return replace_by(op, build_block_load(&b, vector, memref, indices));
  build_block_store(&b, op_source(op), memref, indices);
  op_erase(op);
  return true;
}

// %m[%i + 1], read, locality<3>, data : T
static bool parse_prefetch(Parser *p, OpDraft *op) {
  Ref memref;
  RefList mentions = {0};
  const Type *type;
  return parse_ref(p, &memref) && parse_subscripts(p, op, &mentions) && parse_prefetch_hints(p, op) &&
         parse(p, "%D : %t", op, &type) && add_operand(p, op, memref, type) && add_index_operands(p, op, mentions);
}

static bool expand_prefetch(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(1), 0) || !check_ranked(v, op, op_source(op)->type, TYPE_MEMREF) ||
      !check_attr(v, op, "map", ATTR_AFFINE_MAP))
    return false;
  Builder b = builder_before(v->context, op);
  Value *operands[1 + MAX_RANK] = {op_source(op)};
  int rank = (int)op_source(op)->type->rank;
  if (!build_subscripts(v, &b, op, 1, op_attr(op, "map")->affine_map, rank, operands + 1)) return false;
  build_simple(&b, OP_PREFETCH, operands, 1 + rank, NULL)->attrs = dict_set(v->context, op->attrs, "map", NULL);
  op_erase(op);
  return true;
}

// (%m, 4) : index, …
static bool parse_basis(Parser *p, OpDraft *op) {
  RefList basis = {0};
  return expect(p, "(") && parse_mixed_entries(p, op, "static_basis", ")", &basis) &&
         add_index_operands(p, op, basis) && parse(p, "%D : %T", op, &op->results);
}

static bool parse_delinearize(Parser *p, OpDraft *op) {
  Ref index;
  return parse(p, "%v into", &index) && add_operand(p, op, index, type_index(p->context)) && parse_basis(p, op);
}

static bool parse_linearize(Parser *p, OpDraft *op) {
  RefList indices = {0};
  return parse_unit_attr(p, op, "disjoint") && parse(p, "[ %V ] by", &indices) && add_index_operands(p, op, indices) &&
         parse_basis(p, op);
}

// Gives the sizes of all `rank` dimensions. The first does not matter, and may be left out. The sizes that are not
// static are the operands from `first` on. MLIR 19 has no `static_basis`, so there all of them are.
static bool build_basis(Verifier *v, Builder *b, const Op *op, int first, int rank, Value ***sizes) {
  const Attr *known = op_attr(op, "static_basis");
  if (known && !(check_attr(v, op, "static_basis", ATTR_INTS) &&
                 check_mixed_list(v, op, "static_basis", known->count, segment_from(op, first))))
    return false;
  int count = known ? known->count : op->operand_count - first;
  if (count != rank - 1 && !check_count(v, op, "sizes", count, rank)) return false;
  *sizes = ARENA_NEW(v->scratch, Value *, rank);
  for (int i = 0; i < count; i++)
    (*sizes)[rank - count + i] =
        known && known->ints[i] != DYNAMIC ? build_index(b, known->ints[i]) : op_operand(op, first++);
  for (int i = 0; i < op->result_count; i++)
    if (!check_type(v, op, "a result", op->results[i].type, type_index(v->context))) return false;
  return check_indices(v, op, segment_from(op, 0));
}

static Value *build_division(Builder *b, AffineKind kind, Value *index, Value *size) {
  Context *context = b->context;
  const AffineExpr *expr =
      affine_binary(context, kind, affine_leaf(context, AFFINE_DIM, 0), affine_leaf(context, AFFINE_SYMBOL, 0));
  return build_applied(b, OP_AFFINE_APPLY, affine_map(context, 1, 1, &expr, 1), (Value *[]){index, size});
}

static bool expand_delinearize(Verifier *v, Op *op) {
  Builder b = builder_before(v->context, op);
  Value **parts;
  if (!check_counts(v, op, AT_LEAST(1), AT_LEAST(1)) || !build_basis(v, &b, op, 1, op->result_count, &parts))
    return false;
  parts[0] = op_source(op);
  for (int dim = op->result_count - 1; dim > 0; dim--) {
    Value *size = parts[dim];
    parts[dim] = build_division(&b, AFFINE_MOD, parts[0], size);
    parts[0] = build_division(&b, AFFINE_FLOORDIV, parts[0], size);
  }
  op_replace(op, parts);
  return true;
}

//   [%i, %j] by (%m, %n)      →      %i * %n + %j
static bool expand_linearize(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(1), 1) || !check_attr(v, op, "static_basis", ATTR_INTS)) return false;
  int rank = op->operand_count;
  for (int i = 0; i < op_attr(op, "static_basis")->count; i++) rank -= op_attr(op, "static_basis")->ints[i] == DYNAMIC;
  if (rank < 1) return op_error(v, op, "needs an index");
  Builder b = builder_before(v->context, op);
  Value **sizes, *index = op_source(op);
  if (!build_basis(v, &b, op, rank, rank, &sizes)) return false;
  for (int dim = 1; dim < rank; dim++)
    index = build_binary(&b, OP_ADDI, build_binary(&b, OP_MULI, index, sizes[dim]), op_operand(op, dim));
  return replace_by(op, index);
}

const Syntax affine_expansions[] = {
    {.other_name = "affine.delinearize_index", .parse = parse_delinearize, .expand = expand_delinearize},
    {.other_name = "affine.linearize_index", .parse = parse_linearize, .expand = expand_linearize},
    {.other_name = "affine.prefetch", .parse = parse_prefetch, .expand = expand_prefetch},
    {.other_name = "affine.vector_load", .parse = parse_vector_load, .expand = expand_block_access},
    {.other_name = "affine.vector_store", .parse = parse_vector_store, .expand = expand_block_access},
    {OP_VECTOR_LOAD, .expand = expand_block_access},
    {OP_VECTOR_STORE, .expand = expand_block_access},
    {0},
};
