#include "util/text.h"

#include "util/integers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t starts_with_one_of(const char *text, const char *const *choices) {
    for (; *choices; choices++)
        if (*text == **choices && !strncmp(text, *choices, strlen(*choices)))
            return strlen(*choices);
    return 0;
}

size_t text_utf8(const char *text) {
    const unsigned char *byte = (const unsigned char *)text;
    if (byte[0] < 0x80)
        return byte[0] != 0;
    if (byte[0] < 0xC2 || byte[0] > 0xF4)
        return 0;
    // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
    const int low = byte[0] == 0xE0 ? 0xA0 : byte[0] == 0xF0 ? 0x90 : 0x80;
    const int high = byte[0] == 0xED ? 0x9F : byte[0] == 0xF4 ? 0x8F : 0xBF;
    if (byte[1] < low || byte[1] > high)
        return 0;
    const size_t length = byte[0] < 0xE0 ? 2 : byte[0] < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((byte[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

size_t text_step(const char *text) {
    const size_t length = text_utf8(text);
    return length ? length : 1;
}

size_t text_blank(const char *text) {
    // A0 alone is the no-break space of Windows code pages; U+FEFF is left where files were joined.
    static const char *const blanks[] = {" ",      "\t",     "\f",     "\xA0",   "\u00A0", "\u2007",
                                         "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF", NULL};
    return starts_with_one_of(text, blanks);
}

size_t text_line_end(const char *text) {
    static const char *const ends[] = {"\r\n", "\n", "\r", "\xC2\x85", "\u2028", "\u2029", NULL};
    return starts_with_one_of(text, ends);
}

size_t text_quote(const char *text) {
    static const char *const quotes[] = {"\"",     "'",      "\u2018", "\u2019",
                                         "\u201C", "\u201D", "\u201E", NULL};
    return starts_with_one_of(text, quotes);
}

char *text_trim(char *text) {
    while (text_blank(text))
        text += text_blank(text);
    char *end = text;
    for (char *at = text; *at; at += text_step(at))
        if (!text_blank(at))
            end = at + text_step(at);
    *end = '\0';
    return text;
}

char *text_closing_quote(char *text) {
    const bool curly = text_quote(text) > 1;
    for (char *at = text + text_quote(text); *at; at += text_step(at)) {
        if (curly ? text_quote(at) <= 1 : *at != *text)
            continue;
        if (curly || at[1] != *text)
            return at;
        at++;
    }
    return NULL;
}

static int folded(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool text_same_name(const char *a, const char *b) {
    while (*a && folded(*a) == folded(*b))
        a++, b++;
    return !*a && !*b;
}

int text_find(const char *name, const char *const *names) {
    for (int index = 0; names[index]; index++)
        if (text_same_name(name, names[index]))
            return index;
    return -1;
}

uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3U;
    return hash;
}

enum { LONGEST_NAME = 32 };

// Insertions, deletions, replacements and swaps of neighbours.
static int64_t edit_distance(const char *a, const char *b) {
    const int rows = (int)strnlen(a, LONGEST_NAME), columns = (int)strnlen(b, LONGEST_NAME);
    int64_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (!i || !j)
                continue;
            cost[i][j] = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) &&
                folded(a[i - 2]) == folded(b[j - 1]))
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

int text_nearest(const char *name, const char *const *names) {
    const int64_t length = (int64_t)strlen(name);
    int nearest = -1;
    int64_t least = INT64_MAX;
    for (int index = 0; names[index]; index++) {
        const int64_t distance = edit_distance(name, names[index]);
        const bool part = length >= 3 && strlen(names[index]) >= 3 &&
                          (strcasestr(names[index], name) || strcasestr(name, names[index]));
        if ((part || distance <= smaller(3, (length + 1) / 3)) && distance < least) {
            least = distance;
            nearest = index;
        }
    }
    return nearest;
}

Phrase text_format(const char *format, ...) {
    Phrase phrase = {""};
    FORMAT_INTO(phrase.text, sizeof phrase.text, format);
    return phrase;
}

// The bytes of the next character, or 0 if it is not one to print. Terminals obey U+0080 to U+009F.
static size_t printable_bytes(const char *text) {
    const unsigned char *byte = (const unsigned char *)text;
    return iscntrl(byte[0]) || (byte[0] == 0xC2 && byte[1] < 0xA0) ? 0 : text_utf8(text);
}

void text_show(char *shown, size_t size, const char *text) {
    size_t used = 0, cut = 0;
    for (*shown = '\0'; *text && used < size;) {
        if (used + sizeof "..." <= size)
            cut = used;
        const size_t bytes = printable_bytes(text);
        used +=
            (size_t)(bytes ? snprintf(shown + used, size - used, "%.*s", (int)bytes, text)
                           : snprintf(shown + used, size - used, "\\x%02X", (unsigned char)*text));
        text += bytes ? bytes : 1;
    }
    if (used >= size)
        snprintf(shown + cut, size - cut, "...");
}

Phrase text_shown(const char *text) {
    enum { MOST_BYTES = 204 };
    Phrase shown = {""};
    text_show(shown.text, MOST_BYTES, text);
    return shown;
}

Phrase text_real(double value) {
    Phrase phrase;
    for (int digits = 15; digits <= 17; digits++) {
        phrase = text_format("%.*g", digits, value);
        if (strtod(phrase.text, NULL) == value)
            break;
    }
    return phrase;
}

Phrase text_triple(const int64_t value[3]) {
    return text_format("%" PRId64 ",%" PRId64 ",%" PRId64, value[0], value[1], value[2]);
}

Phrase text_count(int64_t value) {
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, value);
    Phrase phrase = {""};
    for (int i = 0, used = 0; i < length; i++) {
        if (i > (value < 0) && (length - i) % 3 == 0)
            phrase.text[used++] = ',';
        phrase.text[used++] = digits[i];
    }
    return phrase;
}

Phrase text_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    const int decimals = !unit || bytes >= 100 ? 0 : bytes >= 10 ? 1 : 2;
    return text_format("%.*f %s", decimals, bytes, units[unit]);
}
