// Packing goes through a split form, in which each tiled dimension has become a count of tiles and a tile.
//   plain 13x8      padded 16x8      split 4x4x8      packed 4x8x4
#include "lowering/import/packing.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

typedef struct {
  const Type *type, *padded_type;
  Value *sizes[MAX_RANK], *padded_sizes[MAX_RANK];
  const AffineMap *maps[2]; // From the dimensions of the split form to those of itself, and of the packed form.
} SplitForm;

static const Type *type_of_sizes(Context *context, const Type *element, Value *const *sizes, int rank) {
  int64_t static_sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++)
    if (!value_constant(sizes[dim], &static_sizes[dim]) || static_sizes[dim] < 0) static_sizes[dim] = DYNAMIC;
  return type_tensor(context, element, static_sizes, rank);
}

static SplitForm build_split_form(Builder *b, const Op *op, const Packing *packing, Value *plain) {
  SplitForm form = {0};
  int64_t outer_places[MAX_RANK], places[MAX_RANK];
  int rank = 0;
  for (int dim = 0; dim < packing->rank; dim++) {
    outer_places[dim] = rank;
    form.sizes[rank++] = form.padded_sizes[dim] = build_size(b, plain, dim);
    for (int k = 0; k < packing->tile_count; k++) {
      if (packing->dims[k] != dim) continue;
      Value *tile = build_mixed(b, packing->sizes[k]);
      build_check(b, CMPI_SGT, tile, build_index(b, 0), "'%s' needs a positive tile size, but has {0}", op->name);
      form.sizes[rank - 1] = build_binary(b, OP_CEILDIVSI, form.sizes[rank - 1], tile);
      form.padded_sizes[dim] = build_binary(b, OP_MULI, form.sizes[rank - 1], tile);
      places[packing->rank + k] = rank;
      form.sizes[rank++] = tile;
    }
  }
  for (int dim = 0; dim < packing->rank; dim++) places[dim] = outer_places[packing->outer[dim]];
  form.type = type_of_sizes(b->context, plain->type->element, form.sizes, rank);
  form.padded_type = type_of_sizes(b->context, plain->type->element, form.padded_sizes, packing->rank);
  form.maps[0] = map_identity(b->context, rank, rank);
  form.maps[1] = map_of_dims(b->context, rank, places, rank);
  return form;
}

static Value *build_transposition(Builder *b, const Op *op, Value *from, Value *to, const AffineMap *const *maps) {
  Op *generic = build_generic_begin(b, op->name, (Value *[]){from, to}, 2, maps);
  return build_generic_end(b, generic, linalg_argument(generic, 0));
}

Value *build_pack(Builder *b, const Op *pack) {
  Packing packing = op_packing(pack);
  Value *plain = op_operand(pack, 0);
  SplitForm form = build_split_form(b, pack, &packing, plain);
  if (packing.padding) {
    Slice interior = build_whole_slice(b, plain);
    Value *padded = build_uninitialized(b, form.padded_type, form.padded_sizes);
    padded = build_assignment(b, pack->name, packing.padding, padded);
    plain = op_result(build_insert_slice(b, OP_INSERT_SLICE, plain, padded, &interior), 0);
  }
  for (int dim = 0; !packing.padding && dim < packing.rank; dim++)
    build_check(b, CMPI_EQ, build_size(b, plain, dim), form.padded_sizes[dim],
                "'%s' has no padding value, but dimension %d has {0} elements, and its tiles have {1}", pack->name,
                dim);
  Value *split = build_tensor_reshape(b, plain, form.type, form.sizes);
  return build_transposition(b, pack, split, op_operand(pack, 1), form.maps);
}

Value *build_unpack(Builder *b, const Op *unpack) {
  Packing packing = op_packing(unpack);
  Value *init = op_operand(unpack, 1);
  SplitForm form = build_split_form(b, unpack, &packing, init);
  Value *split = build_uninitialized(b, form.type, form.sizes);
  split =
      build_transposition(b, unpack, op_operand(unpack, 0), split, (const AffineMap *[]){form.maps[1], form.maps[0]});
  Value *padded = build_tensor_reshape(b, split, form.padded_type, form.padded_sizes);
  if (padded->type == init->type && type_element_count(init->type) != DYNAMIC) return padded;
  Slice interior = build_whole_slice(b, init);
  return build_slice(b, padded, &interior, init->type);
}
