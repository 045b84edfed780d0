#include "io/sealed_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SEAL_BYTES = sizeof BLANK_SEAL - 1 };

// Puts the right seal in the text. Returns whether it was there already.
static bool seal(char *text, const char *subject) {
    char *place = strstr(text, SEAL_NAME);
    if (!place || strlen(place) < SEAL_BYTES)
        return false;
    const Phrase found = text_format("%.*s", SEAL_BYTES, place);
    memcpy(place, BLANK_SEAL, SEAL_BYTES);
    const Phrase right = text_format(SEAL_NAME "%016llx",
                                     (unsigned long long)hash_text(hash_text(0, subject), text));
    memcpy(place, right.text, SEAL_BYTES);
    return !strcmp(found.text, right.text);
}

bool sealed_text_write(const char *path, char *text, const char *subject, Error *error) {
    (void)seal(text, subject);
    FILE *stream = fopen(path, "w");
    const bool written = stream && fputs(text, stream) >= 0;
    return (stream && fclose(stream) == 0 && written) ||
           error_set(error, STATUS_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

// To be freed. NULL unless it is a plain file with no zero byte.
static char *read_text(const char *path) {
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "r") : NULL;
    if (!stream)
        return NULL;
    char *text = NULL;
    size_t room = 0;
    const bool whole = getdelim(&text, &room, '\0', stream) > 0 && feof(stream);
    (void)fclose(stream);
    if (whole)
        return text;
    free(text);
    return NULL;
}

bool sealed_text_is_intact(const char *path, const char *subject) {
    char *text = read_text(path);
    const bool intact = text && seal(text, subject);
    free(text);
    return intact;
}

bool file_starts_with(const char *path, const char *opening) {
    char *text = read_text(path);
    const bool starts = text && !strncmp(text, opening, strlen(opening));
    free(text);
    return starts;
}

FILE *text_stream_open(char **text) {
    static size_t length; // nobody needs it
    FILE *stream = open_memstream(text, &length);
    if (!stream)
        fatal("open_memstream failed: %s", strerror(errno));
    return stream;
}

void text_stream_close(FILE *stream) {
    if (ferror(stream) || fclose(stream) != 0)
        fatal("out of memory for a text");
}
