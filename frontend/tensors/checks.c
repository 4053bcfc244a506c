// Run-time checks, and the facts that follow from them. A condition that has been required holds for the rest of its
// block, so later numbers are simplified with it.
//   after require(at_most(3, n))      max(n - 3, 0)      →      n - 3
#include "frontend/tensors/internal.h"

#include <string.h>

// Joins two classes of equal numbers. A constant leads its class, and otherwise the oldest number does.
static void learn_equal(Number a, Number b) {
  a = number_leader(a);
  b = number_leader(b);
  bool keeps_a = number_is_constant(a) || (!number_is_constant(b) && a->id < b->id);
  Number follower = keeps_a ? b : a;
  if (a == b || number_is_constant(follower)) return;
  follower->state->same = keeps_a ? a : b;
  follower->state->same_in = a->t->b.block;
}

static void learn(Number condition) {
  TensorBuilder *t = condition->t;
  condition->state->holds_in = t->b.block;
  if (number_is_op(condition, OP_CMPI) && condition->key.predicate == CMPI_EQ)
    learn_equal(number_operand(condition, 0), number_operand(condition, 1));
  if (index_space(t, true).fact_count < MAX_SPACE_FACTS && index_condition(condition, &t->facts[t->fact_count]))
    t->fact_blocks[t->fact_count++] = t->b.block;
}

// Puts the sides of a failed comparison in the place of `{0}` and `{1}`.
static const char *with_sides(Number condition, const char *message) {
  Text text = {.arena = condition->t->arena};
  for (const char *at = message; *at; at++) {
    if (strncmp(at, "{0}", 3) != 0 && strncmp(at, "{1}", 3) != 0) {
      text_add_bytes(&text, at, 1);
      continue;
    }
    int64_t integer;
    double real;
    Number side = number_is_constant(condition) && condition->key.count ? number_operand(condition, at[1] - '0') : NULL;
    if (side && number_as_integer(side, &integer))
      text_printf(&text, "%lld", (long long)integer);
    else if (side && number_as_real(side, &real))
      text_printf(&text, "%g", real);
    else
      text_add(&text, "?");
    at += 2;
  }
  return text_string(&text);
}

// A call of `build_speculatively` that is in progress.
typedef struct SpeculativeBuild {
  jmp_buf abandoned;
  CertainFault *fault;
} SpeculativeBuild;

static _Noreturn void fail_for_sure(TensorBuilder *t, const char *message) {
  if (!t->speculation) refuse(t, "%s", message);
  *t->speculation->fault = (CertainFault){t->b.loc, message};
  longjmp(t->speculation->abandoned, 1);
}

// This is a function of its own, so that the jump clobbers none of its caller's variables.
static bool try_speculation(SpeculativeBuild *speculation, void (*build)(void *), void *data) {
  if (setjmp(speculation->abandoned)) return false;
  build(data);
  return true;
}

bool build_speculatively(TensorBuilder *t, void (*build)(void *data), void *data, CertainFault *fault) {
  SpeculativeBuild speculation = {.fault = fault}, *outer = t->speculation;
  Builder before = t->b;
  t->speculation = &speculation;
  bool is_built = try_speculation(&speculation, build, data);
  t->speculation = outer;
  if (!is_built) t->b = before;
  return is_built;
}

static void require_that(Number condition, const char *message) {
  TensorBuilder *t = condition->t;
  if (number_is(condition, true) || block_is_open(t, condition->state->holds_in)) return;
  if (number_is_constant(condition)) fail_for_sure(t, with_sides(condition, message));
  if (number_is_op(condition, OP_ANDI)) {
    require_that(number_operand(condition, 0), message);
    require_that(number_operand(condition, 1), message);
    return;
  }
  Value *holds = number_value(condition);
  build_assert(&t->b, holds, value_is(holds, OP_CMPI) ? message : with_sides(condition, message));
  learn(condition);
}

void require(Number condition, const char *format, ...) {
  if (number_is(condition, true)) return;
  Text message = {.arena = condition->t->arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  require_that(convert(BOOL, condition), text_string(&message));
}

Number require_equal(Number a, Number b, const char *what) {
  if (a != b) require(equal(a, b), "needs equal %s, but has {0} and {1}", what);
  return number_leader(a);
}

Number checked_size(Number size) {
  if (size->is_open || size->key.element != INDEX) refuse(size->t, "needs a size that is the same for all elements");
  if (!number_is_constant(size) || size->key.constant < 0) require(at_most(0, size), "gives the negative size {1}");
  return size;
}
