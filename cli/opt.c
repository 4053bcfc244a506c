// `sair opt` runs passes on a program and prints it. For tests it can do as `mlir-opt` does: split the file at its
// `// -----` lines, and compare each part's diagnostics with the markers in its comments:
//
//   // expected-error @+1 {{part of the message}}
#include "cli/process.h"
#include "cli/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Expected diagnostics

// `expected-SEVERITY`, then optionally `@+N`, `@-N`, `@above` or `@below`, then `{{text}}`.
typedef struct {
  const char *severity, *text;
  int text_size;
  int own_line, line; // Where the marker stands, and where it expects the diagnostic.
  int direction;      // -1 for `@above` and 1 for `@below`. Both skip the lines of other markers.
  bool is_matched;
} DiagnosticMarker;

typedef struct {
  DiagnosticMarker *items;
  int count;
} DiagnosticMarkers;

static bool accept(const char **at, const char *token) {
  *at += strspn(*at, " \t");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  return true;
}

static void parse_place(const char **at, DiagnosticMarker *marker) {
  if (!accept(at, "@")) return;
  marker->direction = accept(at, "above") ? -1 : accept(at, "below");
  if (marker->direction) return;
  char *end;
  marker->line += (short)strtol(*at, &end, 10);
  *at = end;
}

static bool parse_marker(const char *at, const char *line_end, DiagnosticMarker *marker) {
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

static void resolve_direction(const DiagnosticMarkers *markers, int index) {
  DiagnosticMarker *marker = &markers->items[index];
  if (!marker->direction) return;
  do {
    marker->line += marker->direction;
    index += marker->direction;
  } while (index >= 0 && index < markers->count && markers->items[index].own_line == marker->line);
}

static DiagnosticMarkers find_markers(const SourceFile *file, size_t begin, size_t end) {
  DiagnosticMarkers markers = {0};
  const char *at = file->text, *stop = at + end;
  for (int line = 1; at < stop; line++) {
    const char *newline = memchr(at, '\n', stop - at), *line_end = newline ? newline : stop;
    DiagnosticMarker marker = {.own_line = line, .line = line};
    if (at >= file->text + begin && parse_marker(at, line_end, &marker)) {
      markers.items = allocated(reallocarray(markers.items, markers.count + 1, sizeof marker));
      markers.items[markers.count++] = marker;
    }
    at = line_end + 1;
  }
  for (int i = 0; i < markers.count; i++) resolve_direction(&markers, i);
  return markers;
}

static bool match_marker(const DiagnosticMarkers *markers, const SairDiagnostic *diagnostic) {
  for (int i = 0; i < markers->count; i++) {
    DiagnosticMarker *marker = &markers->items[i];
    if (!marker->is_matched && marker->line == diagnostic->line &&
        strcmp(marker->severity, diagnostic->severity) == 0 &&
        memmem(diagnostic->message, strlen(diagnostic->message), marker->text, marker->text_size))
      return marker->is_matched = true;
  }
  return false;
}

// Whether the diagnostics of `error`, which may be null, are those that the markers from `begin` to `end` expect.
// Reports each difference, but ignores notes that no marker expects.
static bool check_diagnostics(const SourceFile *file, size_t begin, size_t end, const SairError *error) {
  DiagnosticMarkers markers = find_markers(file, begin, end);
  bool is_expected = true;
  const SairDiagnostic *d;
  for (int i = 0; error && (d = sair_error_diagnostic(error, i)); i++) {
    if (match_marker(&markers, d) || strcmp(d->severity, "note") == 0) continue;
    fprintf(stderr, "%s:%d:%d: error: unexpected %s: %s\n", file->name, d->line, d->column, d->severity, d->message);
    is_expected = false;
  }
  for (int i = 0; i < markers.count; i++) {
    const DiagnosticMarker *marker = &markers.items[i];
    if (marker->is_matched) continue;
    fprintf(stderr, "%s:%d:1: error: expected %s \"%.*s\" was not produced on line %d\n", file->name, marker->own_line,
            marker->severity, marker->text_size, marker->text, marker->line);
    is_expected = false;
  }
  free(markers.items);
  return is_expected;
}

// Rewriting

static const char separator[] = "// -----";

// A part ends before the next line, after its own first, that starts with the separator.
static size_t part_end(const SourceFile *file, size_t begin) {
  const char *end = file->text + file->size;
  for (const char *at = file->text + begin; (at = memchr(at, '\n', end - at));) {
    const char *first = ++at;
    first += strspn(first, " \t");
    if (strncmp(first, separator, strlen(separator)) == 0 && first[strlen(separator)] != '-') return at - file->text;
  }
  return file->size;
}

typedef struct {
  const SourceFile *file;
  size_t begin, end;
  bool is_checked, is_expected;
} FilePart;

// The library hands over a part's diagnostics at most once: as warnings, or as an error. So the first call decides, and
// a call with null checks that the markers expect nothing.
static void check_part(const SairError *diagnostics, void *listener) {
  FilePart *part = listener;
  if (!part->is_checked) part->is_expected = check_diagnostics(part->file, part->begin, part->end, diagnostics);
  part->is_checked = true;
}

static SairRewrite describe_rewrite(const CommandLine *line) {
  return (SairRewrite){.passes = line->passes,
                       .pass_count = line->pass_count,
                       .allow_unregistered = line->allow_unregistered,
                       .print_generic = line->print_generic,
                       .separate_weights = line->separate_weights || line->no_weights};
}

static bool rewrite_program(const CommandTask *task) {
  const CommandLine *line = task->line;
  SairMember *weights = NULL;
  char *beside = line->no_weights ? NULL : weights_name(line->output);
  SairRewrite rewrite = describe_rewrite(line);
  rewrite.program = task->program;
  rewrite.weights_file = beside;
  rewrite.weights = beside ? &weights : NULL;
  SairOptions options = task->options;
  options.verify_each = true;
  SairError *error;
  char *text = sair_rewrite(&rewrite, &options, &error);
  bool succeeded = text ? write_program(task, text, weights) : report_error(error);
  sair_archive_free(weights);
  free(beside);
  free(text);
  return succeeded;
}

static bool rewrite_part(const CommandTask *task, FilePart part, FILE *out) {
  const CommandLine *line = task->line;
  SairRewrite rewrite = describe_rewrite(line);
  rewrite.name = task->file.name;
  rewrite.text = task->file.text;
  rewrite.size = task->file.size;
  rewrite.begin = part.begin;
  rewrite.end = part.end;
  SairOptions options = task->options;
  options.verify_each = true;
  options.listener = &part;
  if (line->verify_diagnostics) options.warn = check_part;
  SairError *error = NULL;
  char *text = sair_rewrite(&rewrite, &options, &error);
  if (text) fputs(text, out);
  free(text);
  if (!line->verify_diagnostics) return !error || report_error(error);
  check_part(error, &part);
  sair_error_free(error);
  return part.is_expected;
}

bool command_opt(const CommandTask *task) {
  if (!command_line_rewrites_text(task->line)) return rewrite_program(task);
  char *text = NULL;
  size_t size, begin = 0;
  FILE *out = allocated(open_memstream(&text, &size));
  bool succeeded = true;
  do {
    size_t end = task->line->split_input_file ? part_end(&task->file, begin) : task->file.size;
    if (begin) fprintf(out, "%s\n", separator);
    succeeded &= rewrite_part(task, (FilePart){&task->file, begin, end, false, false}, out);
    begin = end;
  } while (begin < task->file.size);
  bool is_whole = !ferror(out);
  is_whole &= fclose(out) == 0 && text;
  // If a part has failed, the others still go to standard output, but they replace no file.
  if (!is_whole)
    succeeded = report("out of memory");
  else if (succeeded || !task->line->output)
    succeeded &= write_text(task->line->output, text);
  free(text);
  return succeeded;
}
