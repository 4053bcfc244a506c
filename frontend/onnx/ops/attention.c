// Attention, and the rotary embedding of its queries and keys. Heads of the queries that share one head of the keys are
// one more dimension, so no key is repeated: `[batch, group, member, query, …]`.
#include "frontend/onnx/ops/internal.h"

#include <float.h>

typedef struct {
  Numbers rows; // batch, group, member, query
  Number key;
} ScoreLoops;

static Numbers all_of(const ScoreLoops *l) { return numbers_join(l->rows, NUMBERS(l->key)); }

static Number mask_at(const AttentionOperands *a, Tensor *mask, const ScoreLoops *l) {
  if (rank(mask) > 4) refuse(mask->t, "needs a mask of at most 4 dimensions, but has %s", tensor_spelling(mask));
  Number one = number_index(mask->t, 1);
  mask = tensor_reshape(mask, numbers_join(numbers_repeat(one, 4 - rank(mask)), mask->shape));
  if (number_is(size(mask, 1), 1)) return at_broadcast(split_dimension(mask, 1, one, "heads"), all_of(l));
  mask = tensor_broadcast(mask, numbers_with(mask->shape, 1, size(a->queries, 1)));
  return at_broadcast(split_dimension(mask, 1, size(a->keys, 1), "heads"), all_of(l));
}

// Adds the masks of numbers to a score, and makes it -∞ for a key that the query does not see.
static Number biased(const AttentionOperands *a, const ScoreLoops *l, Number score) {
  TensorBuilder *t = a->queries->t;
  Number is_seen = number_integer(t, BOOL, 1), position = l->rows.items[3];
  for (int i = 0; i < 2; i++) {
    if (!a->masks[i]) continue;
    Number entry = mask_at(a, a->masks[i], l);
    if (a->masks[i]->element == BOOL)
      is_seen = both(is_seen, entry);
    else
      score = add(score, convert(number_element(score), entry));
  }
  if (a->lengths) is_seen = both(is_seen, less(l->key, index_at(a->lengths, NUMBERS(l->rows.items[0]))));
  if (a->starts) position = add(position, convert(INDEX, at_broadcast(a->starts, NUMBERS(l->rows.items[0]))));
  if (a->behind) is_seen = both(is_seen, at_most(sub(position, l->key), a->behind));
  if (a->ahead) is_seen = both(is_seen, at_most(sub(l->key, position), a->ahead));
  return choose(is_seen, score, number_lowest(t, number_element(score)));
}

// Records the scores if the op returns them at this stage. Returns `score`.
static Number show(AttentionOperands *a, ScoreStage stage, const ScoreLoops *l, Number score) {
  if (a->shown == stage) a->scores = join_dimensions(tabulate(a->queries->element, all_of(l), score), 1);
  return score;
}

static Number score_of(AttentionOperands *a, const ScoreLoops *l) {
  Tensor *queries = split_dimension(a->queries, 1, size(a->keys, 1), "heads");
  Number f = loop_over(size(queries, 4));
  Number term =
      mul(at(queries, numbers_join(l->rows, NUMBERS(f))), AT(a->keys, l->rows.items[0], l->rows.items[1], l->key, f));
  Number score = at(reduce(computed(queries), all_of(l), SCALAR_ADD, NUMBERS(f), term), all_of(l));
  Number scale = a->scale ? a->scale : divide(1, apply(OP_SQRT, convert(F64, loop_extent(f))));
  score = show(a, PRODUCTS, l, mul(score, convert(computed(queries), scale)));
  if (a->cap > 0) score = mul(apply(OP_TANH, divide(score, a->cap)), a->cap);
  score = show(a, BIASED, l, biased(a, l, show(a, CAPPED, l, score)));
  return at(tabulate(a->in_doubles ? F64 : computed(queries), all_of(l), score), all_of(l));
}

Tensor *attend(AttentionOperands *a) {
  Tensor *q = a->queries, *k = a->keys, *v = a->values;
  check_same_element(q, k);
  require_shape(k, NUMBERS(size(q, 0), size(k, 1), size(k, 2), size(q, 3)), "the keys");
  require_shape(v, numbers_with(k->shape, 3, size(v, 3)), "the values");
  if (a->lengths)
    require_shape(a->lengths, NUMBERS(size(q, 0)), "the lengths"), require_lengths(a->lengths, size(k, 2));
  Number members = exact_share(size(q, 1), size(k, 1), "heads"), f = loop_over(size(v, 3));
  ScoreLoops l = {loops_over(NUMBERS(size(q, 0), size(k, 1), members, size(q, 2))), loop_over(size(k, 2))};
  Number score = score_of(a, &l);
  Element element = number_element(score);
  // The greatest score is finite, so a row that is masked altogether has weights of 0. In any other row the greatest
  // weight is 1.
  Number top = accumulator_from(number_real(q->t, element, element == F64 ? -DBL_MAX : -FLT_MAX));
  TensorFold tops = {.accumulator = top, .next = maximum(top, score)};
  fold(l.rows, NUMBERS(l.key), &tops, 1);
  Number weight = at(tabulate(element, all_of(&l), apply(OP_EXP, sub(score, at(tops.result, l.rows)))), all_of(&l));
  Number total = maximum(at(reduce(element, l.rows, SCALAR_ADD, NUMBERS(l.key), weight), l.rows), 1);
  show(a, PROBABILITIES, &l, divide(weight, total));
  Numbers out = numbers_join(l.rows, NUMBERS(f));
  Number value = convert(element, AT(v, l.rows.items[0], l.rows.items[1], l.key, f));
  Number mixed = at(reduce(element, out, SCALAR_ADD, NUMBERS(l.key), mul(weight, value)), out);
  return join_dimensions(tabulate(q->element, out, divide(mixed, total)), 1);
}

static Tensor *swap_heads_and_positions(Tensor *x) { return tensor_transpose(x, (int[]){0, 2, 1, 3}); }

Tensor *split_heads(Tensor *x, Number heads) {
  return swap_heads_and_positions(split_dimension(x, 2, heads, "features"));
}

Tensor *join_heads(Tensor *x) { return join_dimensions(swap_heads_and_positions(x), 2); }

Tensor *after_past(Tensor *past, Tensor *x) {
  if (!past) return x;
  check_same_element(x, past);
  require_shape(past, numbers_with(x->shape, 2, size(past, rank(past) == 4 ? 2 : 0)), "the past");
  return tensor_concat((Tensor *[]){past, x}, 2, 2);
}

// An input of rank 3 is split into as many heads as the attribute says.
static Tensor *heads_input(const OnnxNode *n, int position, const char *attribute) {
  Tensor *x = ranked_floats(n, position, 3, 4);
  if (rank(x) == 3) return split_heads(x, number_index(n->t, positive_integer(n, attribute, 0)));
  if (integer(n, attribute, 0))
    require_equal(size(x, 1), number_index(n->t, integer(n, attribute, 0)), "numbers of heads");
  return x;
}

// Null stands for no limit.
static Number window_size(const OnnxNode *n, const char *name) {
  int64_t count = integer(n, name, -1);
  if (count < -1) refuse(n->t, "needs '%s' to be -1 or more, but has %" PRId64, name, count);
  return count < 0 ? NULL : number_index(n->t, count);
}

// Since opset 24, the keys that a mask does not reach are not seen.
static Tensor *mask_input(const OnnxNode *n, Number keys) {
  Tensor *mask = optional_input(n, 3);
  if (!mask || n->opset < 24 || !rank(mask)) return mask;
  require(at_most(size(mask, -1), keys), "has a mask for {0} keys, but only {1} keys");
  if (mask->element != BOOL) mask = tensor_convert(computed(input(n, 0)), mask);
  Numbers none = numbers_repeat(number_index(n->t, 0), rank(mask));
  return tensor_pad(mask, none, numbers_with(none, rank(mask) - 1, sub(keys, size(mask, -1))),
                    number_lowest(n->t, mask->element));
}

static Tensor *import_attention(OnnxNode *n) {
  Tensor *past = optional_input(n, 4);
  AttentionOperands a = {.queries = heads_input(n, 0, "q_num_heads"), .lengths = optional_input(n, 6)};
  if (!past != !optional_input(n, 5) || (past && a.lengths))
    refuse(n->t, "needs past keys and past values together, and then no lengths");
  a.keys = after_past(past, heads_input(n, 1, "kv_num_heads"));
  a.values = after_past(optional_input(n, 5), heads_input(n, 2, "kv_num_heads"));
  a.masks[0] = mask_input(n, size(a.keys, 2));
  if (past) a.starts = tensor_scalar(I64, convert(I64, size(past, 2)));
  if (a.lengths) {
    Numbers b = loops_over(a.lengths->shape);
    a.starts = tabulate(I64, b, sub(index_at(a.lengths, b), size(a.queries, 2)));
  }
  a.scale = has_attribute(n, "scale") ? number_real(n->t, F64, real(n, "scale", 0)) : NULL;
  a.cap = real(n, "softcap", 0);
  a.behind = window_size(n, "left_window_size");
  a.ahead = integer(n, "is_causal", 0) ? number_index(n->t, 0) : window_size(n, "right_window_size");
  a.in_doubles = element_attribute(n, "softmax_precision", F32) == F64;
  int64_t mode = integer(n, "qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) refuse(n->t, "needs 'qk_matmul_output_mode' from 0 to 3, but has %" PRId64, mode);
  a.shown = wants_output(n, 3) ? PRODUCTS + mode : NO_SCORES;
  Tensor *y = attend(&a);
  set_output(n, 1, a.keys);
  set_output(n, 2, a.values);
  if (a.shown) set_output(n, 3, a.scores);
  return rank(input(n, 0)) == 3 ? join_heads(y) : y;
}

Tensor *rotate_features(Tensor *x, Tensor *cosines, Tensor *sines, Tensor *positions, bool is_interleaved) {
  Number pairs = size(cosines, -1), turned = mul(pairs, 2), zero = number_index(x->t, 0), one = number_index(x->t, 1);
  require(at_most(turned, size(x, 3)), "turns {0} features, but a head has {1}");
  require_shape(sines, cosines->shape, "the sines");
  check_same_element(x, cosines);
  check_same_element(x, sines);
  Numbers rows = loops_over(numbers_part(x->shape, 0, 3)), places = numbers_without(rows, 1);
  Number pair = loop_over(pairs), side = loop_over(number_index(x->t, 2)), angle[2], parts[2];
  for (int i = 0; i < 2; i++) {
    Tensor *table = i ? sines : cosines;
    angle[i] = positions ? AT(table, convert(INDEX, at_broadcast(positions, places)), pair)
                         : at_broadcast(table, numbers_join(places, NUMBERS(pair)));
    Number feature = is_interleaved ? add(mul(pair, 2), i) : add(pair, mul(pairs, i ? one : zero));
    parts[i] = at(x, numbers_join(rows, NUMBERS(feature)));
  }
  Number value = choose(equal(side, 0), sub(mul(angle[0], parts[0]), mul(angle[1], parts[1])),
                        add(mul(angle[1], parts[0]), mul(angle[0], parts[1])));
  Numbers loops = numbers_join(rows, is_interleaved ? NUMBERS(pair, side) : NUMBERS(side, pair));
  Tensor *y = join_dimensions(tabulate(x->element, loops, value), 3);
  if (known_equal(turned, size(x, 3))) return y;
  return tensor_concat((Tensor *[]){y, tensor_narrow(x, 3, turned, sub(size(x, 3), turned))}, 2, 3);
}

static Tensor *import_rotary_embedding(OnnxNode *n) {
  Tensor *x = heads_input(n, 0, "num_heads"), *positions = optional_input(n, 3);
  Tensor *cosines = ranked_input(n, 1, 3 - !!positions, 3 - !!positions);
  int64_t stated = integer(n, "rotary_embedding_dim", 0);
  require_equal(mul(size(cosines, -1), 2), stated ? number_index(n->t, stated) : size(x, 3),
                "numbers of features to turn");
  Tensor *y = rotate_features(x, cosines, input(n, 2), positions, integer(n, "interleaved", 0));
  return rank(input(n, 0)) == 3 ? join_heads(y) : y;
}

// `LinearAttention`: each head keeps a matrix from keys to values, which every token decays, corrects and reads.
//   S ← exp(g)·S;    S ← S + k ⊗ β·(v - Sᵀk);    y = scale·Sᵀq
// A head of the keys may serve several heads of the queries or of the values, and each of the two is a loop.

enum { QUERIES, KEYS, VALUES, PAST, DECAYS, RATES };

typedef struct {
  const OnnxNode *n;
  Number b, h, sharer, reader; // The batch; a head of the keys; one of its states; one of that state's queries.
  Number i, j;                 // The features of keys and values.
  Number token;
} LinearHeads;

static Number state_head(const LinearHeads *s) { return nested(s->h, s->sharer); }

static Number token_at(const LinearHeads *s, int position, Number feature) {
  return convert(F32, AT(input(s->n, position), s->b, s->token, feature));
}

static Numbers state_loops(const LinearHeads *s) { return NUMBERS(s->b, s->h, s->sharer, s->i, s->j); }

// A gate has either `most` or `least` entries. Reads it at `of_most` or at `of_least` accordingly.
static Number gate_at(const LinearHeads *s, int position, Number most, Number of_most, Number least, Number of_least) {
  Number count = size(input(s->n, position), 2);
  require(either(equal(count, most), equal(count, least)), "has a gate whose size does not suit its heads");
  return token_at(s, position, choose(equal(count, most), of_most, of_least));
}

static Tensor *updated(const LinearHeads *s, Tensor *state) {
  Numbers all = state_loops(s), row = numbers_without(all, 3);
  Number heads = mul(loop_extent(s->h), loop_extent(s->sharer)), head = state_head(s);
  if (optional_input(s->n, DECAYS)) {
    Number decay = gate_at(s, DECAYS, mul(heads, loop_extent(s->i)), nested(head, s->i), heads, head);
    state = tabulate(F32, all, mul(at(state, all), apply(OP_EXP, decay)));
  }
  Number key = token_at(s, KEYS, nested(s->h, s->i)), value = token_at(s, VALUES, nested(head, s->j));
  if (optional_input(s->n, RATES)) {
    Number rate = gate_at(s, RATES, heads, head, number_index(s->n->t, 1), number_index(s->n->t, 0));
    value = mul(rate, sub(value, at(reduce(F32, row, SCALAR_ADD, NUMBERS(s->i), mul(at(state, all), key)), row)));
  }
  return tabulate(F32, all, add(at(state, all), mul(key, value)));
}

static Tensor *read_out(const LinearHeads *s, Tensor *state) {
  Numbers loops = NUMBERS(s->b, s->h, s->sharer, s->reader, s->j);
  Number query = token_at(s, QUERIES, nested(nested(s->h, s->reader), s->i));
  Number sum = at(reduce(F32, loops, SCALAR_ADD, NUMBERS(s->i), mul(at(state, state_loops(s)), query)), loops);
  double stated = real(s->n, "scale", 0);
  Number scaled = stated ? mul(sum, stated) : divide(sum, apply(OP_SQRT, convert(F32, loop_extent(s->i))));
  return tabulate(input(s->n, QUERIES)->element, loops, scaled);
}

static LinearHeads heads_of(const OnnxNode *n) {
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
  return (LinearHeads){
      n, loops.items[0], loops.items[1], loops.items[2], loops.items[3], loops.items[4], loops.items[5], NULL};
}

static Tensor *import_linear_attention(OnnxNode *n) {
  LinearHeads s = heads_of(n);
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
  TensorLoop loop = {.carried = carried, .count = 2 + wants_output(n, 2)};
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

#define ATTENTION "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"
// `chunk_size` is only a hint.
#define LINEAR_ATTENTION "chunk_size kv_num_heads q_num_heads scale update_rule"

const OnnxOp onnx_attention_ops[] = {
    {"Attention", 23, import_attention, .inputs = {3, 6}, .more_outputs = 3, .attributes = ATTENTION},
    {"Attention", 24, import_attention, .inputs = {3, 7}, .more_outputs = 3, .attributes = ATTENTION},
    {"Attention", 25, import_attention, .inputs = {3, 7}, .more_outputs = 3,
     .attributes = ATTENTION " left_window_size right_window_size"},
    {"RotaryEmbedding", 23, import_rotary_embedding, .inputs = {3, 4},
     .attributes = "interleaved num_heads rotary_embedding_dim"},

    {"LinearAttention", 27, import_linear_attention, .inputs = {3, 6}, .more_outputs = 1,
     .attributes = LINEAR_ATTENTION},
    {"LinearAttention", 29, import_linear_attention, .inputs = {3, 6}, .more_outputs = 2,
     .attributes = LINEAR_ATTENTION " v_num_heads"},
    {0},
};
