#include "report/json.h"

#include <inttypes.h>
#include <math.h>

static void print_string(FILE *out, const char *text) {
    fputc('"', out);
    for (; *text; text += text_step(text)) {
        if (!text_utf8(text))
            fputs("\\ufffd", out);
        else if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else if ((unsigned char)*text < ' ')
            fprintf(out, "\\u%04x", (unsigned)*text);
        else
            fwrite(text, 1, text_utf8(text), out);
    }
    fputc('"', out);
}

static void new_line(const Json *json) {
    fprintf(json->out, "\n%*s", 2 * json->depth, "");
}

// Writes all that goes before a value, and returns where the value goes.
static FILE *begin_value(Json *json, const char *key) {
    if (json->needs_comma)
        fputc(',', json->out);
    if (json->depth)
        new_line(json);
    if (key) {
        print_string(json->out, key);
        fputs(": ", json->out);
    }
    json->needs_comma = true;
    return json->out;
}

static void begin(Json *json, const char *key, char bracket) {
    fputc(bracket, begin_value(json, key));
    json->depth++;
    json->needs_comma = false;
}

static void end(Json *json, char bracket) {
    json->depth--;
    if (json->needs_comma)
        new_line(json);
    fprintf(json->out, "%c%s", bracket, json->depth ? "" : "\n");
    json->needs_comma = json->depth > 0;
}

void json_begin_object(Json *json, const char *key) {
    begin(json, key, '{');
}

void json_end_object(Json *json) {
    end(json, '}');
}

void json_begin_array(Json *json, const char *key) {
    begin(json, key, '[');
}

void json_end_array(Json *json) {
    end(json, ']');
}

void json_text(Json *json, const char *key, const char *text) {
    if (text)
        print_string(begin_value(json, key), text);
    else
        fputs("null", begin_value(json, key));
}

void json_integer(Json *json, const char *key, int64_t value) {
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_real(Json *json, const char *key, double value) {
    fputs(isfinite(value) ? text_real(value).text : "null", begin_value(json, key));
}

void json_flag(Json *json, const char *key, bool value) {
    fputs(value ? "true" : "false", begin_value(json, key));
}

void json_triple(Json *json, const char *key, const int64_t value[AXES]) {
    fprintf(begin_value(json, key), "[%" PRId64 ", %" PRId64 ", %" PRId64 "]", value[AXIS_X],
            value[AXIS_Y], value[AXIS_Z]);
}

void json_value(Json *json, const char *key, Value value) {
    if (value.kind == VALUE_FLAG)
        json_flag(json, key, value.integer[0]);
    else if (value.kind == VALUE_INTEGER)
        json_integer(json, key, value.integer[0]);
    else if (value.kind == VALUE_REAL)
        json_real(json, key, value.real);
    else if (value.kind == VALUE_TRIPLE)
        json_triple(json, key, value.integer);
    else
        json_text(json, key, value.kind == VALUE_TEXT ? value.text : NULL);
}

void json_config(Json *json, const Config *config) {
    json_begin_object(json, "config");
    for (Key key = 0; key < KEY_COUNT; key++) {
        const char *name = config_key_name(key);
        const Value value = config_value(config, key);
        if (key == KEY_BOUNDARY)
            fprintf(begin_value(json, name), "[\"%s\", \"%s\", \"%s\"]",
                    config_word(key, config->boundary[AXIS_X]),
                    config_word(key, config->boundary[AXIS_Y]),
                    config_word(key, config->boundary[AXIS_Z]));
        else if (value.kind != VALUE_ABSENT)
            json_value(json, name, value);
    }
    json_end_object(json);
}
