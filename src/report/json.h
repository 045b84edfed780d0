// Writes indented JSON. Start with `Json json = {.out = stdout}` and open an object.
// `key` is NULL for the outermost value and inside an array.
#pragma once

#include "config/config.h"

typedef struct {
    FILE *out;
    int depth;
    bool needs_comma; // the open object or array already holds something
} Json;

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json); // the outermost also ends the line
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);

// Bytes outside UTF-8 become U+FFFD, and NULL becomes null.
void json_text(Json *json, const char *key, const char *text);
void json_integer(Json *json, const char *key, int64_t value);
void json_real(Json *json, const char *key, double value); // null unless finite
void json_flag(Json *json, const char *key, bool value);
void json_triple(Json *json, const char *key, const int64_t value[AXES]);
void json_value(Json *json, const char *key, Value value); // null if absent

// The member "config": each key's value, with numbers as numbers and triples as arrays.
void json_config(Json *json, const Config *config);
