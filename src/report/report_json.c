#include "report/json.h"
#include "report/report.h"

static void print_phase(Json *json, const char *name, const PhaseSpread *spread) {
    if (spread->slowest_rank < 0) {
        json_text(json, name, NULL);
        return;
    }
    json_begin_object(json, name);
    json_real(json, "min", spread->min);
    json_real(json, "mean", spread->mean);
    json_real(json, "max", spread->max);
    json_integer(json, "slowest_rank", spread->slowest_rank);
    json_end_object(json);
}

static void print_level(Json *json, const LevelFigures *level) {
    json_begin_object(json, NULL);
    json_integer(json, "level", level->level);
    json_value(json, "grid",
               (Value){VALUE_TRIPLE, {level->grid[0], level->grid[1], level->grid[2]}, 0, ""});
    json_value(json, "box",
               (Value){VALUE_TRIPLE, {level->box[0], level->box[1], level->box[2]}, 0, ""});
    json_flag(json, "whole", level->whole);
    json_integer(json, "messages", level->messages);
    json_integer(json, "message_bytes", level->message_bytes);
    json_integer(json, "gathered_bytes", level->gathered_bytes);
    json_real(json, "compute_seconds", level->compute_seconds);
    json_real(json, "exchange_seconds", level->exchange_seconds);
    json_end_object(json);
}

static void print_finding(Json *json, const Finding *finding) {
    json_begin_object(json, NULL);
    json_text(json, "code", finding->code);
    json_text(json, "text", finding->text);
    json_begin_array(json, "ranks");
    for (int i = 0; i < finding->rank_count; i++)
        json_integer(json, NULL, finding->ranks[i]);
    json_end_array(json);
    json_begin_array(json, "hosts");
    for (int i = 0; i < finding->rank_count; i++)
        json_text(json, NULL, finding->hosts[i]);
    json_end_array(json);
    json_end_object(json);
}

static void print_check(Json *json, const Check *check) {
    json_begin_object(json, NULL);
    json_flag(json, "passed", check->passed);
    json_flag(json, "counted", check->counted);
    json_text(json, "text", check->text);
    json_end_object(json);
}

void report_print_json(const Config *config, const Results *results) {
    Json json = {.out = stdout};
    json_begin_object(&json, NULL);
    for (const char *const *key = SUMMARY_KEYS; *key; key++)
        json_value(&json, *key, summary_value(&results->summary, *key));

    json_begin_object(&json, "phases");
    for (Phase phase = 0; phase < PHASES; phase++)
        print_phase(&json, PHASE_NAMES[phase], &results->phases[phase]);
    json_end_object(&json);

    json_begin_array(&json, "levels");
    for (int i = 0; i < results->level_count; i++)
        print_level(&json, &results->levels[i]);
    json_end_array(&json);

    json_begin_array(&json, "findings");
    for (int i = 0; i < results->finding_count; i++)
        print_finding(&json, &results->findings[i]);
    json_end_array(&json);

    json_begin_array(&json, "checks");
    for (int i = 0; i < results->check_count; i++)
        print_check(&json, &results->checks[i]);
    json_end_array(&json);

    json_config(&json, config);
    json_end_object(&json);
    fflush(stdout);
}
