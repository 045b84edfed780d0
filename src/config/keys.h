// The table of keys, for the files that read and print settings. Others use config.h.
#pragma once

#include "config/config.h"
#include "util/prose.h"

// How a value is written, and with that the type of its member in Config.
typedef enum {
    FORM_INT,      // int
    FORM_COUNT,    // int64_t
    FORM_COUNTS,   // int64_t[AXES]
    FORM_REAL,     // double
    FORM_DURATION, // double
    FORM_SWITCH,   // bool
    FORM_WORD,     // an enum
    FORM_WORDS,    // an enum per axis
    FORM_PATH,     // `output`, `restart`, `initial` and `speed`: a word or a file
} Form;

typedef struct {
    const char *name;
    Form form;
    size_t offset;
    const char *default_text; // as a user would write it; NULL: unset
    const char *help;
    const char *const *words; // in the order of the enum
    int64_t low, high;
    bool above_low;    // `low` itself is out of range
    const char *zero;  // a word that stands for 0
    const char *other; // what a FORM_PATH takes besides its words
} KeySpec;

extern const KeySpec CONFIG_KEYS[KEY_COUNT];

// What a key takes, such as "1 to 64" or "double or single".
Prose config_key_range(Key key);

// The stability limit, rounded down to four decimals so that it can be typed back.
double config_typed_limit(EquationKind equation, Stencil stencil);

// The part of config_validate() that depends on the equation.
bool config_check_equation(const Config *config, Error *error);

// KEY_COUNT if there is none of that name.
Key config_find_key(const char *name);

// Parses `value` into the key's member. Messages name config->origin[key] as the place.
bool config_parse_value(Config *config, Key key, const char *value, Error *error);

// Takes one setting from a line of the file or from the command line, which overrides the file.
// Refuses a setting that contradicts an earlier one from the same place.
bool config_assign(Config *config, const char *name, const char *value, int origin, Error *error);

// Bad input, as "FILE:LINE: ..." or "command line: ...". Always false.
bool config_refuse_at(const Config *config, int origin, Error *error, const char *format, ...)
    PRINTF_LIKE(4, 5);
