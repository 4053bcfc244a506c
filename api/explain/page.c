// Lays an explanation out in 100 columns: source lines in the margin, the tree of loops, and reasons beside it. A
// reason is spelled out once. If it applies again, it gets a number:
//         for i, up to 6 times, unrolled by 6        // gives the most arithmetic for each load [1]
//    3      C[i, j] = 0
//         for i, up to 6 times, unrolled by 6        // see [1]
#include "api/explain/parts.h"

#include <string.h>

enum { WIDTH = 100, MARGIN = 6, DEEPEST = 24, HANGING = 4, REASON_COLUMN = 54, LAST_REASON_COLUMN = 70 };

typedef struct {
  Context *context;
  Text *out;
  int column;
  Map uses, numbers; // By clause.
} PageWriter;

static void write_at(PageWriter *w, int column, const char *text, int length) {
  int gap = (int)max_int(column - w->column, 0);
  text_printf(w->out, "%*s%.*s", gap, "", length, text);
  w->column += gap + length;
}

static void end_line(PageWriter *w) {
  text_add(w->out, "\n");
  w->column = 0;
}

// Breaks at spaces, or inside a word that no line could hold. Each line starts with `lead`.
static void write_wrapped(PageWriter *w, const char *text, const char *lead, int column, int later_column) {
  for (int left = (int)strlen(text);; column = later_column) {
    write_at(w, column, lead, (int)strlen(lead));
    int room = WIDTH - w->column, length = (int)min_int(left, room);
    while (length < left && length > 0 && text[length] != ' ') length--;
    if (!length) length = (int)min_int(left, room);
    write_at(w, 0, text, length);
    length += text[length] == ' ';
    text += length;
    left -= length;
    if (!left) return;
    end_line(w);
  }
}

// Takes the first clause off `*reasons`, and interns it. Returns null after the last.
static const char *take_clause(Context *context, const char **reasons) {
  if (!*reasons || !**reasons) return NULL;
  const char *start = *reasons, *end = strstr(start, "; ");
  *reasons = end ? end + strlen("; ") : NULL;
  return intern_string(context, end ? arena_printf(context->arena, "%.*s", (int)(end - start), start) : start);
}

static const char *spell_reasons(PageWriter *w, const char *reasons) {
  Text fresh = {.arena = w->context->arena}, repeated = fresh;
  for (const char *clause; (clause = take_clause(w->context, &reasons));) {
    int number = (int)map_get_int(&w->numbers, clause);
    if (number) {
      text_printf(&repeated, "%s[%d]", repeated.size ? " " : "", number);
      continue;
    }
    text_printf(&fresh, "%s%s", fresh.size ? "; " : "", clause);
    if (map_get_int(&w->uses, clause) == 1) continue;
    map_put_int(&w->numbers, clause, (int64_t)w->numbers.count + 1);
    text_printf(&fresh, " [%zu]", w->numbers.count);
  }
  if (repeated.size) text_printf(&fresh, "%ssee %s", fresh.size ? "; " : "", repeated.chars);
  return text_string(&fresh);
}

static void write_row(PageWriter *w, const PageRow *row) {
  int indent = row->depth == HEADING ? 0 : MARGIN + 2 * (int)min_int(row->depth, DEEPEST);
  if (row->line) {
    const char *number = arena_printf(w->context->arena, "%4d ", row->line);
    write_at(w, 0, number, (int)strlen(number));
  }
  write_wrapped(w, row->text, "", indent, indent + HANGING);
  const char *reasons = spell_reasons(w, row->reasons);
  if (*reasons) {
    if (w->column > LAST_REASON_COLUMN) end_line(w);
    write_wrapped(w, reasons, "// ", (int)max_int(w->column + 2, REASON_COLUMN), REASON_COLUMN);
  }
  end_line(w);
}

void page_write(const Page *page, Text *out) {
  Context *context = page->context;
  PageWriter w = {context, out, .uses.arena = context->arena, .numbers.arena = context->arena};
  VEC_EACH (row, page->rows) {
    const char *reasons = row->reasons;
    for (const char *clause; (clause = take_clause(context, &reasons));)
      map_put_int(&w.uses, clause, map_get_int(&w.uses, clause) + 1);
  }
  VEC_EACH (row, page->rows) write_row(&w, row);
}

const char *bytes_label(Arena *arena, double bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
  int unit = 0;
  for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
  return arena_printf(arena, "%.4g %s", bytes, units[unit]);
}

const char *seconds_label(Arena *arena, double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds < 0.9995 && unit + 1 < COUNT_OF(units); unit++) seconds *= 1000;
  return arena_printf(arena, "%.3g %s", seconds, units[unit]);
}
