#include "report/wrap.h"

#include <ctype.h>
#include <string.h>

// A number stays with the unit or noun that follows it.
static size_t word_length(const char *text) {
    size_t length = strcspn(text, " ");
    if (length && text[length] && isdigit((unsigned char)text[0]) &&
        isdigit((unsigned char)text[length - 1]))
        length += 1 + strcspn(text + length + 1, " ");
    return length;
}

void print_wrapped(FILE *out, const char *text, int indent, int width) {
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

void print_entry(const char *label, const char *format, ...) {
    Prose prose;
    FORMAT_INTO(prose.text, sizeof prose.text, format);
    printf("%-*s", REPORT_INDENT, label);
    print_wrapped(stdout, prose.text, REPORT_INDENT, REPORT_WIDTH);
}
