// From a config file's bytes to its settings.
#include "config/keys.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static bool refuse_file(const Config *config, Error *error, const char *problem) {
    return error_set(error, STATUS_BAD_INPUT, "%s: %s", text_shown(config->file).text, problem);
}

static bool starts_with(const char *bytes, size_t size, const char *mark) {
    return size >= strlen(mark) && !memcmp(bytes, mark, strlen(mark));
}

// UTF-8 with a closing NUL, to be freed; NULL if the bytes are not text.
static char *decode(const char *bytes, size_t size) {
    size_t room = 2 * size;
    char *text = allocate(room + 1, 1), *end = text;
    bool ok = true;
    if (starts_with(bytes, size, "\xFF\xFE") || starts_with(bytes, size, "\xFE\xFF")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            fatal("iconv_open from UTF-16 failed: %s; save the config as UTF-8", strerror(errno));
        ok = iconv(converter, (char **)&bytes, &size, &end, &room) != (size_t)-1;
        iconv_close(converter);
    } else {
        const size_t mark = starts_with(bytes, size, "\uFEFF") ? strlen("\uFEFF") : 0;
        memcpy(text, bytes + mark, size - mark);
        end += size - mark;
    }
    if (ok && text + strlen(text) == end)
        return text;
    free(text);
    return NULL;
}

// A comment starts at the line's start or after a blank, but not inside a quoted value.
static void cut_comment(char *line) {
    bool after_blank = true, in_key = true, before_value = false;
    for (char *at = line; *at; at += text_step(at)) {
        if (after_blank && (*at == '#' || *at == ';')) {
            *at = '\0';
            return;
        }
        after_blank = text_blank(at);
        if (before_value && text_quote(at) && text_closing_quote(at))
            at = text_closing_quote(at);
        before_value = before_value && after_blank;
        if (in_key && (*at == '=' || *at == ':')) {
            in_key = false;
            before_value = true;
        }
    }
}

static char *unquoted_key(char *name) {
    char *close = text_quote(name) ? text_closing_quote(name) : NULL;
    if (!close || close[text_quote(close)])
        return name;
    *close = '\0';
    return name + text_quote(name);
}

static bool read_line(Config *config, char *line, int number, Error *error) {
    cut_comment(line);
    line = text_trim(line);
    if (!*line)
        return true;
    const char *close = strchr(line, ']');
    if (*line == '[' && close && !close[strspn(close, "]")] && !strchr(line, '='))
        return true;
    char *mark = strpbrk(line, "=:");
    if (!mark || mark == line || *line == '[')
        return config_refuse_at(config, number, error,
                                "'%s' is not a setting; write key = value, or start a comment "
                                "with #",
                                text_shown(line).text);
    *mark = '\0';
    return config_assign(config, unquoted_key(text_trim(line)), text_trim(mark + 1), number, error);
}

static bool read_lines(Config *config, char *text, Error *error) {
    for (int number = 1; *text; number++) {
        char *line = text;
        while (*text && !text_line_end(text))
            text += text_step(text);
        if (text - line > CONFIG_MAX_LINE_BYTES)
            return config_refuse_at(config, number, error,
                                    "the line is longer than the limit of %s bytes; shorten it",
                                    text_count(CONFIG_MAX_LINE_BYTES).text);
        char *end = text;
        text += text_line_end(text);
        *end = '\0';
        if (!read_line(config, line, number, error))
            return false;
    }
    for (Key key = 0; key < KEY_COUNT; key++)
        if (config->origin[key] > 0)
            return true;
    return refuse_file(config, error,
                       "the file has no settings; add lines such as 'steps = 100', or leave the "
                       "file out to run the defaults");
}

bool config_read_bytes(Config *config, const char *bytes, size_t size, Error *error) {
    if (starts_with(bytes, size, "\x89HDF"))
        return refuse_file(config, error,
                           "this is an HDF5 file, not a config; to continue from it, use "
                           "restart=FILE");
    if (size > CONFIG_MAX_BYTES)
        return refuse_file(config, error,
                           "the file is larger than the limit of 1 MiB; is it really a config?");
    char *text = decode(bytes, size);
    if (!text)
        return refuse_file(config, error,
                           "this is not text in UTF-8, or in UTF-16 with a byte-order mark; save "
                           "it as UTF-8");
    const bool ok = read_lines(config, text, error);
    free(text);
    return ok;
}

static bool refuse_unreadable(const Config *config, Error *error) {
    const Phrase problem = text_format("cannot read the config file: %s; check the path, which is "
                                       "relative to the working directory",
                                       strerror(errno));
    return refuse_file(config, error, problem.text);
}

bool config_read_file(Config *config, const char *path, Error *error) {
    snprintf(config->file, sizeof config->file, "%s", path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return refuse_unreadable(config, error);
    char *bytes = allocate(CONFIG_MAX_BYTES + 1, 1);
    const size_t size = fread(bytes, 1, CONFIG_MAX_BYTES + 1, file);
    const bool ok = ferror(file) ? refuse_unreadable(config, error)
                                 : config_read_bytes(config, bytes, size, error);
    free(bytes);
    fclose(file);
    return ok;
}
