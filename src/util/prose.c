#include "util/prose.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

void prose_add(Prose *prose, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prose->text + prose->length, sizeof prose->text - prose->length, format, arguments);
    va_end(arguments);
    prose->length = strlen(prose->text);
}

// Whether three figures show the size as at least `limit`, a power of ten.
static bool rounds_to(double size, double limit) {
    return size >= 0.9995 * limit;
}

Phrase prose_number(double value) {
    enum { MOST_DECIMALS = 9 };
    int decimals = 0;
    while (value != 0 && decimals < MOST_DECIMALS && !rounds_to(fabs(value), pow(10, 2 - decimals)))
        decimals++;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f", decimals, value);
    return phrase;
}

Phrase prose_seconds(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds != 0 && !rounds_to(fabs(seconds), 1) && unit < 3; unit++)
        seconds *= 1000;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.64s %s", prose_number(seconds).text, units[unit]);
    return phrase;
}

Phrase prose_plural(int64_t count, const char *noun) {
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.64s %s%s", text_count(count).text, noun,
             count == 1 ? "" : "s");
    return phrase;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

// A number stays with the unit or noun that follows it.
static size_t word_length(const char *text) {
    size_t length = strcspn(text, " ");
    if (length && text[length] && is_digit(text[0]) && is_digit(text[length - 1]))
        length += 1 + strcspn(text + length + 1, " ");
    return length;
}

void prose_print_wrapped(FILE *out, const char *text, int indent, int width) {
    for (int column = indent; *text; text += strspn(text, " ")) {
        const int length = (int)word_length(text);
        if (column > indent && column + 1 + length > width) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
        }
        const char *gap = column > indent ? " " : "";
        fprintf(out, "%s%.*s", gap, length, text);
        column += (int)strlen(gap) + length;
        text += length;
    }
    fputc('\n', out);
}
