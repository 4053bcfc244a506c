// What is emitted around a statement of the loop tree: checks and allocations before it, and releases after it.
#include "lowering/loops/checks.h"
#include "lowering/loops/temporaries.h"

Agenda *agenda_at(Emitter *e, const Node *node, int depth) {
  const void *statement = depth < node->loop_count ? (const void *)node->loops[depth] : node;
  if (!map_get(&e->agendas, statement)) map_put(&e->agendas, statement, ARENA_NEW(e->arena, Agenda, 1));
  return map_get(&e->agendas, statement);
}

void agenda_begin(Emitter *e, const Agenda *agenda) {
  if (!agenda) return;
  VEC_EACH (task, agenda->before) {
    if (task->check) check_emit(e, task->check);
    if (task->measured) temporary_measure(e, task->measured);
    if (task->allocated) temporary_allocate(e, task->allocated);
  }
}

void agenda_end(Emitter *e, const Agenda *agenda) {
  if (!agenda) return;
  VEC_EACH (array, agenda->freed_after) temporary_free(e, *array);
}
