#include "report/tune_report.h"

#include "io/replace.h"
#include "io/sealed_text.h"
#include "report/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The keys that a search chooses, in the order of its outputs.
static const Key CHOSEN[] = {KEY_PROCESS_GRID, KEY_TRANSPORT, KEY_GRAPH,      KEY_FUSE,
                             KEY_EXCHANGE,     KEY_SCHEDULE,  KEY_RESERVE_SMS};

Config tune_undecided(const Config *config) {
    Config plain = *config;
    memset(plain.process_grid, 0, sizeof plain.process_grid);
    plain.transport = TRANSPORT_AUTO;
    plain.graph = CHOICE_AUTO;
    plain.fuse = 1;
    plain.exchange = ROUTING_DIRECT;
    plain.schedule = SCHEDULE_OVERLAP;
    plain.reserve_sms = 0;
    return plain;
}

Prose tune_describe(const Config *config) {
    Prose words = {0};
    for (size_t i = 0; i < COUNT_OF(CHOSEN); i++)
        prose_add(&words, "%s%s=%s", i ? " " : "", config_key_name(CHOSEN[i]),
                  config_value(config, CHOSEN[i]).text);
    return words;
}

bool tune_prepare_file(Ranking *ranking, const Config *config, Error *error) {
    ranking->path = output_stem(config->output[0] ? config->output : "haloapp.h5", ".tuned.cfg");
    if (!replace_check_text(config, ranking->path.text, error))
        return false;
    Error cause;
    StagedFile *trial = staged_file_create(ranking->path.text, &cause);
    if (trial) {
        staged_file_clear_stale(trial);
        staged_file_free(trial);
        return true;
    }
    config_refuse(config, KEY_OUTPUT, error, "%s; choose another output name", cause.text);
    error->status = cause.status;
    return false;
}

#define OPENING "# Written by haloapp --tune"

// To be freed.
static char *config_text(Phrase heading, const Config *config) {
    char *text = NULL;
    FILE *out = text_stream_open(&text);
    fputs(heading.text, out);
    config_print(config, out);
    text_stream_close(out);
    return text;
}

static char *tuned_text(const Ranking *ranking, const Config *best) {
    Config stored = *best;
    // On the command line it is meant for this file, not for every run that reads the file.
    stored.overwrite &= best->origin[KEY_OVERWRITE] != ORIGIN_COMMAND_LINE;
    const Phrase heading = text_format(
        OPENING " for %d rank%s, where a step took %.3g s%s.\n# " BLANK_SEAL "\n", ranking->ranks,
        ranking->ranks > 1 ? "s" : "", ranking->candidates[0].seconds_per_step,
        config_emulates_link(best) ? " on an emulated link" : "");
    return config_text(heading, &stored);
}

// What a search was for: the ranks, and every setting that it does not choose.
static char *subject_of(const Ranking *ranking, const Config *best) {
    Config given = tune_undecided(best);
    given.overwrite = false;
    return config_text(text_format("%d\n", ranking->ranks), &given);
}

static bool commit(const StagedFile *file, const Config *best, const char *subject, Error *error) {
    const char *path = file->path;
    const NameLock lock = name_lock(path);
    const FileStamp seen = path_stamp(path);
    const bool superseded = sealed_text_is_intact(path, subject) ||
                            (best->overwrite && file_starts_with(path, OPENING));
    const bool ok = replace_file(
        file, seen, superseded ? "" : "was edited, or is for other settings or ranks", error);
    name_unlock(&lock);
    return ok;
}

bool tune_write_file(const Ranking *ranking, Error *error) {
    const Config *best = &ranking->candidates[0].config;
    StagedFile *file = staged_file_name(ranking->path.text, error);
    if (!file)
        return false;
    char *text = tuned_text(ranking, best), *subject = subject_of(ranking, best);
    const bool ok = sealed_text_write(file->temporary, text, subject, error) &&
                    staged_file_flush(file, error) && commit(file, best, subject, error);
    free(text);
    free(subject);
    staged_file_free(file);
    return ok;
}

static double gcells_per_s(const Ranking *ranking, const Candidate *candidate) {
    return (double)ranking->values / candidate->seconds_per_step / 1e9;
}

static const char *const OUTCOMES[] = {"passed", "failed", "skipped"};

static void print_row(const Ranking *ranking, int place) {
    const Candidate *candidate = &ranking->candidates[place];
    const bool passed = candidate->outcome == OUTCOME_PASSED;
    printf("%3s", passed ? text_count(place + 1).text : "-");
    for (size_t i = 0; i < COUNT_OF(CHOSEN); i++) {
        const Value value = config_value(&candidate->config, CHOSEN[i]);
        const int width = (int)strlen(config_key_name(CHOSEN[i])); // of the column's heading
        printf("  %*s", value.kind == VALUE_INTEGER ? width : -width, value.text);
    }
    if (!passed) {
        printf("  %s: %s\n", OUTCOMES[candidate->outcome], candidate->why.text);
        return;
    }
    printf("  %11.2f  %6s  %8.3f  %6.2fx\n", 1e6 * candidate->seconds_per_step,
           isnan(candidate->spread) ? "-" : text_format("%.0f%%", 100 * candidate->spread).text,
           gcells_per_s(ranking, candidate),
           candidate->seconds_per_step / ranking->candidates[0].seconds_per_step);
}

static bool lead_is_within_noise(const Ranking *ranking) {
    const Candidate *first = ranking->candidates, *second = first + 1;
    return ranking->count > 1 && second->outcome == OUTCOME_PASSED &&
           second->seconds_per_step / first->seconds_per_step - 1 <
               (first->spread + second->spread) / 2;
}

void tune_print(const Ranking *ranking) {
    const Config *best = &ranking->candidates[0].config;
    printf("Tuned %s%s in %s precision on %d rank%s, backend %s%s: %d candidate%s in %.0f s\n\n",
           best->equation == EQUATION_DIFFUSION
               ? ""
               : text_format("%s with ", EQUATION_NAMES[best->equation]).text,
           config_word(KEY_STENCIL, best->stencil), config_word(KEY_PRECISION, best->precision),
           ranking->ranks, ranking->ranks > 1 ? "s" : "", config_word(KEY_BACKEND, best->backend),
           config_emulates_link(best) ? ", emulated link" : "", ranking->count,
           ranking->count > 1 ? "s" : "", ranking->seconds);
    puts("     process_grid  transport  graph  fuse  exchange  schedule  reserve_sms  us per step  "
         "spread   GCell/s  vs best");
    for (int place = 0; place < ranking->count; place++)
        print_row(ranking, place);
    putchar('\n');
    if (lead_is_within_noise(ranking))
        puts("The first two differ by less than their spread: either may be the faster.");
    if (!ranking->complete)
        puts("Time ran out with choices untried; set the keys you are sure of, and tune again.");
    if (ranking->path.text[0])
        printf("Each timed candidate passed the halo check, with one checksum after %" PRId64
               " steps.\nWrote %s\n",
               ranking->check_steps, ranking->path.text);
}

static void print_candidate(Json *json, const Ranking *ranking, const Candidate *candidate) {
    json_begin_object(json, NULL);
    for (size_t i = 0; i < COUNT_OF(CHOSEN); i++)
        json_value(json, config_key_name(CHOSEN[i]), config_value(&candidate->config, CHOSEN[i]));
    json_text(json, "outcome", OUTCOMES[candidate->outcome]);
    json_real(json, "seconds_per_step", candidate->seconds_per_step);
    json_real(json, "spread", candidate->spread);
    json_real(json, "gcells_per_s", gcells_per_s(ranking, candidate));
    const bool passed = candidate->outcome == OUTCOME_PASSED;
    json_text(json, "checksum", passed ? text_format("%016" PRIx64, ranking->checksum).text : NULL);
    json_text(json, "reason", passed ? NULL : candidate->why.text);
    json_end_object(json);
}

void tune_print_json(const Ranking *ranking) {
    const Config *best = &ranking->candidates[0].config;
    Json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_integer(&json, "ranks", ranking->ranks);
    json_flag(&json, "emulated", config_emulates_link(best));
    json_flag(&json, "complete", ranking->complete);
    json_real(&json, "seconds", ranking->seconds);
    json_integer(&json, "check_steps", ranking->check_steps);
    json_text(&json, "tuned_file", ranking->path.text[0] ? ranking->path.text : NULL);
    json_begin_array(&json, "candidates");
    for (int place = 0; place < ranking->count; place++)
        print_candidate(&json, ranking, &ranking->candidates[place]);
    json_end_array(&json);
    json_config(&json, best);
    json_end_object(&json);
}
