// What the fuzzers of the two parsers share: text is refused at a location, or gives IR that prints and reads back.
#pragma once

#include "frontend/frontend.h"
#include "sair/analysis/analysis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect_that(bool holds, const Context *context, const char *claim) {
  if (holds) return;
  Text report = {.arena = context->arena};
  VEC_EACH (diagnostic, *context->diags) diagnostic_render(&report, diagnostic);
  fprintf(stderr, "%sit is false that %s\n", text_string(&report), claim);
  abort();
}

static const char *printed(Context *context, Op *module, bool generic) {
  Text text = {.arena = context->arena};
  print_module(context, &text, module, generic);
  return text_string(&text);
}

static void expect_round_trip(Context *context, Op *module, bool generic) {
  const char *text = printed(context, module, generic);
  Source *source = ARENA_COPY(context->arena, Source, (&(Source){"printed", text, strlen(text)}), 1);
  Op *again = parse_module(context, source, (ParseOptions){.allow_unregistered = true});
  expect_that(again && verify_module(context, again), context, "what was printed reads back");
  expect_that(strcmp(text, printed(context, again, generic)) == 0, context, "it prints the same again");
}

// `read` gives a verified module, or null.
static inline int try_reading(Op *(*read)(Context *, const Source *), const uint8_t *bytes, size_t size) {
  Context *context = context_create(arena_create());
  Source source = {"input", (const char *)bytes, size};
  Op *module = read(context, &source);
  if (module) {
    expect_round_trip(context, module, false);
    expect_round_trip(context, module, true);
  } else {
    expect_that(context->diags->count && context->diags->items[0].loc.line, context, "a refusal has a location");
  }
  arena_destroy(context->arena);
  return 0;
}
