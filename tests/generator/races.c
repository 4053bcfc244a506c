// Each iteration of a marked loop draws a rising number. Beside each array that the loop writes lies a shadow, which
// holds for each element the numbers of the first iterations that read and wrote it.
#include "tests/generator/races.h"

#include "sair/analysis/analysis.h"

enum { READER, WRITER, ROLE_COUNT };

typedef struct {
  Context *context;
  Value *start, *iteration; // Numbers up to `start` are those of earlier runs of the loop.
  Map shadows;
} Watch;

// Zeroed, and made just after `memref` is.
static Value *build_shadow(Context *context, Value *memref) {
  Builder b = memref->op ? builder_after(context, memref->op) : builder_at_start(context, memref->block, memref->loc);
  Value *size = build_index(&b, ROLE_COUNT), *zero = build_index(&b, 0);
  for (int dim = 0; dim < memref->type->rank; dim++) size = build_binary(&b, OP_MULI, size, build_dim(&b, memref, dim));
  Value *shadow = build_alloc(&b, OP_ALLOCA, type_memref(context, zero->type, (int64_t[]){DYNAMIC}, 1), &size);
  Op *loop = build_for_begin(&b, zero, size, build_index(&b, 1), NULL, 0);
  build_store(&b, zero, shadow, (Value *[]){for_index(loop)});
  build_for_end(&b, loop, NULL);
  return shadow;
}

static void watch_access(const Watch *watch, Op *access, Value *shadow) {
  Builder b = builder_after(watch->context, access);
  Value *memref = access_memref(access), *element = build_index(&b, 0);
  for (int dim = 0; dim < memref->type->rank; dim++)
    element = build_binary(&b, OP_ADDI, build_binary(&b, OP_MULI, element, build_dim(&b, memref, dim)),
                           access_index(access, dim));
  int own_role = access->kind == OP_STORE ? WRITER : READER;
  for (int role = 0; role < ROLE_COUNT; role++) {
    Value *at = build_binary_int(&b, OP_ADDI, build_binary_int(&b, OP_MULI, element, ROLE_COUNT), role);
    Value *noted = build_load(&b, shadow, &at);
    Value *first = build_select(&b, build_compare(&b, CMPI_SGT, noted, watch->start), noted, watch->iteration);
    if (role == own_role) build_store(&b, first, shadow, &at);
    if (role == WRITER || own_role == WRITER)
      build_assert(&b, build_compare(&b, CMPI_EQ, first, watch->iteration), "two iterations of a marked loop race");
  }
}

static void watch_loop(Context *context, Op *loop, OpList accesses, Value *counter) {
  Builder before = builder_before(context, loop), inside = builder_at_start(context, op_body(loop), loop->loc);
  Watch watch = {.context = context, .start = build_load(&before, counter, NULL), .shadows = {.arena = context->arena}};
  watch.iteration = build_binary_int(&inside, OP_ADDI, build_load(&inside, counter, NULL), 1);
  build_store(&inside, watch.iteration, counter, NULL);
  Map in_order = {.arena = context->arena};
  WALK_OPS (op, loop)
    if (loop->kind == OP_FOR && op_attr(op, MARK_IN_ORDER)) map_put(&in_order, access_memref(op), op);
  VEC_EACH (access, accesses) {
    Value *memref = access_memref(*access);
    if ((*access)->kind != OP_STORE || !op_contains(loop, *access) || op_defines_inside(loop, memref)) continue;
    if (map_get(&in_order, memref)) continue;
    if (!map_get(&watch.shadows, memref)) map_put(&watch.shadows, memref, build_shadow(context, memref));
  }
  VEC_EACH (access, accesses) {
    Value *shadow = map_get(&watch.shadows, access_memref(*access));
    if (shadow && op_contains(loop, *access)) watch_access(&watch, *access, shadow);
  }
}

void watch_for_races(Context *context, Op *function) {
  OpList loops = {0}, accesses = {0};
  WALK_OPS (op, function) {
    if (op->kind == OP_LOAD || op->kind == OP_STORE) VEC_PUSH(context->arena, &accesses, op);
    if (op_attr(op, MARK_ORDERED)) continue; // Its iterations wait for one another.
    if (op->kind == OP_PARALLEL || op_attr(op, MARK_VECTORIZE)) VEC_PUSH(context->arena, &loops, op);
  }
  Builder b = builder_at_start(context, op_body(function), function->loc);
  Value *counter = build_alloc(&b, OP_ALLOCA, type_memref(context, type_index(context), NULL, 0), NULL);
  build_store(&b, build_index(&b, 0), counter, NULL);
  VEC_EACH (loop, loops) watch_loop(context, *loop, accesses, counter);
}
