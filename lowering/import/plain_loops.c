// The way out for a nest whose points must run in order, because several write one element or read what another wrote.
//   linalg.generic {(i, j) -> (i + j)} outs(%y)
//   scf.for %i { scf.for %j { %old = memref.load %y[%i + %j]  …  memref.store %new, %y[%i + %j] } }
#include "lowering/import/plain_loops.h"

#include "lowering/import/import.h"
#include "lowering/import/sizes.h"

static void build_indices(Builder *b, const AffineMap *map, Value *const *loops, Value **indices) {
  for (int dim = 0; dim < map->count; dim++) indices[dim] = build_affine(b, map->results[dim], loops, map->dim_count);
}

Value *build_operand_element(Builder *b, const Linalg *linalg, int operand, Value *source, Value *const *loops) {
  if (source->type->kind != TYPE_MEMREF) return source;
  Value *indices[MAX_RANK];
  build_indices(b, linalg->maps[operand], loops, indices);
  Value *element = build_load(b, source, indices);
  element->op->is_in_bounds = true; // See `build_shape_checks`.
  return element;
}

Value **inline_linalg_body(Builder *b, Arena *scratch, const Op *op, Value *const *loops, Value *const *elements) {
  OpList indices = op_collect(scratch, op, OP_LINALG_INDEX);
  VEC_EACH (index, indices) op_replace(*index, &loops[linalg_index_loop(*index)]);
  return op_operand_values(scratch, inline_block(b, op_body(op), elements), 0);
}

static void build_point(Builder *b, Arena *scratch, const Linalg *linalg, Value *const *loops) {
  const Op *op = linalg->op;
  Value **elements = ARENA_NEW(scratch, Value *, op->operand_count), *indices[MAX_RANK];
  for (int i = 0; i < op->operand_count; i++)
    if (linalg_reads(op, i)) elements[i] = build_operand_element(b, linalg, i, op_operand(op, i), loops);
  Value **yielded = inline_linalg_body(b, scratch, op, loops, elements);
  for (int i = linalg->input_count; i < op->operand_count; i++) {
    build_indices(b, linalg->maps[i], loops, indices);
    build_store(b, yielded[i - linalg->input_count], op_operand(op, i), indices)->is_in_bounds = true;
  }
}

void replace_by_plain_loops(Context *context, Arena *scratch, const Nest *nest, OpList *made) {
  const Linalg *linalg = &nest->linalg;
  Builder b = builder_before(context, linalg->op);
  Size *extents[MAX_RANK];
  build_shape_checks(&(Sizes){context, scratch, {.arena = scratch}}, &b, nest, extents);
  Value *zero = build_index(&b, 0), *one = build_index(&b, 1), *indices[MAX_RANK] = {0};
  Op *loops[MAX_RANK];
  for (int i = 0; i < linalg->loop_count; i++) {
    Value *extent = extents[i]->value; // The outermost loop skips an empty nest, however long it is itself.
    if (i == 0) extent = build_select(&b, build_any_is_zero(&b, extents + 1, linalg->loop_count - 1), zero, extent);
    loops[i] = build_for_begin(&b, zero, extent, one, NULL, 0);
    indices[i] = for_index(loops[i]);
    VEC_PUSH(scratch, made, loops[i]);
  }
  build_point(&b, scratch, linalg, indices);
  for (int i = linalg->loop_count - 1; i >= 0; i--) build_for_end(&b, loops[i], NULL);
  op_erase(linalg->op);
}

void expand_linalg_op(Context *context, Arena *scratch, Op *op) {
  Nest nest = nest_analyze(context, scratch, op);
  replace_by_plain_loops(context, scratch, &nest, &(OpList){0});
}
