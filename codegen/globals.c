// `memref.global` and `memref.get_global`. A small global is an LLVM global. Under the JIT, one that all versions share
// is an import, which the JIT resolves.
//
// The weights of an object never pass through LLVM, which sees only offsets from one symbol; their bytes follow its
// output into the file. The code loads that symbol's address, so the weights may be larger than its own offsets can
// reach.
#include "codegen/instructions.h"

#include <inttypes.h>
#include <string.h>

// Weights

static bool lies_in_weights(const Translator *t, const Op *global) {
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

static bool reach_weights(Translator *t, const Op *global) {
  Blob *blob = global_weights(global);
  if (!t->weights_address) t->weights_address = define_weights_address(t);
  if (!map_get(&t->globals, blob)) {
    map_put(&t->globals, blob, ir_index(t, t->weights_bytes));
    VEC_PUSH(t->arena, &t->weights, blob);
    t->weights_bytes += round_up((int64_t)blob->size, BLOB_ALIGNMENT);
  }
  map_put(&t->definitions, global, map_get(&t->globals, blob));
  int limit = t->architecture->max_weights_mib;
  return !limit || t->weights_bytes >> 20 <= limit ||
         diag_error(t->context->diags, global->loc, "an object for %s cannot hold more than %d MiB of weights",
                    t->architecture->title, limit);
}

static Ir weights_address(Translator *t, const Op *global) {
  Ir offset = map_get(&t->definitions, global);
  return LLVMBuildGEP2(t->builder, t->i8, ir_load(t, t->ptr, t->weights_address), &offset, 1, "");
}

void append_weights(const Translator *t, Arena *arena, FilePieces *out) {
  static const char padding[BLOB_ALIGNMENT];
  VEC_EACH (blob, t->weights) {
    VEC_PUSH(arena, out, (FilePiece){(*blob)->bytes, (*blob)->size});
    VEC_PUSH(arena, out, (FilePiece){padding, -(*blob)->size % BLOB_ALIGNMENT});
  }
}

// Other globals

static const Type *global_type(const Op *global) { return op_attr(global, "type")->type; }

static Ir global_contents(Translator *t, const Attr *dense, int64_t bytes) {
  if (dense->kind != ATTR_DENSE || !bytes || (dense_is_splat(dense) && !dense_element(dense, 0)))
    return LLVMConstNull(LLVMArrayType2(t->i8, bytes));
  if (dense->integer == bytes) return LLVMConstStringInContext2(t->llvm, dense->bytes, bytes, true);
  Arena *scratch = arena_child(t->arena);
  char *repeated = ARENA_NEW(scratch, char, bytes);
  for (int64_t i = 0; i < bytes; i += dense->integer) memcpy(repeated + i, dense->bytes, dense->integer);
  Ir contents = LLVMConstStringInContext2(t->llvm, repeated, bytes, true);
  arena_destroy(scratch);
  return contents;
}

// A global without an initial value is defined elsewhere.
static Ir define_global(Translator *t, const Op *op, int64_t bytes) {
  const Attr *initial = op_attr(op, "initial_value");
  if (!initial) return LLVMAddGlobal(t->module, t->i8, literal_symbol(t, symbol_name(op)));
  if (t->is_for_jit && op_attr(op, MARK_SHARED))
    return LLVMAddGlobal(t->module, t->i8,
                         arena_printf(t->arena, SHARED_PREFIX "%" PRId64 ".%" PRId64 ".%" PRId64,
                                      op_int_attr(op, MARK_SHARED, 0), bytes, array_alignment(op)));
  Ir contents = global_contents(t, initial, bytes);
  Ir global = LLVMAddGlobal(t->module, LLVMTypeOf(contents), arena_printf(t->arena, "sair.data.%s", symbol_name(op)));
  LLVMSetInitializer(global, contents);
  if (t->is_for_jit || !symbol_is_public(op))
    LLVMSetLinkage(global, LLVMInternalLinkage);
  else
    VEC_PUSH(t->arena, &t->exports,
             (ExportedSymbol){global, op, arena_printf(t->arena, "%s%s", t->prefix, symbol_name(op)), true});
  LLVMSetAlignment(global, array_alignment(op));
  // Zeros take no room in the file, unless they are constant.
  LLVMSetGlobalConstant(global, op_attr(op, "constant") && !LLVMIsNull(contents));
  return global;
}

static bool is_nonzero_splat(const Attr *initial) {
  return initial && initial->kind == ATTR_DENSE && dense_is_splat(initial) && dense_element(initial, 0);
}

static bool add_global_bytes(Translator *t, const Op *op, int64_t count, int64_t size, GlobalBytes *total) {
  if (count == DYNAMIC || count > (MAX_GLOBAL_BYTES - total->bytes) / size)
    return diag_error(t->context->diags, op->loc, "with '@%s', the globals take more than %d MiB", symbol_name(op),
                      MAX_GLOBAL_BYTES >> 20);
  total->bytes += count * size;
  if (count && is_nonzero_splat(op_attr(op, "initial_value"))) total->splat_bytes += count * size;
  if (total->splat_bytes > MAX_SPLAT_BYTES)
    return diag_error(
        t->context->diags, op->loc,
        "with this one, the constants that repeat a value take more than %d MiB; fill an array at run time instead",
        MAX_SPLAT_BYTES >> 20);
  return true;
}

bool reach_global(Translator *t, const Op *op, GlobalBytes *total) {
  if (lies_in_weights(t, op)) return reach_weights(t, op);
  int64_t count = type_element_count(global_type(op)), size = memory_bytes(global_type(op)->element);
  bool takes_room = !op_attr(op, MARK_SHARED) || !t->is_for_jit || !global_weights(op);
  if (takes_room && !add_global_bytes(t, op, count, size, total)) return false;
  const char *name = intern_string(t->context, symbol_name(op));
  if (!map_get(&t->globals, name)) map_put(&t->globals, name, define_global(t, op, count * size));
  map_put(&t->definitions, op, map_get(&t->globals, name));
  return true;
}

// The memref's `allocated` is null, so a caller may pass it to `free` as for any other result.
void translate_get_global(Translator *t, const Op *op) {
  const Op *symbol = referenced_by(&t->symbols, op);
  Ir global = lies_in_weights(t, symbol) ? weights_address(t, symbol) : map_get(&t->definitions, symbol);
  bind_memref(t, op_result(op, 0), (MemrefParts){.allocated = LLVMConstNull(t->ptr), .aligned = global});
}
