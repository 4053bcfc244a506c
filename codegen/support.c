// How generated code reaches the functions of embedded/. The JIT binds them to the library's own. An object gets those
// that it uses, ready compiled, so that users link no library of ours. Assembly and LLVM IR get them from bitcode.
#include "codegen/instructions.h"
#include "codegen/objects.h"
#include "embedded/embedded.h"

#include <assert.h>
#include <string.h>

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>

#define INCLUDE_FILE(name, file)                                                                              \
  __asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" SAIR_EMBEDDED_FOLDER "/" file "\"\n" #name \
          "_end:\n.popsection");                                                                              \
  extern __attribute__((visibility("hidden"))) const char(name)[], name##_end[]
INCLUDE_FILE(x86_bitcode, "x86_64.bc");
INCLUDE_FILE(x86_object, "x86_64.o");
INCLUDE_FILE(arm_bitcode, "aarch64.bc");
INCLUDE_FILE(arm_object, "aarch64.o");

Ir call_support(Translator *t, const char *name, Ir *arguments, int count) {
  LLVMTypeRef result = NULL;
#define AS_TEST(function, type) \
  if (!strcmp(name, SUPPORT_PREFIX #function)) result = t->type;
  EMBEDDED_FUNCTIONS(AS_TEST)
  assert(result);
  return ir_call_import(t, name, result, arguments, count);
}

// Names are ours alone, and what is `linkonce` is linked only if it is used.
static void prepare_definition(Translator *t, Ir definition) {
  if (LLVMIsDeclaration(definition)) return;
  const char *name = arena_printf(t->arena, SUPPORT_PREFIX "%s", LLVMGetValueName2(definition, &(size_t){0}));
  LLVMSetValueName2(definition, name, strlen(name));
  if (LLVMGetLinkage(definition) == LLVMExternalLinkage) LLVMSetLinkage(definition, LLVMLinkOnceODRLinkage);
}

void link_support_code(Translator *t, const Text *object, Text *out) {
  object_absorb(t->arena, object, t->is_x86 ? x86_object : arm_object, SUPPORT_PREFIX, t->weights_bytes, out);
}

bool link_support_bitcode(Translator *t) {
  const char *start = t->is_x86 ? x86_bitcode : arm_bitcode, *end = t->is_x86 ? x86_bitcode_end : arm_bitcode_end;
  LLVMModuleRef support;
  LLVMMemoryBufferRef bytes = LLVMCreateMemoryBufferWithMemoryRange(start, end - start, "support", false);
  if (LLVMGetBitcodeModuleInContext2(t->llvm, bytes, &support)) return false; // It takes the buffer.
  for (Ir ir = LLVMGetFirstFunction(support); ir; ir = LLVMGetNextFunction(ir)) prepare_definition(t, ir);
  for (Ir ir = LLVMGetFirstGlobal(support); ir; ir = LLVMGetNextGlobal(ir)) prepare_definition(t, ir);
  if (LLVMLinkModules2(t->module, support)) return false;
  for (Ir ir = LLVMGetFirstFunction(t->module); ir; ir = LLVMGetNextFunction(ir))
    if (LLVMGetLinkage(ir) == LLVMLinkOnceODRLinkage) LLVMSetLinkage(ir, LLVMInternalLinkage);
  return true;
}
