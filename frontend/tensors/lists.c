// Short lists of numbers, passed by value.
#include "frontend/tensors/internal.h"

void numbers_push(Numbers *list, Number x) {
  if (list->count == MAX_RANK) refuse(x->t, "needs more dimensions or loops than the limit of %d", MAX_RANK);
  list->items[list->count++] = x;
}

Numbers numbers_join(Numbers head, Numbers tail) {
  for (int i = 0; i < tail.count; i++) numbers_push(&head, tail.items[i]);
  return head;
}

Numbers numbers_part(Numbers list, int begin, int end) {
  Numbers part = {0};
  for (int i = begin; i < end; i++) numbers_push(&part, list.items[i]);
  return part;
}

Numbers numbers_with(Numbers list, int position, Number x) {
  list.items[position] = x;
  return list;
}

Numbers numbers_insert(Numbers list, int position, Number x) {
  Numbers head = numbers_part(list, 0, position);
  numbers_push(&head, x);
  return numbers_join(head, numbers_part(list, position, list.count));
}

Numbers numbers_without(Numbers list, int position) { return numbers_select(list, ~(1U << position)); }

Numbers numbers_select(Numbers list, uint32_t set) {
  Numbers selected = {0};
  for (int i = 0; i < list.count; i++)
    if (set >> i & 1) numbers_push(&selected, list.items[i]);
  return selected;
}

Numbers numbers_repeat(Number x, int count) {
  Numbers list = {0};
  while (list.count < count) numbers_push(&list, x);
  return list;
}

Number numbers_product(TensorBuilder *t, Numbers list) {
  Number product = number_index(t, 1);
  for (int i = 0; i < list.count; i++) product = mul(product, list.items[i]);
  return product;
}
