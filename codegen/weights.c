// The weights of an object. LLVM sees only offsets from one symbol, and the bytes follow its output into the file.
// The code loads that symbol's address, so that the weights may be larger than its own offsets can reach.
#include "codegen/instructions.h"
#include "codegen/objects.h"
#include "sair/dialects/dialects.h"

enum { MAX_ARM_WEIGHTS_MIB = 2048 }; // Its linkers put them between the code and its data, which must lie within 4 GiB.

bool lies_in_weights(const Translator *t, const Op *global) {
  return t->is_object && !t->is_for_jit && global_weights(global) && !symbol_is_public(global);
}

static Ir define_weights_address(Translator *t) {
  Ir weights = LLVMAddGlobal(t->module, t->i8, WEIGHTS_SYMBOL);
  Ir address = LLVMAddGlobal(t->module, t->ptr, WEIGHTS_SYMBOL "_address");
  LLVMSetVisibility(weights, LLVMHiddenVisibility);
  LLVMSetInitializer(address, weights);
  LLVMSetLinkage(address, LLVMInternalLinkage);
  return address;
}

bool reach_weights(Translator *t, const Op *global) {
  Blob *blob = global_weights(global);
  if (!t->weights_address) t->weights_address = define_weights_address(t);
  if (!map_get(&t->globals, blob)) {
    map_put(&t->globals, blob, ir_index(t, t->weights_bytes));
    VEC_PUSH(t->arena, &t->weights, blob);
    t->weights_bytes += round_up((int64_t)blob->size, BLOB_ALIGNMENT);
  }
  map_put(&t->definitions, global, map_get(&t->globals, blob));
  return t->is_x86 || t->weights_bytes >> 20 <= MAX_ARM_WEIGHTS_MIB ||
         diag_error(t->context->diags, global->loc, "an object for AArch64 cannot hold more than %d MiB of weights",
                    MAX_ARM_WEIGHTS_MIB);
}

Ir weights_address(Translator *t, const Op *global) {
  Ir offset = map_get(&t->definitions, global);
  return LLVMBuildGEP2(t->builder, t->i8, ir_load(t, t->ptr, t->weights_address), &offset, 1, "");
}

void append_weights(const Translator *t, Arena *arena, Pieces *out) {
  static const char padding[BLOB_ALIGNMENT];
  VEC_EACH (blob, t->weights) {
    VEC_PUSH(arena, out, (Piece){(*blob)->bytes, (*blob)->size});
    VEC_PUSH(arena, out, (Piece){padding, -(*blob)->size % BLOB_ALIGNMENT});
  }
}
