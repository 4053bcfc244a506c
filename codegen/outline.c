// Outlining: moves an op into an LLVM function of its own, which reads the values that it captures from a record on its
// parent's stack. Threads need that. So does a long function, since LLVM's time grows faster than a function's size;
// for the same reason, long basic blocks are cut.
//   scf.for %i … { … %a … %n … }      →      record = {%a, %n};  call @sair.f.line12(thread, record)
#include "codegen/instructions.h"

enum { LONG_FUNCTION_OPS = 1500, VERY_LONG_FUNCTION_OPS = 6000, LONG_SET_UP_CHECKS = 192, MANY_LOOPS = 128 };

static void capture(Translator *t, Outline *outline, Ir *place) {
  if (!*place || LLVMIsConstant(*place)) return;
  VEC_PUSH(t->arena, &outline->places, place);
  VEC_PUSH(t->arena, &outline->originals, *place);
}

static void capture_value(Translator *t, Outline *outline, Map *seen, const Value *value) {
  if (map_get(seen, value)) return;
  map_put(seen, value, value);
  ValueBinding *binding = &t->bindings[value->id];
  capture(t, outline, &binding->ir);
  capture(t, outline, &binding->lanes_in_memory);
  MemrefParts *memref = binding->memref;
  if (!memref) return;
  Ir *parts[] = {&memref->allocated, &memref->aligned, &memref->offset, &memref->data, &memref->rank};
  for (int i = 0; i < COUNT_OF(parts); i++) capture(t, outline, parts[i]);
  for (int dim = 0; dim < stored_rank(value->type); dim++) {
    capture(t, outline, &memref->sizes[dim]);
    capture(t, outline, &memref->strides[dim]);
  }
}

static void capture_operands(Translator *t, Outline *outline, Map *seen, const Op *root, const Op *user) {
  for (int i = 0; i < user->operand_count; i++)
    if (!op_defines_inside(root, op_operand(user, i))) capture_value(t, outline, seen, op_operand(user, i));
  // An assertion reports what its condition compared.
  if (user->kind == OP_ASSERT && value_is(assert_condition(user), OP_CMPI))
    capture_operands(t, outline, seen, root, assert_condition(user)->op);
}

// Gives each distinct value a field, counting from 1 in `fields`, and stores it there.
static void fill_record(Translator *t, Outline *outline, Map *fields) {
  VEC(LLVMTypeRef) types = {0};
  IrList distinct = {0};
  VEC_EACH (original, outline->originals) {
    if (map_get_int(fields, *original)) continue;
    VEC_PUSH(t->arena, &distinct, *original);
    VEC_PUSH(t->arena, &types, LLVMTypeOf(*original));
    map_put_int(fields, *original, distinct.count);
  }
  outline->record_type = LLVMStructTypeInContext(t->llvm, types.items, types.count, false);
  outline->record = frame_slot(t, outline->record_type);
  for (int i = 0; i < distinct.count; i++)
    ir_store_field(t, outline->record_type, outline->record, i, distinct.items[i]);
}

void outline_begin(Translator *t, Outline *outline, const Op *op, Ir *extras, int extra_count) {
  *outline = (Outline){.parent = t->frame};
  outline->frame = (FunctionFrame){.op = op, .op_count = ops_inside(t, op), .is_in_parallel = t->frame->is_in_parallel};
  Map seen = {.arena = t->arena}, fields = {.arena = t->arena};
  for (int i = 0; i < extra_count; i++) capture(t, outline, &extras[i]);
  capture_operands(t, outline, &seen, op, op);
  WALK_OPS (inner, op) capture_operands(t, outline, &seen, op, inner);
  fill_record(t, outline, &fields);
  outline->call_site = ir_here(t);

  const char *name = arena_printf(t->arena, "sair.%s.line%d", symbol_name(op_enclosing(op, OP_FUNC)), op->loc.line);
  Ir function =
      ir_internal_function(t, name, LLVMFunctionType(t->i32, (LLVMTypeRef[]){t->ptr, t->ptr, t->ptr}, 3, false));
  outline->frame.thread = LLVMGetParam(function, 0);
  ir_mark_function(t, function, "noinline");
  frame_begin(t, &outline->frame, function);
  VEC_EACH (place, outline->places)
    **place = ir_load_field(t, outline->record_type, LLVMGetParam(function, 1), (int)map_get_int(&fields, **place) - 1);
}

void outline_end(Translator *t, Outline *outline) {
  LLVMBuildBr(t->builder, outline->frame.exit);
  frame_end(t);
  for (int i = 0; i < outline->places.count; i++) *outline->places.items[i] = outline->originals.items[i];
  int64_t bytes = outline->frame.stack_bytes + outline->frame.outlined_bytes;
  t->frame = outline->parent;
  t->frame->outlined_bytes = max_int(t->frame->outlined_bytes, bytes);
  ir_enter(t, outline->call_site);
}

// Splitting long functions

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_WHILE || op->kind == OP_PARALLEL; }

static bool has_inner_loop(const Op *loop) {
  WALK_OPS (inner, loop)
    if (is_loop(inner)) return true;
  return false;
}

// The outermost loop around `op` that lies inside `block`, or null.
static const Op *outermost_loop(const Op *op, const Block *block) {
  const Op *loop = NULL;
  for (; op; op = op_parent(op)) {
    if (is_loop(op)) loop = op;
    if (op->block == block) return loop;
  }
  return NULL;
}

static bool is_in_loop(const Op *op) {
  do op = op_parent(op);
  while (op && !is_loop(op));
  return op;
}

bool has_long_set_up(const Op *func) {
  int checks = 0;
  for (const Op *op = walk_next(func, func); op; op = is_loop(op) ? walk_skip(func, op) : walk_next(func, op))
    checks += op->kind == OP_ASSERT || op->kind == OP_ALLOC;
  return checks >= LONG_SET_UP_CHECKS;
}

static bool is_one_of_many(const Op *loop) {
  const Op *outer = op_parent(loop);
  while (!is_loop(outer)) outer = op_parent(outer);
  int count = 0;
  WALK_OPS (op, outer)
    if (is_loop(op) && ++count == MANY_LOOPS) return true;
  return false;
}

// A nest is outlined if it is a small part of a long function, or follows a long set-up, which can then be compiled as
// cold code. Inside a loop the call costs time, so there the function must be very long, and an innermost loop stays
// unless it is one of many. A loop that yields a memref stays in the frame whose stack that may point into.
static bool should_outline(const Translator *t, const Op *op) {
  if (!is_loop(op) || (op->kind == OP_PARALLEL && runs_on_threads(t))) return false;
  for (int i = 0; i < op->result_count; i++)
    if (op_result(op, i)->type->kind == TYPE_MEMREF) return false;
  int total = t->frame->op_count;
  bool is_small_part = ops_inside(t, op) < total / 8;
  if (!is_in_loop(op)) return t->frame->has_long_set_up || (is_small_part && total >= LONG_FUNCTION_OPS);
  return is_small_part && total >= VERY_LONG_FUNCTION_OPS && (has_inner_loop(op) || is_one_of_many(op));
}

static bool may_take_long(const Op *op) {
  if (op->successor_count || op->kind == OP_CALL || op->kind == OP_MEMREF_COPY || op->kind == OP_WHILE) return true;
  if (op->kind == OP_FOR) return op->result_count;
  return op_has(op, READS | WRITES) && op->kind != OP_DEALLOC && is_in_loop(op);
}

bool only_coordinates(Translator *t, const Op *func) {
  bool has_parts = false;
  for (const Op *op = walk_next(func, func); op;) {
    bool is_split_off = (op->kind == OP_PARALLEL && runs_on_threads(t)) || should_outline(t, op) || calls_group(t, op);
    if (!is_split_off && may_take_long(op)) return false;
    has_parts |= is_split_off;
    op = is_split_off ? walk_skip(func, op) : walk_next(func, op);
  }
  return has_parts;
}

// Leaves a `memref.alloca` to the outlined nest that alone uses it, if there is one. LLVM could not keep the array in
// registers if another function had its address.
static bool sink_into_outline(Translator *t, const Op *alloca) {
  const Value *array = op_result(alloca, 0);
  const Op *nest = array->first_use ? outermost_loop(array->first_use->owner, alloca->block) : NULL;
  if (alloca->operand_count || !nest || !should_outline(t, nest)) return false;
  FOR_EACH_USE (use, array) {
    bool is_access = op_has(use->owner, READS | WRITES) && use->owner->kind != OP_CALL &&
                     use_index(use) == access_memref_position(use->owner);
    if (!is_access || !op_contains(nest, use->owner)) return false;
  }
  t->bindings[array->id] = (ValueBinding){0};
  map_put(&t->moved, alloca, nest);
  return true;
}

static void allocate_sunk_arrays(Translator *t, const Op *nest) {
  WALK_OPS (op, nest) {
    for (int i = 0; i < op->operand_count; i++) {
      const Value *operand = op_operand(op, i);
      if (value_is(operand, OP_ALLOCA) && map_get(&t->moved, operand->op) == nest && !value_memref(t, operand))
        t->translate_op(t, operand->op);
    }
  }
}

static void translate_outlined(Translator *t, const Op *op) {
  Ir *slots = ARENA_NEW(t->arena, Ir, op->result_count);
  for (int i = 0; i < op->result_count; i++) slots[i] = frame_slot(t, memory_type(t, op_result(op, i)->type));
  Outline outline;
  outline_begin(t, &outline, op, slots, op->result_count);
  allocate_sunk_arrays(t, op);
  t->translate_op(t, op);
  for (int i = 0; i < op->result_count; i++)
    store_to(t, op_result(op, i)->type, slots[i], value_ir(t, op_result(op, i)));
  outline_end(t, &outline);

  if (outline.frame.fuel) fuel_hand_over(t);
  Ir status = ir_call(t, outline.frame.function, IR_LIST(t->frame->thread, outline.record, LLVMGetUndef(t->ptr)));
  if (outline.frame.fuel) fuel_take_back(t);
  if (outline.frame.unwind) unwind_if(t, status);
  for (int i = 0; i < op->result_count; i++)
    bind_ir(t, op_result(op, i), load_from(t, op_result(op, i)->type, slots[i]));
}

// Blocks

void translate_block(Translator *t, const Block *block) {
  // A cut hinders LLVM's scheduling, which matters to an unrolled tile, but not to code that runs once.
  enum { MAX_STRAIGHT_OPS = 512, MAX_STRAIGHT_OPS_IN_LOOP = 4096 };
  int straight_ops = 0, most = is_in_loop(block->last) ? MAX_STRAIGHT_OPS_IN_LOOP : MAX_STRAIGHT_OPS;
  for (const Op *op = block->first; op != block->last; op = op->next) {
    straight_ops = op->region_count ? 0 : straight_ops + (op->kind != OP_CONSTANT);
    if (straight_ops == most) {
      ir_cut_block(t);
      straight_ops = 0;
    }
    if (map_get(&t->moved, op) || (op->kind == OP_ALLOCA && sink_into_outline(t, op))) continue;
    if (should_outline(t, op))
      translate_outlined(t, op);
    else
      t->translate_op(t, op);
  }
}
