#include "config_support.h"

#include "report/json.h"

#include <math.h>

static void values_nest_and_any_bytes_stay_valid(void **state) {
    (void)state;
    char text[512] = "";
    Json json = {.out = fmemopen(text, sizeof text, "w")};
    assert_non_null(json.out);
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "reals");
    json_real(&json, NULL, 0.1);
    json_real(&json, NULL, 0.1 + 0.2);
    json_real(&json, NULL, NAN);
    json_real(&json, NULL, -INFINITY);
    json_end_array(&json);
    // After the valid characters: Latin-1, a surrogate, an overlong slash, a cut-off character.
    json_text(&json, "path", "\"\\\t\u00E9\U0001F600 \xE9 \xED\xA0\x80 \xC0\xAF \xE2\x82");
    json_flag(&json, "flag", false);
    json_end_object(&json);
    assert_int_equal(fclose(json.out), 0);
    assert_string_equal(text, "{\n"
                              "  \"empty\": [],\n"
                              "  \"reals\": [\n"
                              "    0.1,\n"
                              "    0.30000000000000004,\n"
                              "    null,\n"
                              "    null\n"
                              "  ],\n"
                              "  \"path\": \"\\\"\\\\\\u0009\u00E9\U0001F600 \\ufffd "
                              "\\ufffd\\ufffd\\ufffd \\ufffd\\ufffd \\ufffd\\ufffd\",\n"
                              "  \"flag\": false\n"
                              "}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(values_nest_and_any_bytes_stay_valid)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
