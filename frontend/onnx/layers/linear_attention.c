// `LinearAttention`: each head keeps a matrix from keys to values, which every token decays, corrects and reads.
//   S ← exp(g)·S;    S ← S + k ⊗ β·(v - Sᵀk);    y = scale·Sᵀq
// A head of the keys serves several of the queries or several of the values, and each of the two is a loop.
#include "frontend/onnx/layers/layers.h"

enum { QUERIES, KEYS, VALUES, PAST, DECAYS, RATES };

typedef struct {
  const Node *n;
  Number b, h, sharer, reader; // The batch; a head of the keys; one of its states; one of that state's queries.
  Number i, j;                 // The features of keys and values.
  Number token;
} Heads;

static Number nested(Number outer, Number inner) { return add(mul(outer, loop_extent(inner)), inner); }
static Number state_head(const Heads *s) { return nested(s->h, s->sharer); }

static Number token_at(const Heads *s, int position, Number feature) {
  return convert(F32, AT(input(s->n, position), s->b, s->token, feature));
}

static Numbers state_loops(const Heads *s) { return NUMBERS(s->b, s->h, s->sharer, s->i, s->j); }

// A gate has one entry for each of `most`, or one for each of `least`; this is the subscript for whichever it has.
static Number gate_at(const Heads *s, int position, Number most, Number of_most, Number least, Number of_least) {
  Number count = size(input(s->n, position), 2);
  require(either(equal(count, most), equal(count, least)), "has a gate whose size does not suit its heads");
  return token_at(s, position, choose(equal(count, most), of_most, of_least));
}

static Tensor *updated(const Heads *s, Tensor *state) {
  Numbers all = state_loops(s), row = numbers_without(all, 3);
  Number heads = mul(loop_extent(s->h), loop_extent(s->sharer)), head = state_head(s);
  if (optional_input(s->n, DECAYS)) {
    Number decay = gate_at(s, DECAYS, mul(heads, loop_extent(s->i)), nested(head, s->i), heads, head);
    state = tabulate(F32, all, mul(at(state, all), apply(OP_EXP, decay)));
  }
  Number key = token_at(s, KEYS, nested(s->h, s->i)), value = token_at(s, VALUES, nested(head, s->j));
  if (optional_input(s->n, RATES)) {
    Number rate = gate_at(s, RATES, heads, head, number_index(s->n->t, 1), number_index(s->n->t, 0));
    value = mul(rate, sub(value, at(reduce(F32, row, ADD, NUMBERS(s->i), mul(at(state, all), key)), row)));
  }
  return tabulate(F32, all, add(at(state, all), mul(key, value)));
}

static Tensor *read_out(const Heads *s, Tensor *state) {
  Numbers loops = NUMBERS(s->b, s->h, s->sharer, s->reader, s->j);
  Number query = token_at(s, QUERIES, nested(nested(s->h, s->reader), s->i));
  Number sum = at(reduce(F32, loops, ADD, NUMBERS(s->i), mul(at(state, state_loops(s)), query)), loops);
  double stated = real(s->n, "scale", 0);
  Number scaled = stated ? mul(sum, stated) : divide(sum, apply(OP_SQRT, convert(F32, loop_extent(s->i))));
  return tabulate(input(s->n, QUERIES)->element, loops, scaled);
}

static Heads heads_of(const Node *n) {
  Tensor *q = ranked_floats(n, QUERIES, 3, 3);
  Number heads = number_index(n->t, positive_integer(n, "kv_num_heads", 0));
  Number readers = exact_share(number_index(n->t, positive_integer(n, "q_num_heads", 0)), heads, "heads");
  Number states = integer(n, "v_num_heads", 0) ? number_index(n->t, positive_integer(n, "v_num_heads", 0)) : heads;
  if (integer(n, "v_num_heads", 0) && !number_is(readers, 1)) refuse(n->t, "needs as many heads of queries as of keys");
  int rule = choice(n, "update_rule", "gated_delta gated delta linear");
  if (rule != (optional_input(n, DECAYS) ? 0 : 2) + !optional_input(n, RATES))
    refuse(n->t, "needs just the gates that its 'update_rule' uses");
  Number features = exact_share(size(q, 2), mul(heads, readers), "features");
  optional_like(n, KEYS, q, numbers_with(q->shape, 2, mul(heads, features)), "the keys");
  for (int position = VALUES; position <= RATES; position++)
    if (position != PAST && optional_input(n, position))
      optional_like(n, position, q, numbers_with(q->shape, 2, size(ranked_input(n, position, 3, 3), 2)), "an input");
  Numbers loops = loops_over(NUMBERS(size(q, 0), heads, exact_share(states, heads, "heads"), readers, features,
                                     exact_share(size(input(n, VALUES), 2), states, "features")));
  return (Heads){n,   loops.items[0], loops.items[1], loops.items[2], loops.items[3], loops.items[4], loops.items[5],
                 NULL};
}

static Tensor *import_linear_attention(Node *n) {
  Heads s = heads_of(n);
  Tensor *q = input(n, QUERIES), *past = optional_input(n, PAST) ? float_input(n, PAST) : NULL;
  Element stored = (past ? past : q)->element;
  Numbers all = state_loops(&s);
  Number tokens = size(q, 1), heads = loop_extent(s.h), sharers = loop_extent(s.sharer);
  if (past)
    require_shape(past, NUMBERS(size(q, 0), mul(heads, sharers), loop_extent(s.i), loop_extent(s.j)), "the state");
  Tensor *carried[3] = {tabulate(F32, all, past ? AT(past, s.b, state_head(&s), s.i, s.j) : zero_of(q))};
  carried[1] = tensor_empty(n->t, q->element,
                            NUMBERS(size(q, 0), tokens, heads, sharers, loop_extent(s.reader), loop_extent(s.j)));
  if (wants_output(n, 2)) carried[2] = tensor_empty(n->t, stored, numbers_insert(carried[0]->shape, 1, tokens));
  Repeat loop = {.carried = carried, .count = 2 + wants_output(n, 2)};
  repeat_begin(&loop, tokens);
  s.token = loop.index;
  carried[0] = updated(&s, carried[0]);
  carried[1] = tensor_put(carried[1], 1, s.token, read_out(&s, carried[0]));
  if (carried[2]) carried[2] = tensor_put(carried[2], 1, s.token, tensor_convert(stored, carried[0]));
  repeat_end(&loop);
  set_output(n, 1, join_dimensions(tensor_convert(stored, carried[0]), 1));
  if (carried[2]) set_output(n, 2, join_dimensions(carried[2], 2));
  return tensor_reshape(carried[1],
                        numbers_with(q->shape, 2, numbers_product(n->t, numbers_part(carried[1]->shape, 2, 6))));
}

#define ATTRIBUTES "chunk_size kv_num_heads q_num_heads scale update_rule"

// `chunk_size` is only a hint.
const OnnxOp onnx_linear_attention_ops[] = {
    {"LinearAttention", 27, import_linear_attention, .inputs = {3, 6}, .more_outputs = 1, .attributes = ATTRIBUTES},
    {"LinearAttention", 29, import_linear_attention, .inputs = {3, 6}, .more_outputs = 2,
     .attributes = ATTRIBUTES " v_num_heads"},
    {0},
};
