// One value, from text to its member of Config. Numbers follow the C locale, which is the only one
// that the program ever has: nothing calls setlocale().
#include "config/keys.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

// Short enough that a printed config, with every quote doubled, keeps within a line.
enum { PATH_MAX_BYTES = 2000 };

typedef struct {
    Config *config;
    Key key;
    const KeySpec *spec;
    const char *typed; // for messages
    Error *error;
} Parser;

static bool refuse(const Parser *parser, const char *text, const char *problem) {
    return config_refuse(parser->config, parser->key, parser->error, "'%s' %s",
                         text_shown(text).text, problem);
}

static bool refuse_with_range(const Parser *parser, const char *text, const char *problem) {
    return config_refuse(parser->config, parser->key, parser->error, "'%s' %s; use %s",
                         text_shown(text).text, problem, config_key_range(parser->key).text);
}

static bool refuse_grouping(const Parser *parser) {
    const Form form = parser->spec->form;
    const char *advice = form == FORM_COUNTS ? ", either one or three (x y z)"
                         : form == FORM_REAL || form == FORM_DURATION
                             ? ", and fractions with a point"
                             : "";
    return config_refuse(
        parser->config, parser->key, parser->error,
        "'%s' is ambiguous: it may hold a thousands separator; write numbers without one%s",
        text_shown(parser->typed).text, advice);
}

static bool refuse_trailing(const Parser *parser, const char *rest) {
    return refuse(parser, rest,
                  "trails the value; remove it, or start a comment with a blank and then #");
}

static bool means_on(const char *word) {
    return text_find(word, (const char *const[]){"on", "true", "yes", "1", ".true.", NULL}) >= 0;
}

static bool means_off(const char *word) {
    static const char *const words[] = {"off", "false", "no", "0", ".false.", "none", NULL};
    return text_find(word, words) >= 0;
}

static bool means_zero(const KeySpec *spec, const char *word) {
    if (!spec->zero)
        return false;
    return means_off(spec->zero) ? means_off(word) : text_same_name(word, spec->zero);
}

// One to three digits, then groups of exactly three, each after one of `marks`.
static bool looks_grouped(const char *text, const char *marks) {
    text += *text == '+';
    const size_t lead = strspn(text, DIGITS);
    if (lead < 1 || lead > 3 || *text == '0' || !text[lead])
        return false;
    for (text += lead; *text; text += 4)
        if (!strchr(marks, *text) || strspn(text + 1, DIGITS) != 3)
            return false;
    return true;
}

// Reads a decimal number with a point or a comma, and an exponent after e or Fortran's d.
static bool scan_number(const Parser *parser, const char *word, double *number) {
    char plain[CONFIG_MAX_LINE_BYTES + 1];
    const size_t length = strspn(word, DIGITS "+-.,eEdD");
    for (size_t i = 0; i < length; i++)
        plain[i] = (char)(word[i] == ',' ? '.' : tolower(word[i]) == 'd' ? 'e' : word[i]);
    plain[length] = '\0';
    char *end = NULL;
    *number = strtod(plain, &end) + 0.0; // adding 0 turns -0 into 0
    if (end == plain)
        return refuse_with_range(parser, word, "is not a number");
    const char *rest = word + (end - plain);
    if (!*rest)
        return true;
    // In 1/8 or 4;4;4 the rest is part of the value, so do not advise removing it as a comment.
    const bool digit_follows = isdigit((unsigned char)rest[1]);
    if (*rest == '/' && digit_follows)
        return refuse(parser, word, "is a fraction; write it as a decimal number");
    if (*rest == ';' && digit_follows && parser->spec->form == FORM_COUNTS)
        return refuse(parser, parser->typed, "has ; between numbers; write x,y,z");
    if (strchr("#;!/", *rest))
        return refuse_trailing(parser, rest);
    return refuse_with_range(parser, word, "is not a plain number: it has trailing text");
}

static bool check_range(const Parser *parser, const char *word, double number) {
    const KeySpec *spec = parser->spec;
    if (number < (double)spec->low || number > (double)spec->high ||
        (spec->above_low && number == (double)spec->low))
        return refuse_with_range(parser, word, "is out of range");
    return true;
}

static bool parse_integer(const Parser *parser, const char *word, int64_t *integer) {
    *integer = 0;
    if (means_zero(parser->spec, word))
        return true;
    if (looks_grouped(word, ".,_"))
        return refuse_grouping(parser);
    double number = 0;
    if (!scan_number(parser, word, &number) || !check_range(parser, word, number))
        return false;
    if (number != floor(number))
        return refuse_with_range(parser, word, "is not a whole number");
    if (number < 0x1p53) {
        *integer = (int64_t)number;
        return true;
    }
    char *end = NULL;
    errno = 0;
    *integer = strtoll(word, &end, 10);
    if (errno)
        return refuse_with_range(parser, word, "is out of range");
    return !*end || refuse(parser, word, "is too large to be exact; write out its digits");
}

static bool parse_real(const Parser *parser, const char *word, double *real) {
    *real = 0;
    if (means_zero(parser->spec, word))
        return true;
    if (looks_grouped(word, ",_"))
        return refuse_grouping(parser);
    return scan_number(parser, word, real) && check_range(parser, word, *real);
}

// Reads digits and the mark after them, or nothing.
static bool scan_field(const char **text, char mark, double *number) {
    const size_t length = strspn(*text, DIGITS);
    if (!length || (*text)[length] != mark)
        return false;
    *number = strtod(*text, NULL);
    *text += length + 1;
    return true;
}

// Seconds, HH:MM:SS, or Slurm's D-HH:MM:SS.
static bool parse_duration(const Parser *parser, const char *word, double *total) {
    if (!strchr(word, ':'))
        return parse_real(parser, word, total);
    if (strchr(word, ':') == strrchr(word, ':'))
        return refuse(parser, word,
                      "is ambiguous: hours and minutes, or minutes and seconds; write HH:MM:SS");
    double days = 0, hours = 0, minutes = 0, seconds = 0;
    const char *at = word;
    scan_field(&at, '-', &days);
    if (!scan_field(&at, ':', &hours) || !scan_field(&at, ':', &minutes) ||
        !scan_field(&at, '\0', &seconds) || minutes > 59 || seconds > 59)
        return refuse(parser, word, "is not a time; write HH:MM:SS, with MM and SS below 60");
    *total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
    return check_range(parser, word, *total);
}

static bool refuse_word(const Parser *parser, const char *word) {
    static const char *const aliases[][2] = {
        {"gpu", "cuda"},    {"float", "single"}, {"float32", "single"}, {"fp32", "single"},
        {"fp64", "double"}, {"low", "inverted"}, {"float64", "double"}, {"openmp", "cpu"},
    };
    const char *const *words = parser->spec->words;
    int meant = text_nearest(word, words);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (text_same_name(word, aliases[i][0]) && text_find(aliases[i][1], words) >= 0)
            meant = text_find(aliases[i][1], words);
    if (meant < 0)
        return refuse_with_range(parser, word, "is not a choice");
    return refuse_with_range(
        parser, word, text_format("is not a choice (did you mean '%s'?)", words[meant]).text);
}

static bool parse_word(const Parser *parser, const char *word, int *index) {
    const char *const *words = parser->spec->words;
    const char *off = text_find("none", words) >= 0 ? "none" : "off";
    *index = text_find(means_on(word) ? "on" : means_off(word) ? off : word, words);
    return *index >= 0 || refuse_word(parser, word);
}

static bool parse_single(const Parser *parser, char *text, void *member) {
    if (looks_grouped(text, " "))
        return refuse_grouping(parser);
    char *rest = strchr(text, ' ');
    if (rest)
        return refuse_trailing(parser, text_trim(rest));
    int64_t integer = 0;
    int index = 0;
    switch (parser->spec->form) {
    case FORM_REAL:
        return parse_real(parser, text, member);
    case FORM_DURATION:
        return parse_duration(parser, text, member);
    case FORM_COUNT:
        return parse_integer(parser, text, member);
    case FORM_INT:
        if (!parse_integer(parser, text, &integer))
            return false;
        *(int *)member = (int)integer;
        return true;
    default:
        if (!parse_word(parser, text, &index))
            return false;
        if (parser->spec->form == FORM_SWITCH)
            *(bool *)member = index;
        else
            *(int *)member = index;
        return true;
    }
}

// Cuts at blanks and at single marks. Returns how many items there are, or -1 if one is empty.
enum { MOST_ITEMS = 9 };
static int split_items(char *text, const char *marks, const char *items[MOST_ITEMS]) {
    int count = 0;
    for (bool more = true; more; count++) {
        char *end = text + strcspn(text, marks);
        if (end == text)
            return -1;
        if (count < MOST_ITEMS)
            items[count] = text;
        more = *end;
        text = end + strspn(end, " ");
        if (*text && strchr(marks, *text))
            text += 1 + strspn(text + 1, " ");
        *end = '\0';
    }
    return count;
}

// In 1,024,512 the leading zero suggests one number with separators. 1,128,128 is a triple.
static bool items_look_grouped(const char *const items[MOST_ITEMS], int count) {
    for (int i = 1; i < count && i < MOST_ITEMS; i++) {
        const bool group = strlen(items[i]) == 3 && strspn(items[i], DIGITS) == 3;
        const bool after_lead = *items[i - 1] != '0' && strlen(items[i - 1]) <= 3;
        if (group && after_lead && (*items[i] == '0' || (count != AXES && !items[i - 1][1])))
            return true;
    }
    return false;
}

static bool parse_triple(const Parser *parser, char *text, void *member) {
    const bool numbers = parser->spec->form == FORM_COUNTS;
    const size_t last = strlen(text) - 1;
    if ((*text == '[' && text[last] == ']') || (*text == '(' && text[last] == ')')) {
        text[last] = '\0';
        text = text_trim(text + 1);
    }
    if (numbers && text[0] == '0' && tolower((unsigned char)text[1]) == 'x' &&
        !strpbrk(text + 2, "xX"))
        return refuse(parser, parser->typed, "looks hexadecimal; write decimal numbers");
    const char *items[MOST_ITEMS];
    const int count = split_items(text, numbers ? " ,xX*" : " ,", items);
    if (count < 0)
        return refuse(parser, parser->typed,
                      "has a separator with no value beside it; write one value, or three: x,y,z");
    if (numbers && items_look_grouped(items, count))
        return refuse_grouping(parser);
    if (count != 1 && count != AXES)
        return config_refuse(parser->config, parser->key, parser->error,
                             "'%s' has %d values, so one is missing or there is trailing text; "
                             "write three (x y z), or one for all axes",
                             text_shown(parser->typed).text, count);
    for (int axis = 0; axis < AXES; axis++) {
        const char *item = items[count == AXES ? axis : 0];
        if (numbers ? !parse_integer(parser, item, (int64_t *)member + axis)
                    : !parse_word(parser, item, (int *)member + axis))
            return false;
    }
    return true;
}

// Turns quotes and Unicode blanks into spaces, and Unicode times and minus signs into x and -.
static bool make_plain(const Parser *parser, char *text) {
    int quotes = 0;
    char *to = text;
    for (const char *from = text; *from;) {
        const size_t step = text_step(from);
        quotes += text_quote(from) > 0;
        if (text_blank(from) || text_quote(from))
            *to++ = ' ';
        else if (!strncmp(from, "\u00D7", step) && step > 1)
            *to++ = 'x';
        else if (!strncmp(from, "\u2212", step) && step > 1)
            *to++ = '-';
        else
            to = (char *)memmove(to, from, step) + step;
        from += step;
    }
    *to = '\0';
    return quotes % 2 == 0 || refuse(parser, parser->typed, "has an unmatched quote; remove it");
}

static bool unquote_path(const Parser *parser, char *text) {
    char *close = text_closing_quote(text);
    if (!close)
        return refuse(parser, text, "has an unmatched quote; close it");
    if (close[text_quote(close)])
        return refuse_trailing(parser, text_trim(close + text_quote(close)));
    const char quote = *text;
    const bool straight = text_quote(text) == 1;
    char *to = text;
    for (const char *from = text + text_quote(text); from < close; from++) {
        from += straight && *from == quote;
        *to++ = *from;
    }
    *to = '\0';
    return true;
}

// A path may hold blanks, so only the usual extensions and closing marks show where junk begins.
static const char *junk_after_path(const char *path) {
    static const char *const extensions[] = {".h5", ".hdf5"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *end = strcasestr(path, extensions[i]);
        end = end ? end + strlen(extensions[i]) : "";
        if (*end && (text_blank(end) || strchr("#;,", *end)))
            return end + text_blank(end);
    }
    const char *last = path + strlen(path) - 1;
    return strchr(";,", *last) ? last : NULL;
}

static bool store_dataset(const Parser *parser, char *path, Dataset *dataset) {
    char *colon = NULL;
    for (char *at = strstr(path, ":/"); at; at = strstr(at + 1, ":/"))
        colon = at;
    if (!colon && !strpbrk(path, "./:"))
        return refuse_word(parser, path);
    if (!colon || colon == path || !colon[2])
        return refuse(parser, path, "needs both a file and a dataset, as in volume.h5:/density");
    *colon = '\0';
    snprintf(dataset->file, PATH_BYTES, "%s", path);
    snprintf(dataset->name, PATH_BYTES, "%s", colon + 1);
    return true;
}

// `word` is negative for a file.
static bool store_field(const Parser *parser, char *path, int word) {
    Config *config = parser->config;
    const bool initial = parser->key == KEY_INITIAL;
    Dataset *dataset = initial ? &config->initial_source : &config->speed_source;
    dataset->file[0] = dataset->name[0] = '\0';
    if (word < 0 && !store_dataset(parser, path, dataset))
        return false;
    if (initial)
        config->initial = word < 0 ? INITIAL_FILE : (Initial)word;
    else
        config->speed = word < 0 ? SPEED_FILE : (Speed)word;
    return true;
}

static bool parse_path(const Parser *parser, char *path) {
    Config *config = parser->config;
    if (strlen(path) > PATH_MAX_BYTES)
        return config_refuse(config, parser->key, parser->error,
                             "the path is longer than the limit of %s bytes; use a shorter one",
                             text_count(PATH_MAX_BYTES).text);
    if (text_quote(path))
        return refuse(parser, path, "starts with a quote; put ./ before a name that does");

    const int word = text_find(means_off(path) ? "none" : path, parser->spec->words);
    if (parser->key == KEY_INITIAL || parser->key == KEY_SPEED)
        return store_field(parser, path, word);
    if (word < 0 && (means_on(path) || text_same_name(path, "auto")))
        return refuse_with_range(parser, path, "is not a choice (for a file, put ./ before it)");
    if (parser->key == KEY_RESTART)
        config->restart = word < 0 ? RESTART_FILE : (Restart)word;
    snprintf(parser->key == KEY_RESTART ? config->restart_file : config->output, PATH_BYTES, "%s",
             word < 0 ? path : "");
    return true;
}

static bool strip_path(const Parser *parser, char *text) {
    if (text_quote(text))
        return unquote_path(parser, text);
    if (!*text || parser->config->origin[parser->key] <= 0)
        return true; // on the command line, the shell has shown where the value ends
    for (const char *const *word = parser->spec->words; *word; word++) {
        const size_t length = strlen(*word);
        if (!strncasecmp(text, *word, length) && text_blank(text + length) && !strchr(text, '.'))
            return refuse_trailing(parser, text_trim(text + length));
    }
    const char *junk = junk_after_path(text);
    return !junk ||
           refuse(parser, junk, "trails the path; remove it, or put the whole path in quotes");
}

bool config_parse_value(Config *config, Key key, const char *value, Error *error) {
    const Parser parser = {config, key, &CONFIG_KEYS[key], value, error};
    char copy[CONFIG_MAX_LINE_BYTES + 1];
    if (snprintf(copy, sizeof copy, "%s", value) > CONFIG_MAX_LINE_BYTES)
        return config_refuse(config, key, error, "the value is longer than the limit of %s bytes",
                             text_count(CONFIG_MAX_LINE_BYTES).text);
    for (const char *at = copy; *at; at += text_step(at))
        if (text_line_end(at))
            return refuse(&parser, value, "holds a line break; remove it");

    const Form form = parser.spec->form;
    char *text = text_trim(copy);
    if (form == FORM_PATH ? !strip_path(&parser, text) : !make_plain(&parser, text))
        return false;
    text = text_trim(text);
    if (!*text)
        return config_refuse(config, key, error, "the value is empty; use %s, or leave the key out",
                             config_key_range(key).text);
    void *member = (char *)config + parser.spec->offset;
    if (form == FORM_PATH)
        return parse_path(&parser, text);
    if (form == FORM_COUNTS || form == FORM_WORDS)
        return parse_triple(&parser, text, member);
    return parse_single(&parser, text, member);
}
