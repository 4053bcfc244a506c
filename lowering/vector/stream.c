// A transpose writes one cache line in each of many rows, and the processor would first read every one of them. If the
// array is too large to stay cached anyway, such stores are better sent straight to memory. That takes whole, aligned
// lines, which only a test at run time can show.
//   B[%i, %j…] = %a;  B[%i + 1, %j…] = %b;  …   →   if large and aligned { the same, nontemporal } else { the same }
#include "lowering/vector/flat.h"

enum { MIN_ROWS = 8 };

static bool are_whole_lines(const MemoryAccess *access, int64_t elements) {
  return elements % (CACHE_LINE_BYTES / type_bytes(access->type->element)) == 0;
}

// Whether it fills cache lines of an argument, if it starts at one.
static bool writes_lines(const MemoryAccess *access) {
  return is_transfer(access->op) && access->writes && !access->mask && lane_distance(access) == 1 &&
         access->steps[access_rank(access) - 1] == 1 && are_whole_lines(access, access_lanes(access)) &&
         !memref_root(access->memref)->op && memref_root(access->memref)->type->element == access->type->element;
}

// Whether the two start at the same place in a line, provided that all rows do.
static bool are_aligned_alike(const MemoryAccess *first, const MemoryAccess *other) {
  int last = access_rank(first) - 1;
  int64_t distance;
  return other->memref == first->memref && linear_distance(&first->at[last], &other->at[last], &distance) &&
         are_whole_lines(first, distance);
}

// The stores of whole lines that follow shuffles in the body. They will move down to the last, so there are none if
// anything else among them may touch their array.
static AccessList find_stores(Arena *arena, const Op *loop) {
  AccessList stores = {0}, none = {0};
  bool has_shuffles = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count) return none;
    has_shuffles |= op->kind == OP_VECTOR_SHUFFLE;
    if (!op_has(op, READS | WRITES)) continue;
    MemoryAccess access = access_of(arena, op);
    if (stores.count && !memrefs_may_alias(access.memref, stores.items->memref)) continue;
    if (has_shuffles && writes_lines(&access) && (!stores.count || are_aligned_alike(stores.items, &access)))
      VEC_PUSH(arena, &stores, access);
    else if (stores.count)
      return none;
  }
  return stores;
}

static Value *build_is_worthwhile(Builder *b, const Machine *machine, const MemoryAccess *store) {
  int bytes = type_bytes(store->type->element);
  Flat flat = build_flat(b, store);
  Value *elements = build_binary(b, OP_ADDI, op_result(build_strided_metadata(b, store->memref), 1), flat.start);
  for (int dim = 0; dim < access_rank(store) - 1; dim++)
    elements = build_binary(b, OP_ORI, elements, flat.strides[dim]);
  Value *base = build_simple(b, OP_EXTRACT_POINTER, &store->memref, 1, type_index(b->context))->results;
  Value *bits = build_binary(b, OP_ORI, base, build_binary_int(b, OP_MULI, elements, bytes));
  Value *zero = build_index(b, 0), *least = build_index(b, machine->l3_bytes / 4 / bytes);
  Value *is_aligned = build_compare(b, CMPI_EQ, build_binary_int(b, OP_ANDI, bits, CACHE_LINE_BYTES - 1), zero);
  return build_binary(b, OP_ANDI, is_aligned, build_compare(b, CMPI_SGE, flat.size, least));
}

static void stream_in_loop(const LoopPass *pass, const Op *loop) {
  AccessList stores = find_stores(pass->scratch, loop);
  if (stores.count < MIN_ROWS) return;
  Builder b = builder_after(pass->context, VEC_LAST(stores).op);
  Op *branch = build_if_begin(&b, build_is_worthwhile(&b, pass->machine, stores.items), NULL, 0);

  Map copies = {.arena = pass->scratch};
  VEC_EACH (store, stores) {
    Op *copy = build_clone(&b, store->op, &copies);
    op_set_attr(b.context, copy, "nontemporal", attr_bool(b.context, true));
    op_set_attr(b.context, copy, "alignment", attr_i64(b.context, CACHE_LINE_BYTES));
  }
  build_else(&b, branch, NULL);
  VEC_EACH (store, stores) op_move(store->op, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

void stream_stores(const LoopPass *pass) {
  // Lines that are streamed in parts are slower than ordinary stores, at any size.
  if (pass->machine->vector_bits < 8 * CACHE_LINE_BYTES) return;
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) stream_in_loop(pass, *loop);
}
