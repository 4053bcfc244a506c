// A marker is `expected-KIND`, then optionally `@+N`, `@-N`, `@above` or `@below`, then `{{text}}`.
#include "cli/expectations.h"

#include "cli/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *severity, *text;
  int text_size;
  int own_line, line;
  int direction; // Of `@above` and `@below`, which skip the lines of other markers.
  bool is_met;
} Marker;

typedef struct {
  Marker *items;
  int count;
} Markers;

static bool accept(const char **at, const char *token) {
  *at += strspn(*at, " \t");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  return true;
}

static void parse_place(const char **at, Marker *marker) {
  if (!accept(at, "@")) return;
  marker->direction = accept(at, "above") ? -1 : accept(at, "below");
  if (marker->direction) return;
  char *end;
  marker->line += (short)strtol(*at, &end, 10);
  *at = end;
}

static bool parse_marker(const char *at, const char *line_end, Marker *marker) {
  static const char *const severities[] = {"error", "warning", "note", "remark"};
  at = memmem(at, line_end - at, "expected-", strlen("expected-"));
  if (!at || !accept(&at, "expected-")) return false;
  for (size_t i = 0; i < sizeof severities / sizeof *severities && !marker->severity; i++)
    if (accept(&at, severities[i])) marker->severity = severities[i];
  parse_place(&at, marker);
  if (!marker->severity || !accept(&at, "{{")) return false;
  const char *close = line_end - 2;
  while (close >= at && memcmp(close, "}}", 2) != 0) close--;
  marker->text = at;
  marker->text_size = (int)(close - at);
  return close >= at;
}

static void resolve_direction(const Markers *markers, int index) {
  Marker *marker = &markers->items[index];
  if (!marker->direction) return;
  do {
    marker->line += marker->direction;
    index += marker->direction;
  } while (index >= 0 && index < markers->count && markers->items[index].own_line == marker->line);
}

static Markers find_markers(const SourceFile *file, size_t begin, size_t end) {
  Markers markers = {0};
  const char *at = file->text, *stop = at + end;
  for (int line = 1; at < stop; line++) {
    const char *newline = memchr(at, '\n', stop - at), *line_end = newline ? newline : stop;
    Marker marker = {.own_line = line, .line = line};
    if (at >= file->text + begin && parse_marker(at, line_end, &marker)) {
      markers.items = allocated(reallocarray(markers.items, markers.count + 1, sizeof marker));
      markers.items[markers.count++] = marker;
    }
    at = line_end + 1;
  }
  for (int i = 0; i < markers.count; i++) resolve_direction(&markers, i);
  return markers;
}

static bool meet_a_marker(const Markers *markers, const SairDiagnostic *diagnostic) {
  for (int i = 0; i < markers->count; i++) {
    Marker *marker = &markers->items[i];
    if (!marker->is_met && marker->line == diagnostic->line && strcmp(marker->severity, diagnostic->severity) == 0 &&
        memmem(diagnostic->message, strlen(diagnostic->message), marker->text, marker->text_size))
      return marker->is_met = true;
  }
  return false;
}

bool expectations_check(const SourceFile *file, size_t begin, size_t end, const SairError *error) {
  Markers markers = find_markers(file, begin, end);
  bool is_expected = true;
  const SairDiagnostic *d;
  for (int i = 0; error && (d = sair_error_diagnostic(error, i)); i++) {
    if (meet_a_marker(&markers, d) || strcmp(d->severity, "note") == 0) continue;
    fprintf(stderr, "%s:%d:%d: error: unexpected %s: %s\n", file->name, d->line, d->column, d->severity, d->message);
    is_expected = false;
  }
  for (int i = 0; i < markers.count; i++) {
    const Marker *marker = &markers.items[i];
    if (marker->is_met) continue;
    fprintf(stderr, "%s:%d:1: error: expected %s \"%.*s\" was not produced on line %d\n", file->name, marker->own_line,
            marker->severity, marker->text_size, marker->text, marker->line);
    is_expected = false;
  }
  free(markers.items);
  return is_expected;
}
