// Starting and finishing an LLVM function, and the ways out of it. Every function returns 0, or 1 after a fault. The
// checks of a function share one call that records the fault, so a check costs a comparison and a branch.
//   check ─→ report ─→ unwind ─→ return 1          the body ─→ exit ─→ return 0
#include "codegen/instructions.h"

static LLVMBasicBlockRef append_block(Translator *t, const char *name) {
  return LLVMAppendBasicBlockInContext(t->llvm, t->frame->function, name);
}

void frame_begin(Translator *t, FunctionFrame *frame, Ir function) {
  t->frame = frame;
  frame->function = function;
  frame->results_slots = (Map){.arena = t->arena};
  frame->entry = append_block(t, "entry");
  frame->start = append_block(t, "start");
  frame->exit = append_block(t, "exit");
  ir_enter(t, frame->start);
}

// Within a function, fuel is a local variable, so that burning it is one instruction.
Ir fuel_slot(Translator *t) {
  if (!t->frame->fuel) t->frame->fuel = frame_slot(t, t->i64);
  return t->frame->fuel;
}

void fuel_hand_over(Translator *t) {
  if (t->is_for_jit) LLVMBuildStore(t->builder, ir_load(t, t->i64, fuel_slot(t)), THREAD_FIELD(t, fuel));
}

void fuel_take_back(Translator *t) {
  if (t->is_for_jit) LLVMBuildStore(t->builder, ir_load(t, t->i64, THREAD_FIELD(t, fuel)), fuel_slot(t));
}

void frame_end(Translator *t) {
  FunctionFrame *frame = t->frame;
  ir_enter(t, frame->entry);
  VEC_EACH (slot, frame->heap_slots) LLVMBuildStore(t->builder, LLVMConstNull(t->ptr), *slot);
  if (frame->fuel) fuel_take_back(t);
  LLVMBuildBr(t->builder, frame->start);
  ir_enter(t, frame->exit);
  VEC_EACH (slot, frame->heap_slots) CALL_SUPPORT(t, "sair.heap_drop", frame->thread, ir_load(t, t->ptr, *slot));
  if (frame->fuel) fuel_hand_over(t);
  if (frame->needs_fence) ir_intrinsic(t, "llvm.x86.sse.sfence", NULL, 0, NULL, 0);
  LLVMBuildRet(t->builder, ir_i32(t, 0));
}

Ir frame_has_stack(Translator *t) {
  t->checks_stack = true;
  Ir here = ir_cast(t, LLVMPtrToInt, ir_intrinsic(t, "llvm.stacksave", &t->ptr, 1, NULL, 0), t->i64);
  return ir_compare(t, LLVMIntUGT, here, ir_load(t, t->i64, THREAD_FIELD(t, stack_limit)));
}

// Faults

// The block frees nothing, since the entry frees all that the call still holds.
static LLVMBasicBlockRef unwind_block(Translator *t) {
  if (t->frame->unwind) return t->frame->unwind;
  LLVMBasicBlockRef here = ir_here(t);
  ir_enter(t, t->frame->unwind = append_block(t, "unwind"));
  LLVMBuildRet(t->builder, ir_i32(t, 1));
  ir_enter(t, here);
  return t->frame->unwind;
}

// To remove a check, LLVM searches all checks that share its report block. So a very long function has several such
// blocks.
static LLVMBasicBlockRef report_block(Translator *t) {
  enum { MAX_SHARING_CHECKS = 256 };
  FunctionFrame *frame = t->frame;
  if (frame->report && LLVMCountIncoming(frame->report_phis[0]) < MAX_SHARING_CHECKS) return frame->report;
  LLVMBasicBlockRef here = ir_here(t);
  ir_enter(t, frame->report = append_block(t, "report"));
  Ir arguments[1 + COUNT_OF(frame->report_phis)] = {frame->thread};
  for (int i = 0; i < COUNT_OF(frame->report_phis); i++)
    arguments[1 + i] = frame->report_phis[i] = LLVMBuildPhi(t->builder, i ? t->i64 : t->ptr, "");
  call_support(t, "sair.call_report", arguments, COUNT_OF(arguments));
  LLVMBuildBr(t->builder, unwind_block(t));
  ir_enter(t, here);
  return frame->report;
}

static void leave_unless(Translator *t, Ir condition, LLVMBasicBlockRef way_out) {
  LLVMBasicBlockRef next = ir_block(t, "checked");
  ir_set_odds(t, LLVMBuildCondBr(t->builder, condition, next, way_out), 1 << 20);
  ir_enter(t, next);
}

// Turns the message into a format for `snprintf`. Its numbered arguments may have no gap, so `shown` gets only the
// operands that the message uses.
static const char *message_format(Translator *t, const char *message, Ir *operands, int count, Ir *shown) {
  Text format = {.arena = t->arena};
  int numbers[FAULT_OPERANDS] = {0}, used = 0;
  for (const char *c = message; *c; c++) {
    if (c[0] == '{' && c[1] >= '0' && c[1] < '0' + count && c[2] == '}') {
      int operand = c[1] - '0';
      if (!numbers[operand]) numbers[operand] = ++used;
      shown[numbers[operand] - 1] = operands[operand];
      text_printf(&format, "%%%d$lld", numbers[operand]);
      c += 2;
    } else {
      text_add_bytes(&format, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
    }
  }
  return text_string(&format);
}

Ir fault_place(Translator *t) { return ir_index(t, (int64_t)t->op->loc.column << 32 | t->op->loc.line); }

void fault_unless(Translator *t, Ir condition, const char *message, Ir *operands, int count) {
  if (ir_equals(condition, -1)) return;
  LLVMBasicBlockRef report = report_block(t);
  Ir *phis = t->frame->report_phis, shown[FAULT_OPERANDS] = {0};
  ir_incoming(t, phis[0], ir_string(t, message_format(t, message, operands, count, shown)));
  ir_incoming(t, phis[1], fault_place(t));
  for (int i = 0; i < FAULT_OPERANDS; i++) ir_incoming(t, phis[2 + i], shown[i] ? shown[i] : LLVMGetUndef(t->i64));
  leave_unless(t, condition, report);
}

void unwind_if(Translator *t, Ir status) { leave_unless(t, ir_compare_int(t, LLVMIntEQ, status, 0), unwind_block(t)); }

void check_step(Translator *t, Ir step) {
  Ir is_positive = ir_compare_int(t, LLVMIntSGT, step, 0);
  fault_unless(t, is_positive, "the step of this loop is {0}, but must be positive", IR_LIST(step));
}
