// Alias analysis. Each memref is a view of some root. Allocations, globals and a function's arguments are distinct
// roots. Any other root, such as the result of a call or of a branch, may be anything, unless its op has MARK_UNSHARED.
//   %row = memref.subview %A…;   %T = memref.alloc      %row may overlap %A, and neither overlaps %T
//   memref<4x8xf32, strided<[4, 1]>>                    overlaps itself, since [0, 4] and [1, 0] are one element
#include "sair/analysis/aliasing.h"

#include "sair/analysis/effects.h"

#include <stdlib.h>

// Whether strides keep the elements of one array apart

// Turns a constant operand into an integer.
static Mixed folded(Mixed mixed) {
  Scalar constant;
  return mixed.value && value_constant(mixed.value, &constant) ? (Mixed){NULL, constant} : mixed;
}

static bool is_integer(Mixed mixed, int64_t integer) { return !mixed.value && mixed.constant == integer; }

bool slice_may_repeat(const Slice *slice) {
  for (int dim = 0; dim < slice->rank; dim++) {
    Mixed stride = folded(slice->strides[dim]);
    if (stride.value || stride.constant == 0) return true;
  }
  return false;
}

// A memref's layout as a loop nest, for the dependence test. Each dimension is a loop, whose variable is the address of
// its size. A size that is not known counts as 2.
typedef struct {
  IndexSpace space;
  const Type *type;
} LayoutSpace;

static int dim_of(const IndexSpace *space, const void *variable) {
  return (int)((const int64_t *)variable - ((const LayoutSpace *)space)->type->sizes);
}

// The longest stride is outermost, so that each loop has only shorter ones inside it.
static int layout_depth(const IndexSpace *space, const void *variable) {
  const Type *type = ((const LayoutSpace *)space)->type;
  int dim = dim_of(space, variable), depth = 0;
  for (int other = 0; other < type->rank; other++) {
    if (type->strides[other] == DYNAMIC) continue;
    int64_t excess = llabs(type->strides[other]) - llabs(type->strides[dim]);
    depth += excess > 0 || (excess == 0 && other < dim);
  }
  return depth;
}

static void layout_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  (void)space;
  int64_t size = *(const int64_t *)variable;
  definition->range = (Range){0, size == DYNAMIC ? 1 : size - 1};
}

// Whether the fixed sizes and strides of a memref type bring two indices close enough to meet.
static bool strides_collide(const Type *type) {
  Linear address = linear_constant(0);
  for (int dim = 0; type->strides && dim < type->rank; dim++) {
    if (type->strides[dim] == DYNAMIC || type->sizes[dim] == 1) continue;
    if (type->strides[dim] == 0) return true;
    linear_add_term(&address, &type->sizes[dim], llabs(type->strides[dim]));
  }
  LayoutSpace space = {{.depth = layout_depth, .define = layout_define}, type};
  ArrayReference element = {&space.space, 1, &address, &address, .writes = true};
  FOR_EACH_TERM (term, &address)
    if (address.count > 1 && dependence_carried(&element, 1, &(Iterations){term->variable, linear_constant(1)}).write)
      return true;
  return false;
}

static bool stands_for(Value *value, Mixed mixed) {
  return mixed.value ? value == mixed.value : value_equals(value, mixed.constant);
}

// Whether `outer` is no shorter than `size` steps of `stride`.
static bool steps_over(Mixed outer, Mixed size, Mixed stride) {
  if (!outer.value)
    return !size.value && !stride.value && outer.constant != INT64_MIN && stride.constant &&
           llabs(llabs(outer.constant) / stride.constant) >= size.constant;
  if (is_integer(stride, 1) && outer.value == size.value) return true;
  if (!value_is(outer.value, OP_MULI)) return false;
  Value *left = op_lhs(outer.value->op), *right = op_rhs(outer.value->op);
  return (stands_for(left, size) && stands_for(right, stride)) || (stands_for(left, stride) && stands_for(right, size));
}

// An operand counts as longer than any integer.
static bool is_shorter(Mixed stride, Mixed other) {
  return !stride.value && (other.value || llabs(stride.constant) < llabs(other.constant));
}

bool strides_nest(const Op *cast) {
  Slice view = op_slice(cast); // Its rank is that of the one offset.
  int rank = (int)op_result(cast, 0)->type->rank;
  uint32_t left = 0;
  for (int dim = 0; dim < rank; dim++) {
    view.sizes[dim] = folded(view.sizes[dim]);
    view.strides[dim] = folded(view.strides[dim]);
    left |= (uint32_t)!is_integer(view.sizes[dim], 1) << dim;
  }
  for (Mixed size = {NULL, 1}, stride = {NULL, 1}; left;) {
    int next = -1;
    for (int dim = 0; dim < rank; dim++)
      if ((left >> dim & 1) && steps_over(view.strides[dim], size, stride) &&
          (next < 0 || is_shorter(view.strides[dim], view.strides[next])))
        next = dim;
    if (next < 0) return false;
    size = view.sizes[next];
    stride = view.strides[next];
    left &= ~(1U << next);
  }
  return true;
}

// Origins

// An attribute of a function: an `array<i8>` with the flags below for each argument, and one more entry for the
// globals.
static const char OVERLAPPING_ARGUMENTS[] = "sair.overlapping_arguments";
enum {
  OVERLAPS_OTHERS = 1, // All arguments with this flag have one origin, the function.
  OVERLAPS_ITSELF = 2,
  OVERLAPS_THREADS = 4, // Only in the last entry, where it stands for the arguments too.
};

static int64_t overlaps_of(const Op *func, int entry) {
  const Attr *marks = op_attr(func, OVERLAPPING_ARGUMENTS);
  if (!marks) return 0;
  return marks->kind == ATTR_INTS && entry < marks->count ? marks->ints[entry] : OVERLAPS_OTHERS | OVERLAPS_ITSELF;
}

static bool is_overlapping(const Op *func, int entry) { return overlaps_of(func, entry) & OVERLAPS_OTHERS; }

static int globals_entry(const Op *func) { return func_type(func)->input_count; }

bool func_is_concurrent(const Op *func) { return overlaps_of(func, globals_entry(func)) & OVERLAPS_THREADS; }

bool op_is_concurrent(const Op *op) {
  const Op *func = op_enclosing(op, OP_FUNC);
  return op_enclosing(op, OP_PARALLEL) || (func && func_is_concurrent(func));
}

const void *memref_origin(Value *memref) {
  Value *root = memref_root(memref);
  if (value_is_allocation(root)) return root;
  if (value_is(root, OP_GET_GLOBAL)) {
    const Op *func = op_enclosing(root->op, OP_FUNC);
    return func && is_overlapping(func, globals_entry(func)) ? (const void *)func : op_attr(root->op, "name");
  }
  const Op *owner = root->op ? root->op : block_parent(root->block);
  if (!owner) return NULL;
  if (owner->kind == OP_FUNC && root->block == op_body(owner))
    return is_overlapping(owner, root->index) ? (const void *)owner : root;
  return op_attr(owner, MARK_UNSHARED) ? root : NULL;
}

bool memrefs_may_overlap(Value *a, Value *b) {
  const void *a_origin = memref_origin(a), *b_origin = memref_origin(b);
  return !a_origin || !b_origin || a_origin == b_origin;
}

bool memref_is_one_to_one(Value *memref) {
  for (; memref->type->strides || memref->type->rank == UNRANKED; memref = op_source(memref->op)) {
    const Op *op = memref->op ? memref->op : block_parent(memref->block);
    if (strides_collide(memref->type)) return false;
    if (op->kind == OP_FUNC) return memref->block == op_body(op) && !(overlaps_of(op, memref->index) & OVERLAPS_ITSELF);
    if (op->kind == OP_REINTERPRET_CAST) return op_attr(op, MARK_ONE_TO_ONE) || strides_nest(op);
    if (!op_has(op, VIEW)) return op_attr(op, MARK_UNSHARED);
    Slice slice = op->kind == OP_SUBVIEW ? op_slice(op) : (Slice){0};
    if (slice_may_repeat(&slice)) return false;
  }
  return true;
}

// Calls. Each call marks the arguments of its callee that may overlap, until no function gains a mark.

typedef struct {
  Context *context;
  Arena *scratch;
  Map symbols;
  bool callees_name_globals; // Otherwise a global that is passed is like any other array.
} CallSurvey;

static Op *referenced(const CallSurvey *calls, const Op *op) {
  return map_get(&calls->symbols, op_attr(op, op->kind == OP_CALL ? "callee" : "name")->string);
}

// Null unless `op` calls a function with a body.
static Op *defined_callee(const CallSurvey *calls, const Op *op) {
  Op *callee = op->kind == OP_CALL ? referenced(calls, op) : NULL;
  return callee && !func_is_external(callee) ? callee : NULL;
}

static bool names_mutable_global(const CallSurvey *calls, const Op *func) {
  WALK_OPS (op, func)
    if (op->kind == OP_GET_GLOBAL && !op_attr(referenced(calls, op), "constant")) return true;
  return false;
}

static bool returns_own_allocation(const Op *func) {
  if (func_type(func)->result_count != 1) return false;
  FOR_EACH_CHILD_BLOCK (block, func)
    if (block->last->kind == OP_RETURN && !value_is(memref_root(block_yielded(block, 0)), OP_ALLOC)) return false;
  return true;
}

static void survey_callees(CallSurvey *calls, const Op *module) {
  enum { ALLOCATOR = 1, OTHER };
  Map kinds = {.arena = calls->scratch};
  WALK_OPS (call, module) {
    const Op *callee = defined_callee(calls, call);
    if (!callee) continue;
    if (!map_get_int(&kinds, callee)) {
      map_put_int(&kinds, callee, returns_own_allocation(callee) ? ALLOCATOR : OTHER);
      calls->callees_name_globals |= names_mutable_global(calls, callee);
    }
    if (map_get_int(&kinds, callee) == ALLOCATOR)
      op_set_attr(calls->context, call, MARK_UNSHARED, attr_unit(calls->context));
  }
}

static bool may_be_global(const Op *caller, Value *memref) {
  const void *origin = memref_origin(memref);
  return !origin || value_is(memref_root(memref), OP_GET_GLOBAL) ||
         (origin == caller && is_overlapping(caller, globals_entry(caller)));
}

// Returns whether the call adds to the marks of its callee.
static bool mark_callee(CallSurvey *calls, const Op *caller, const Op *call, Op *callee) {
  Map counts = {.arena = calls->scratch};
  int count = call->operand_count, arrays = 0, unknowns = 0;
  for (int i = 0; i < count; i++) {
    if (op_operand(call, i)->type->kind != TYPE_MEMREF) continue;
    const void *origin = memref_origin(op_operand(call, i));
    if (origin) map_put_int(&counts, origin, map_get_int(&counts, origin) + 1);
    arrays++;
    unknowns += !origin;
  }
  int64_t *marks = ARENA_NEW(calls->scratch, int64_t, count + 1);
  for (int i = 0; i <= count; i++) marks[i] = overlaps_of(callee, i);
  for (int i = 0; i < count; i++) {
    Value *argument = op_operand(call, i);
    if (argument->type->kind != TYPE_MEMREF) continue;
    bool is_global = calls->callees_name_globals && may_be_global(caller, argument);
    bool overlaps = is_global || (unknowns ? arrays > 1 : map_get_int(&counts, memref_origin(argument)) > 1);
    marks[i] |= (overlaps ? OVERLAPS_OTHERS : 0) | (memref_is_one_to_one(argument) ? 0 : OVERLAPS_ITSELF);
    marks[count] |= is_global ? OVERLAPS_OTHERS : 0;
  }
  if (op_is_concurrent(call)) marks[count] |= OVERLAPS_THREADS;
  bool has_changed = false;
  for (int i = 0; i <= count; i++) has_changed |= marks[i] != overlaps_of(callee, i);
  Context *context = calls->context;
  if (has_changed)
    op_set_attr(context, callee, OVERLAPPING_ARGUMENTS, attr_ints(context, type_integer(context, 8), marks, count + 1));
  return has_changed;
}

void survey_calls(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  CallSurvey calls = {context, scratch, module_symbols(scratch, module), false};
  summarize_functions(context, module);
  survey_callees(&calls, module);
  OpList callers = op_collect(scratch, module, OP_FUNC);
  while (callers.count) {
    const Op *caller = VEC_POP(&callers);
    WALK_OPS (call, caller) {
      Op *callee = defined_callee(&calls, call);
      if (callee && !op_attr(callee, MARK_GROUP) && mark_callee(&calls, caller, call, callee))
        VEC_PUSH(scratch, &callers, callee);
    }
  }
  arena_destroy(scratch);
}
