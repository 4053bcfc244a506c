#include "codegen/probes.h"

#include "codegen/instructions.h"
#include "embedded/embedded.h"

static void store_number(Translator *t, int64_t number) {
  if (!number) return;
  Ir cells = LLVMConstIntToPtr(ir_index(t, (intptr_t)t->probes->cells), t->ptr);
  Ir thread = ir_resize(t, ir_load(t, t->i32, THREAD_FIELD(t, number)), t->i64, false);
  Ir cell = ir_element_at(t, t->i8, cells, ir_mul(t, thread, ir_index(t, CACHE_LINE_BYTES)));
  LLVMSetVolatile(LLVMBuildStore(t->builder, ir_i32(t, number), cell), true);
}

void probe_before(Translator *t, const Op *op) {
  if (t->probes) store_number(t, map_get_int(&t->probes->before, op));
}

void probe_after(Translator *t, const Op *op) {
  if (t->probes) store_number(t, map_get_int(&t->probes->after, op));
}
