// --tune: from the defaults, changes one choice at a time and moves to whatever is faster, until no
// single change is left untried or the time is up.
#include "app/tune.h"

#include "app/job.h"
#include "app/tune_trial.h"
#include "grid/decomposition.h"
#include "io/input.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KNOB_FUSE, KNOB_ROUTE, KNOB_SPLIT, KNOBS };
enum { MOST_OPTIONS = 6, MOST_CANDIDATES = MAX_FUSE * MOST_OPTIONS * MOST_OPTIONS };

// The next candidate may take this much longer than any so far.
static const double DEFAULT_BUDGET_SECONDS = 60, LONGEST_MARGIN = 1.5;

// A graph depends on the transport, so the two are one knob.
typedef struct {
    TransportKind transport;
    Choice graph;
} Route;

// An option of each knob.
typedef struct {
    int option[KNOBS];
} Point;

// Each knob's options start with the default, and go on with the most promising.
typedef struct {
    int options[KNOBS];
    int fuse[MAX_FUSE];
    Route route[MOST_OPTIONS];
    int64_t split[MOST_OPTIONS][AXES];

    Point best;
    bool tried[MAX_FUSE][MOST_OPTIONS][MOST_OPTIONS];
} Search;

static void list_fuses(Search *search, const Config *config) {
    static const int all[MAX_FUSE] = {1, 4, 2, 3};
    for (int i = 0; i < MAX_FUSE; i++)
        if (all[i] == config->fuse || !config_is_set(config, KEY_FUSE))
            search->fuse[search->options[KNOB_FUSE]++] = all[i];
}

static void list_routes(Search *search, const Config *config, bool sends) {
    static const Route all[] = {
        {TRANSPORT_AUTO, CHOICE_OFF}, {TRANSPORT_AUTO, CHOICE_ON},    {TRANSPORT_MPI, CHOICE_OFF},
        {TRANSPORT_IPC, CHOICE_ON},   {TRANSPORT_STAGED, CHOICE_OFF}, {TRANSPORT_IPC, CHOICE_OFF},
        {TRANSPORT_NCCL, CHOICE_ON},  {TRANSPORT_NCCL, CHOICE_OFF},
    };
    const bool open = config->transport == TRANSPORT_AUTO && sends;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        Config trial = *config;
        trial.transport = all[i].transport;
        trial.graph = all[i].graph;
        Error ignored;
        if ((open ? trial.transport != TRANSPORT_AUTO : trial.transport == config->transport) &&
            (config->graph == CHOICE_AUTO || trial.graph == config->graph) &&
            config_validate(&trial, &ignored))
            search->route[search->options[KNOB_ROUTE]++] = all[i];
    }
}

static bool search_create(Search *search, Ranking *ranking, const Config *config, Error *error) {
    Config resolved = *config;
    resolved.graph = CHOICE_AUTO; // a graph rules out `transport = auto`, but not a search
    Decomposition split;
    if (!decomposition_create(&split, &resolved, job_ranks(), NULL, error))
        return false;
    ranking->values = box_cells(box_of_size(split.grid)) * config->variables;
    list_fuses(search, config);
    list_routes(search, config, decomposition_sends(&split, config));
    decomposition_free(&split);
    // With `grid_per_rank`, another split would be another global grid.
    const int most = config_grid_key(config) == KEY_GRID ? MOST_OPTIONS : 1;
    search->options[KNOB_SPLIT] =
        decomposition_choices(config, job_ranks(), search->split, most, error);
    return true;
}

// Finds an untried point that differs from the best in at most one knob. It takes the knobs in
// turn, so that a problem with time for only a few candidates still tries each.
static bool take_next(Search *search, Point *point) {
    for (int option = 0; option < MOST_OPTIONS; option++)
        for (int knob = 0; knob < KNOBS; knob++) {
            if (option >= search->options[knob])
                continue;
            *point = search->best;
            point->option[knob] = option;
            const int *at = point->option;
            bool *tried = &search->tried[at[KNOB_FUSE]][at[KNOB_ROUTE]][at[KNOB_SPLIT]];
            if (!*tried) {
                *tried = true;
                return true;
            }
        }
    return false;
}

static Candidate candidate_at(const Search *search, Point point) {
    const Route route = search->route[point.option[KNOB_ROUTE]];
    Candidate candidate = {.transport = route.transport,
                           .graph = route.graph,
                           .fuse = search->fuse[point.option[KNOB_FUSE]]};
    memcpy(candidate.process_grid, search->split[point.option[KNOB_SPLIT]],
           sizeof candidate.process_grid);
    return candidate;
}

static Phrase describe(const Candidate *candidate) {
    return text_format("process_grid=%s transport=%s graph=%s fuse=%d",
                       text_triple(candidate->process_grid).text,
                       config_word(KEY_TRANSPORT, candidate->transport),
                       config_word(KEY_GRAPH, candidate->graph), candidate->fuse);
}

// Keeps the ranking in order, earlier candidates before equal later ones. Returns the place.
static int rank_candidate(Ranking *ranking, const Candidate *candidate) {
    int place = ranking->count++;
    for (; place > 0; place--) {
        const Candidate *above = &ranking->candidates[place - 1];
        if (candidate->outcome >= above->outcome &&
            !(candidate->seconds_per_step < above->seconds_per_step))
            break;
        ranking->candidates[place] = *above;
    }
    ranking->candidates[place] = *candidate;
    return place;
}

static void search_run(Search *search, Ranking *ranking, const Command *command,
                       const Machine *machine, double budget) {
    const double start = clock_now();
    double longest = 0;
    Reference reference = {0};
    Point point;
    while (take_next(search, &point)) {
        if (reference.steps && ranking->seconds + LONGEST_MARGIN * longest > budget)
            return;
        Candidate candidate = candidate_at(search, point);
        if (job_rank() == 0 && !command->quiet)
            fprintf(stderr, "tune: %2.0f s, trying %s\n", ranking->seconds,
                    describe(&candidate).text);
        tune_trial(&candidate, &command->config, machine, &reference);
        if (rank_candidate(ranking, &candidate) == 0 && candidate.outcome == OUTCOME_PASSED)
            search->best = point;
        const double elapsed = job_max(clock_now() - start);
        longest = fmax(longest, elapsed - ranking->seconds);
        ranking->seconds = elapsed;
        ranking->check_steps = reference.steps;
    }
    ranking->complete = true;
}

// A wrong field casts doubt on the whole machine, so then no winner is written.
static bool all_are_right(const Ranking *ranking, Error *error) {
    for (int place = 0; place < ranking->count; place++) {
        const Candidate *candidate = &ranking->candidates[place];
        if (candidate->outcome == OUTCOME_FAILED)
            return error_set(error, STATUS_WRONG_RESULT,
                             "verification failed for %s, so no config was written: %s",
                             describe(candidate).text, candidate->why.text);
    }
    return true;
}

static bool conclude(Ranking *ranking, const Command *command, Error *error) {
    const Candidate *winner = &ranking->candidates[0];
    if (winner->outcome == OUTCOME_SKIPPED) {
        *error = winner->why;
        return false;
    }
    const Config best = tune_apply(&command->config, winner);
    const bool ok = all_are_right(ranking, error) &&
                    job_agree(job_rank() != 0 || tune_write_file(ranking, &best, error), error);
    if (!ok)
        ranking->path[0] = '\0';
    if (job_rank() == 0 && command->json)
        tune_print_json(ranking, &best);
    else if (job_rank() == 0 && !command->quiet)
        tune_print(ranking, &best);
    return ok;
}

static bool read_budget(double *seconds, Error *error) {
    const char *text = getenv("HALOAPP_TUNE_SECONDS");
    char *end = NULL;
    *seconds = text ? strtod(text, &end) : DEFAULT_BUDGET_SECONDS;
    return !text || (!*end && *seconds > 0) ||
           error_set(error, STATUS_BAD_INPUT,
                     "HALOAPP_TUNE_SECONDS is '%s'; use a number of seconds above 0, or unset it",
                     text_shown(text).text);
}

bool tune_command(Command *command, Error *error) {
    Config *config = &command->config;
    Ranking ranking = {.ranks = job_ranks()};
    double budget = 0;
    Machine machine;
    const bool ready = job_rank() != 0 ||
                       (read_budget(&budget, error) && tune_prepare_file(&ranking, config, error));
    if (!job_agree(ready, error) || !initial_file_inspect(config, error) ||
        !machine_create(&machine, config, error))
        return false;
    job_broadcast(&budget, sizeof budget);
    if (job_rank() == 0 && !command->quiet && machine.why_cpu[0])
        fprintf(stderr, "tune: using the CPU: %s\n", machine.why_cpu);

    Search search = {0};
    bool ok = search_create(&search, &ranking, config, error);
    if (ok) {
        ranking.candidates = allocate(MOST_CANDIDATES, sizeof *ranking.candidates);
        search_run(&search, &ranking, command, &machine, budget);
        ok = conclude(&ranking, command, error);
        free(ranking.candidates);
    }
    machine_free(&machine);
    return ok;
}
