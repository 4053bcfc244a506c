// Records diagnostics, and renders each as a compiler's message with an excerpt of the source.
#include "sair/support/diagnostics.h"

#include "sair/support/integers.h"

enum { EXCERPT_REACH = 100 }; // Bytes shown on each side of the caret: a generated line can hold megabytes.
enum { MAX_SHOWN_NAME = 200 };

__attribute__((format(printf, 4, 0))) static void record(Diagnostics *diags, Severity severity, Location loc,
                                                         const char *format, va_list arguments) {
  Text message = {.arena = diags->arena};
  text_vprintf(&message, format, arguments);
  VEC_PUSH(diags->arena, diags, (Diagnostic){severity, loc, text_string(&message)});
}

bool diag_error(Diagnostics *diags, Location loc, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(diags, SEVERITY_ERROR, loc, format, arguments);
  va_end(arguments);
  return false;
}

bool diag_note(Diagnostics *diags, Location loc, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(diags, SEVERITY_NOTE, loc, format, arguments);
  va_end(arguments);
  return false;
}

void diag_warning(Diagnostics *diags, Location loc, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(diags, SEVERITY_WARNING, loc, format, arguments);
  va_end(arguments);
}

// A line ends in LF, CR LF or CR, as it does for the lexer.
static const char *find_line(const Source *source, int line) {
  const char *at = source->text, *end = at + source->size;
  for (; line > 1 && at < end; at++) line -= *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
  return at;
}

const char *location_line(Location loc, size_t *size) {
  const char *line = find_line(loc.source, loc.line), *end = loc.source->text + loc.source->size;
  for (*size = 0; line + *size < end && line[*size] != '\n' && line[*size] != '\r';) ++*size;
  return line;
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// A name may hold any bytes, and be of any length.
static void add_name(Text *out, const char *name) {
  for (const char *at = name; *at; at++) {
    if (at >= name + MAX_SHOWN_NAME && !continues_character(*at)) {
      text_add(out, "...");
      return;
    }
    text_add_bytes(out, (unsigned char)*at < ' ' ? "?" : at, 1);
  }
}

Location node_names_add(NodeNames *nodes, const char *kind, const char *name) {
  add_name(&nodes->text, kind);
  if (*name) {
    text_add(&nodes->text, " '");
    add_name(&nodes->text, name);
    text_add(&nodes->text, "'");
  }
  text_add(&nodes->text, "\n");
  nodes->source.text = nodes->text.chars;
  nodes->source.size = nodes->text.size;
  return (Location){&nodes->source, .line = ++nodes->count};
}

static void render_excerpt(Text *out, Location loc) {
  const char *line = find_line(loc.source, loc.line), *end = loc.source->text + loc.source->size;
  const char *caret = line;
  for (int column = 1; column < loc.column && caret < end && *caret != '\n'; column++) caret++;
  const char *first = caret - min_int(caret - line, EXCERPT_REACH);
  while (first < caret && continues_character(*first)) first++;
  for (const char *at = first; at < end && *at != '\n' && *at != '\r'; at++) {
    if (at >= caret + EXCERPT_REACH && !continues_character(*at)) break;
    bool is_control = (unsigned char)*at < ' ' && *at != '\t';
    text_add_bytes(out, is_control ? "?" : at, 1);
  }
  text_add(out, "\n");
  for (const char *at = first; at < caret; at++)
    if (!continues_character(*at)) text_add(out, *at == '\t' ? "\t" : " ");
  text_add(out, "^\n");
}

void diagnostic_render(Text *out, const Diagnostic *diagnostic) {
  static const char *const labels[] = {"error", "warning", "note"};
  Location loc = diagnostic->loc;
  bool has_line = loc.source && loc.line > 0;
  if (location_is_node(loc)) {
    size_t size;
    const char *node = location_line(loc, &size);
    text_printf(out, "%s: %s: node %d, %.*s: %s\n", loc.source->name, labels[diagnostic->severity], loc.line, (int)size,
                node, diagnostic->message);
    return;
  }
  if (has_line)
    text_printf(out, "%s:%d:%d: ", loc.source->name, loc.line, loc.column);
  else if (loc.source)
    text_printf(out, "%s: ", loc.source->name);
  text_printf(out, "%s: %s\n", labels[diagnostic->severity], diagnostic->message);
  if (has_line) render_excerpt(out, loc);
}
