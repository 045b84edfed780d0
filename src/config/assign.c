// Defaults, and assigning a value to a key.
#include "config/keys.h"

#include <string.h>

Config config_defaults(void) {
    Config config;
    memset(&config, 0, sizeof config); // the padding too: these bytes are broadcast
    Error error;
    for (Key key = 0; key < KEY_COUNT; key++) {
        const char *default_text = CONFIG_KEYS[key].default_text;
        if (default_text && !config_parse_value(&config, key, default_text, &error))
            fatal("bad default: %s", error.text);
    }
    return config;
}

// What other codes call our keys.
static const char *key_known_as(const char *name) {
    static const struct {
        const char *name;
        Key key;
    } aliases[] = {
        {"nx", KEY_GRID},
        {"ny", KEY_GRID},
        {"nz", KEY_GRID},
        {"size", KEY_GRID},
        {"cells", KEY_GRID},
        {"iterations", KEY_STEPS},
        {"iters", KEY_STEPS},
        {"nt", KEY_STEPS},
        {"dt", KEY_ALPHA},
        {"dtype", KEY_PRECISION},
        {"bc", KEY_BOUNDARY},
        {"ghosts", KEY_HALO_DEPTH},
        {"device", KEY_BACKEND},
        {"overlap", KEY_SCHEDULE},
        {"checkpoint", KEY_SNAPSHOT_EVERY},
        {"walltime", KEY_TIME_LIMIT},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (text_same_name(name, aliases[i].name))
            return config_key_name(aliases[i].key);

    const char *names[KEY_COUNT + 1] = {NULL};
    for (Key key = 0; key < KEY_COUNT; key++)
        names[key] = config_key_name(key);
    const int nearest = text_nearest(name, names);
    return nearest < 0 ? NULL : names[nearest];
}

static bool refuse_unknown_key(const Config *config, const char *name, int origin, Error *error) {
    const char *meant = key_known_as(name);
    Phrase fix = {"haloapp --help lists the keys"};
    if (text_find(name, (const char *const[]){"ranks", "np", "nprocs", NULL}) >= 0)
        fix = (Phrase){"the launcher sets the rank count, as in mpirun -np 8"};
    else if (text_same_name(name, "threads"))
        fix = (Phrase){"the environment variable OMP_NUM_THREADS sets the threads"};
    else if (meant)
        fix = text_format("did you mean '%s'?", meant);
    return config_refuse_at(config, origin, error, "unknown key '%s'; %s", text_shown(name).text,
                            fix.text);
}

// `grid` and `grid_per_rank` replace each other. For any other key, returns that key.
static Key alternative_to(Key key) {
    return key == KEY_GRID ? KEY_GRID_PER_RANK : key == KEY_GRID_PER_RANK ? KEY_GRID : key;
}

static bool store(Config *config, Key key, const char *value, int origin, Error *error) {
    config->origin[key] = origin;
    if (!config_parse_value(config, key, value, error))
        return false;
    const Key other = alternative_to(key);
    if (other != key) {
        memset(other == KEY_GRID ? config->grid : config->grid_per_rank, 0, sizeof config->grid);
        config->origin[other] = ORIGIN_DEFAULT;
    }
    // These defaults follow other keys.
    if (!config_is_set(config, KEY_STEPS))
        config->steps = config_traits(config)->converges ? MAX_STEPS : 100;
    if (!config_is_set(config, KEY_INITIAL))
        config->initial = config_traits(config)->converges ? INITIAL_RANDOM : INITIAL_MODES;
    if (!config_is_set(config, KEY_TOLERANCE))
        config->tolerance = config->precision == PRECISION_SINGLE ? 1e-5 : 1e-10;
    return true;
}

bool config_set(Config *config, const char *key, const char *value, Error *error) {
    const Key found = config_find_key(key);
    if (found == KEY_COUNT)
        return refuse_unknown_key(config, key, ORIGIN_COMMAND_LINE, error);
    return store(config, found, value, ORIGIN_COMMAND_LINE, error);
}

static bool same_place(int earlier, int origin) {
    return earlier != ORIGIN_DEFAULT && (earlier > 0) == (origin > 0);
}

static Phrase earlier_place(int origin) {
    return origin > 0 ? text_format("on line %d", origin) : (Phrase){"before it"};
}

bool config_assign(Config *config, const char *name, const char *value, int origin, Error *error) {
    const Key key = config_find_key(name);
    if (key == KEY_COUNT)
        return refuse_unknown_key(config, name, origin, error);
    const Key other = alternative_to(key);
    const int earlier = config->origin[other];
    if (other != key && same_place(earlier, origin))
        return config_refuse_at(config, origin, error,
                                "%s: %s is also set %s; keep grid for a fixed global size, or "
                                "grid_per_rank for a fixed size per rank",
                                config_key_name(key), config_key_name(other),
                                earlier_place(earlier).text);

    const int first = config->origin[key];
    if (!same_place(first, origin))
        return store(config, key, value, origin, error);
    const Value before = config_value(config, key);
    if (!store(config, key, value, origin, error))
        return false;
    const Value after = config_value(config, key);
    if (strcmp(before.text, after.text) != 0)
        return config_refuse(config, key, error, "given twice: as %s here and as %s %s; keep one",
                             text_shown(after.text).text, text_shown(before.text).text,
                             earlier_place(first).text);
    return true;
}

static bool ends_with(const char *name, size_t length, const char *ending) {
    const size_t size = strlen(ending);
    return length > size && !strncmp(name + length - size, ending, size);
}

Path output_stem(const char *output, const char *suffix) {
    // Every stem is taken by some STEM.h5, so the other names need a mark, which no such stem has.
    static const char EXTENSION[] = ".h5", MARK[] = ".files";
    const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
    const size_t length = strlen(name), cut = strlen(EXTENSION);
    const bool plain = ends_with(name, length, EXTENSION) && !ends_with(name, length - cut, MARK);
    Path path;
    snprintf(path.text, sizeof path.text, "%.*s%s%s", (int)(strlen(output) - (plain ? cut : 0)),
             output, plain ? "" : MARK, suffix);
    return path;
}
