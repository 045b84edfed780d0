// Text as people type it: Unicode blanks and quotes, misspellings, and echoing it in messages.
// Bytes that are not UTF-8 pass through, since a path may hold any.
#pragma once

#include "util/error.h"

#include <stdint.h>

// Each gives the bytes of one such character at the start of `text`, or 0.
size_t text_utf8(const char *text);
size_t text_blank(const char *text);
size_t text_line_end(const char *text);
size_t text_quote(const char *text);

// The bytes up to the next character, whatever `text` starts with.
size_t text_step(const char *text);

// Cuts trailing blanks, and returns what follows the leading ones.
char *text_trim(char *text);

// For `text` that starts with a quote: the quote that closes it, or NULL. Two straight quotes in a
// row stand for one.
char *text_closing_quote(char *text);

// Equal but for letter case and `-` against `_`.
bool text_same_name(const char *a, const char *b);

// The index in a NULL-terminated list: of the same name, or of the likeliest meant. -1 if none.
int text_find(const char *name, const char *const *names);
int text_nearest(const char *name, const char *const *names);

// FNV-1a, continuing from `hash`. Do not change it: outputs store its results.
uint64_t hash_text(uint64_t hash, const char *text);

// Copies text as valid UTF-8 on one line: other bytes become \xNN, and "..." ends what is cut
// short.
void text_show(char *shown, size_t size, const char *text);

// A short string by value, for use as a printf argument.
typedef struct {
    char text[256];
} Phrase;

Phrase text_format(const char *format, ...) PRINTF_LIKE(1, 2); // cut short if need be
Phrase text_shown(const char *text);                           // by text_show()
Phrase text_real(double value);             // the fewest digits that read back as `value`
Phrase text_triple(const int64_t value[3]); // 64,64,32
Phrase text_count(int64_t value);           // 10,000,000
Phrase text_bytes(double bytes);            // 1.50 GiB
