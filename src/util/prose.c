#include "util/prose.h"

#include <math.h>
#include <string.h>

void prose_add(Prose *prose, const char *format, ...) {
    FORMAT_INTO(prose->text + prose->length, sizeof prose->text - prose->length, format);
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
    return text_format("%.*f", decimals, value);
}

Phrase prose_seconds(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds != 0 && !rounds_to(fabs(seconds), 1) && unit < 3; unit++)
        seconds *= 1000;
    return text_format("%s %s", prose_number(seconds).text, units[unit]);
}

Phrase prose_plural(int64_t count, const char *noun) {
    return text_format("%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
}
