// Config files as people write them.
#include "config_support.h"

#include "config/keys.h"
#include "fuzz/config_properties.h"

#include <glob.h>

static bool read_bytes(Config *config, const char *bytes, size_t size, Error *error) {
    *config = config_defaults();
    snprintf(config->file, sizeof config->file, "a.cfg");
    return config_read_bytes(config, bytes, size, error);
}

static Config config_of(const char *bytes, size_t size) {
    Config config;
    Error error;
    if (!read_bytes(&config, bytes, size, &error))
        fail_msg("%s", error.text);
    return config;
}

static void assert_file_refused(const char *bytes, size_t size, const char *expected) {
    Config config;
    Error error;
    const bool ok = read_bytes(&config, bytes, size, &error);
    assert_refused(text_shown(bytes).text, ok, &error, expected);
}

static void assert_reads_as_sample(const char *bytes, size_t size) {
    const Config config = config_of(bytes, size);
    assert_int_equal(config.steps, 7);
    assert_int_equal(config.launch_first, FIRST_BULK);
    assert_string_equal(config.output, "a#b c.h5");
}

static void every_layout_reads_the_same(void **state) {
    (void)state;
    static const char *const files[] = {
        "steps = 7\nlaunch_first = bulk\noutput = a#b c.h5\n",
        "\uFEFFsteps=7\r\nlaunch_first=bulk\r\n\r\noutput=a#b c.h5",
        "# note\rsteps = 7\rlaunch_first = bulk\routput = a#b c.h5\r",
        "# note\u2028steps = 7\u2029launch_first = bulk\xC2\x85output = a#b c.h5",
        "\tSTEPS\t=\t7\t; note\n  Launch-First\u00A0=\u00A0BULK\u00A0# it's\noutput= a#b c.h5 #",
        "[run]\nsteps: 7\n [ more ] # note\n'launch_first': \"bulk\"\noutput: 'a#b c.h5' # 'x'",
        "# caf\xE9\nsteps\xA0= 7\nsteps = 7e0\n\uFEFFlaunch_first = bulk\noutput = \"a#b c.h5\"",
    };
    for (size_t i = 0; i < COUNT(files); i++)
        assert_reads_as_sample(files[i], strlen(files[i]));
}

static void utf16_reads_in_either_byte_order(void **state) {
    (void)state;
    const char text[] = "steps = 7\r\nlaunch_first\xA0= bulk\r\noutput = a#b c.h5\r\n";
    for (size_t big = 0; big < 2; big++) {
        char bytes[2 * sizeof text] = {0};
        bytes[big] = '\xFF';
        bytes[1 - big] = '\xFE';
        for (size_t i = 0; text[i]; i++)
            bytes[2 + 2 * i + big] = text[i];
        assert_reads_as_sample(bytes, sizeof bytes);
        assert_file_refused(bytes, sizeof bytes - 1, "save it as UTF-8");
        assert_file_refused(bytes + 2, sizeof bytes - 2, "save it as UTF-8");
    }
}

static void quotes_keep_a_comment_mark_in_a_path(void **state) {
    (void)state;
    const char text[] = "output = \"run #1 ;.h5\" # note\nrestart = it's.h5 # it's";
    const Config config = config_of(text, strlen(text));
    assert_string_equal(config.output, "run #1 ;.h5");
    assert_string_equal(config.restart_file, "it's.h5");
    assert_true(reads_back(&config));
}

static void a_refusal_names_file_line_and_key(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "a.cfg: the file has no settings"},
        {"# steps = 1\n[run]\n", "a.cfg: the file has no settings"},
        {"\r\n\r\nstpes = 1", "a.cfg:3: unknown key 'stpes'; did you mean 'steps'?"},
        {"\r\rgrid = 1,024", "a.cfg:3: grid: '1,024' is ambiguous"},
        {"steps = 1\n\nSteps = 2", "a.cfg:3: steps: given twice: as 2 here and as 1 on line 1"},
        {"grid = 8\ngrid_per_rank = 8", "a.cfg:2: grid_per_rank: grid is also set on line 1"},
        {"steps = # none", "a.cfg:1: steps: the value is empty"},
        {"steps = 1#note", "a.cfg:1: steps: '#note' trails the value"},
        {"steps = 1 // note", "'// note' trails the value"},
        {"steps = 1 fuse = 2", "'fuse = 2' trails the value"},
        {"output = a.h5 steps = 1", "'steps = 1' trails the path"},
        {"output = none;", "';' trails the path"},
        {"output = none please", "'please' trails the value"},
        {"output = 'a.h5' b", "'b' trails the value"},
        {"output = \"a.h5", "unmatched quote"},
        {"steps 1", "a.cfg:1: 'steps 1' is not a setting"},
        {"= 1", "is not a setting"},
        {"[run] steps = 1", "is not a setting"},
        {"\x1B[0m = 1", "'\\x1B[0m'"},
        {"\x89HDF\r\n", "use restart=FILE"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_file_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void limits_are_exact(void **state) {
    (void)state;
    char *bytes = allocate(CONFIG_MAX_BYTES + 2, 1);
    memset(bytes, '\n', CONFIG_MAX_BYTES + 1);
    bytes[sprintf(bytes, "%-*s", CONFIG_MAX_LINE_BYTES, "steps = 7")] = '\r';
    assert_int_equal(config_of(bytes, CONFIG_MAX_BYTES).steps, 7);
    assert_file_refused(bytes, CONFIG_MAX_BYTES + 1, "a.cfg: the file is larger than");
    bytes[CONFIG_MAX_LINE_BYTES] = ' ';
    assert_file_refused(bytes, CONFIG_MAX_BYTES, "a.cfg:1: the line is longer than");
    free(bytes);
}

static void the_command_line_replaces_either_grid(void **state) {
    (void)state;
    Error error;
    Config config = config_of("grid = 8", strlen("grid = 8"));
    assert_true(config_assign(&config, "grid_per_rank", "4", ORIGIN_COMMAND_LINE, &error));
    assert_true(config.grid[0] == 0 && !config_is_set(&config, KEY_GRID));
    assert_true(config.grid_per_rank[2] == 4 && reads_back(&config));

    config = config_of("grid_per_rank = 8", strlen("grid_per_rank = 8"));
    assert_true(config_assign(&config, "grid", "4", ORIGIN_COMMAND_LINE, &error));
    assert_true(config.grid_per_rank[0] == 0 && config.grid[2] == 4);
}

// Run from the repository's root. Each prefix is an input too.
static void the_fuzzers_corpus_keeps_its_properties(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob("tests/fuzz/corpus/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char bytes[CONFIG_MAX_LINE_BYTES];
        FILE *file = fopen(found.gl_pathv[i], "rb");
        assert_non_null(file);
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        for (size_t length = 0; length <= size; length++) {
            const char *broken = broken_property(bytes, length);
            if (broken)
                fail_msg("%zu bytes of %s break: %s", length, found.gl_pathv[i], broken);
        }
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_reads_the_same),
        cmocka_unit_test(utf16_reads_in_either_byte_order),
        cmocka_unit_test(quotes_keep_a_comment_mark_in_a_path),
        cmocka_unit_test(a_refusal_names_file_line_and_key),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(the_command_line_replaces_either_grid),
        cmocka_unit_test(the_fuzzers_corpus_keeps_its_properties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
