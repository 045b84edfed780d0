// Settings as text that reads back as the same settings.
#include "config/keys.h"

#include <inttypes.h>
#include <string.h>

static Value integer_value(const KeySpec *spec, int64_t integer) {
    if (spec->zero && integer < spec->low)
        return value_of_text(spec->zero);
    Value value = {.kind = VALUE_INTEGER, .integer = {integer}};
    snprintf(value.text, sizeof value.text, "%" PRId64, integer);
    return value;
}

static Value real_value(double real) {
    Value value = value_of_text(text_real(real).text);
    value.kind = VALUE_REAL;
    value.real = real;
    return value;
}

static Value triple_value(const KeySpec *spec, const int64_t triple[AXES]) {
    if (!triple[AXIS_X] && !triple[AXIS_Y] && !triple[AXIS_Z])
        return value_of_text(spec->zero); // or absent, if the key has no word for zero
    Value value = value_of_text(text_triple(triple).text);
    value.kind = VALUE_TRIPLE;
    memcpy(value.integer, triple, sizeof value.integer);
    return value;
}

static Value words_value(const KeySpec *spec, const int word[AXES]) {
    Value value = value_of_text(spec->words[word[AXIS_X]]);
    if (word[AXIS_X] != word[AXIS_Y] || word[AXIS_X] != word[AXIS_Z])
        snprintf(value.text, sizeof value.text, "%s,%s,%s", spec->words[word[AXIS_X]],
                 spec->words[word[AXIS_Y]], spec->words[word[AXIS_Z]]);
    return value;
}

static Value path_value(const Config *config, Key key) {
    if (key == KEY_OUTPUT)
        return value_of_text(config->output[0] ? config->output : config_word(key, 0));
    if (key == KEY_RESTART)
        return value_of_text(config->restart == RESTART_FILE ? config->restart_file
                                                             : config_word(key, config->restart));
    const bool initial = key == KEY_INITIAL;
    const Dataset *dataset = initial ? &config->initial_source : &config->speed_source;
    if (!dataset->file[0])
        return value_of_text(config_word(key, initial ? (int)config->initial : (int)config->speed));
    Value value = {.kind = VALUE_TEXT};
    snprintf(value.text, sizeof value.text, "%s:%s", dataset->file, dataset->name);
    return value;
}

Value config_value(const Config *config, Key key) {
    if (key == KEY_GRID_PER_RANK && config->grid[AXIS_X])
        return (Value){.kind = VALUE_ABSENT};
    const KeySpec *spec = &CONFIG_KEYS[key];
    const void *member = (const char *)config + spec->offset;
    switch (spec->form) {
    case FORM_INT:
        return integer_value(spec, *(const int *)member);
    case FORM_COUNT:
        return integer_value(spec, *(const int64_t *)member);
    case FORM_COUNTS:
        return triple_value(spec, member);
    case FORM_REAL:
    case FORM_DURATION:
        return real_value(*(const double *)member);
    case FORM_SWITCH:
        return value_of_text(spec->words[*(const bool *)member]);
    case FORM_WORD:
        return value_of_text(spec->words[*(const int *)member]);
    case FORM_WORDS:
        return words_value(spec, member);
    case FORM_PATH:
        break;
    }
    return path_value(config, key);
}

static bool needs_quotes(const char *text) {
    for (; *text; text += text_step(text))
        if (text_blank(text) || strchr("#;,", *text))
            return true;
    return false;
}

static void print_quoted(const char *text, FILE *out) {
    fputc('"', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

void config_print(const Config *config, FILE *out) {
    for (Key key = 0; key < KEY_COUNT; key++) {
        const Value value = config_value(config, key);
        if (value.kind == VALUE_ABSENT || !config_uses(config, key))
            continue;
        fprintf(out, "%s = ", config_key_name(key));
        if (CONFIG_KEYS[key].form == FORM_PATH && needs_quotes(value.text))
            print_quoted(value.text, out);
        else
            fputs(value.text, out);
        fputc('\n', out);
    }
}
