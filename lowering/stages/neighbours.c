//   sair.map[d0:%i] %t(d0 - 1) else clamp { ^bb0(%i, %x): … }
//   sair.map[d0:%i] %T, %n { ^bb0(%i, %T, %n): %x = memref.load %T[max(min(%i - 1, %n - 1), 0)] … }
#include "lowering/stages/neighbours.h"

#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

typedef struct {
  Builder b; // At the start of the body.
  Op *op;
  Map captured;
} Body;

// A value from outside the program, as the body sees it.
static Value *capture(Body *body, Value *outer) {
  Scalar constant;
  if (value_constant(outer, &constant)) return build_constant(&body->b, outer->type, constant);
  if (!map_get(&body->captured, outer)) {
    Context *context = body->b.context;
    Builder program = builder_before(context, body->op);
    Value *argument = map_add_input(context, body->op, input_identity(context, build_from_scalar(&program, outer), 0));
    argument->name = outer->name;
    map_put(&body->captured, outer, argument);
  }
  return map_get(&body->captured, outer);
}

// The load checks the rest.
static void check_index(Body *body, const Box *box, int dim, Value *index) {
  if (!box->has_spare[dim]) return;
  build_bounds_check(&body->b, CMPI_ULT, index, capture(body, box->sizes[dim]),
                     "index {0} is out of bounds for dimension %d of %s, whose size is {1}", dim,
                     memref_phrase(body->b.context, box->memref));
}

static Value *build_wrapped(Builder *b, Value *index, Value *size) {
  const AffineExpr *d0 = affine_leaf(b->context, AFFINE_DIM, 0), *s0 = affine_leaf(b->context, AFFINE_SYMBOL, 0);
  return build_affine(b, affine_binary(b->context, AFFINE_MOD, d0, s0), (Value *[]){index, size}, 1);
}

static Value *build_inside(Body *body, Border border, const Box *box, int dim, Value *index) {
  Builder *b = &body->b;
  if (border == BORDER_FAULT) return check_index(body, box, dim, index), index;
  Value *size = capture(body, box->sizes[dim]);
  if (border == BORDER_WRAP) return build_wrapped(b, index, size);
  check_index(body, box, dim, build_index(b, 0));
  index = build_binary(b, OP_MINSI, index, build_binary_int(b, OP_SUBI, size, 1));
  return build_binary_int(b, OP_MAXSI, index, 0);
}

static Value *build_element(Body *body, AffineRead read, const Box *box) {
  Builder *b = &body->b;
  Value *indices[MAX_RANK], *is_inside = build_bool(b, true), *memref = capture(body, box->memref);
  for (int dim = 0; dim < read.subscripts->count; dim++) {
    Value *index = build_affine(b, read.subscripts->results[dim], op_body(body->op)->arguments.items, 0);
    index = build_binary(b, OP_SUBI, index, capture(body, box->lowers[dim]));
    indices[dim] = read.border == BORDER_GIVEN ? index : build_inside(body, read.border, box, dim, index);
    if (read.border != BORDER_GIVEN) continue;
    Value *fits = build_compare(b, CMPI_ULT, index, capture(body, box->sizes[dim]));
    is_inside = build_binary(b, OP_ANDI, is_inside, fits);
  }
  if (read.border != BORDER_GIVEN) return build_load(b, memref, indices);
  Value *given = build_constant(b, memref->type->element, read.given->integer);
  Op *branch = build_if_begin(b, is_inside, &given->type, 1);
  build_else(b, branch, (Value *[]){build_load(b, memref, indices)});
  build_if_end(b, branch, &given);
  return branch->results;
}

void load_affine_operands(Context *context, Op *op, const Box *const *boxes) {
  int count = input_count(op);
  AffineRead *reads = ARENA_NEW(context->arena, AffineRead, count);
  for (int i = 0; i < count; i++) {
    reads[i] = op_affine_read(op, i); // From here on, the inputs can be edited as any others.
    if (boxes[i]) op_set_input(context, op, i, (Input){op_input(op, i).value, mapping_identity(context, 0, 0)});
  }
  Body body = {builder_at_start(context, op_body(op), op->loc), op, {.arena = context->arena}};
  for (int i = 0; i < count; i++) {
    if (!boxes[i]) continue;
    Value *element = build_element(&body, reads[i], boxes[i]);
    element->name = body_input(op, i)->name;
    value_replace_uses(body_input(op, i), element);
  }
  while (count--)
    if (boxes[count]) map_erase_input(context, op, count);
}
