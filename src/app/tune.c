// --tune: from the defaults, changes one choice at a time and moves to whatever is faster, until no
// single change is left untried or the time is up.
#include "app/commands.h"
#include "app/setup.h"
#include "io/input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PARAM_FUSE, PARAM_ROUTE, PARAM_SPLIT, PARAM_EXCHANGE, PARAM_RESERVE, PARAMS };
enum { MOST_SPLITS = 6, MOST_OPTIONS = 2 * TRANSPORT_KINDS };

// The next candidate may take this much longer than any so far.
static const double DEFAULT_BUDGET_SECONDS = 60, LONGEST_MARGIN = 1.5;

// A graph depends on the transport, so the two are one parameter.
typedef struct {
    TransportKind transport;
    Choice graph;
} Route;

// An option of each parameter.
typedef struct {
    int option[PARAMS];
} Point;

// Each parameter's options start with the default, and go on with the most promising.
typedef struct {
    int options[PARAMS];
    int value[PARAMS][MOST_OPTIONS]; // of those that are one number
    Route route[MOST_OPTIONS];
    int64_t split[MOST_OPTIONS][AXES];

    Point best;
    double best_seconds;
} Search;

static void offer(Search *search, int param, int value) {
    search->value[param][search->options[param]++] = value;
}

static void list_values(Search *search, const Config *config, bool sends) {
    static const int FUSES[] = {4, 2, 3}, RESERVES[] = {12, 4};
    offer(search, PARAM_FUSE, config->fuse);
    for (size_t i = 0; i < COUNT_OF(FUSES) && !config_is_set(config, KEY_FUSE); i++)
        if (FUSES[i] <= config_most_fuse(config))
            offer(search, PARAM_FUSE, FUSES[i]);

    offer(search, PARAM_EXCHANGE, config->exchange);
    if (!config_is_set(config, KEY_EXCHANGE))
        offer(search, PARAM_EXCHANGE, ROUTING_AXES);

    // Only messages have a use for reserved multiprocessors.
    const bool reserves = config->backend == BACKEND_CUDA && sends &&
                          config->schedule != SCHEDULE_RESIDENT && config->shell != CHOICE_OFF &&
                          !config_is_set(config, KEY_RESERVE_SMS);
    offer(search, PARAM_RESERVE, config->reserve_sms);
    for (size_t i = 0; i < COUNT_OF(RESERVES) && reserves; i++)
        offer(search, PARAM_RESERVE, RESERVES[i]);
}

static bool may_try(const Config *config, bool sends, Route route) {
    Config trial = *config;
    trial.transport = route.transport;
    trial.graph = route.graph;
    Error ignored;
    const bool open = config->transport == TRANSPORT_AUTO && sends;
    return (open ? route.transport != TRANSPORT_AUTO : route.transport == config->transport) &&
           (config->graph == CHOICE_AUTO || route.graph == config->graph) &&
           config_validate(&trial, &ignored);
}

// Alternates routes through MPI with direct ones. A direct one is tried as a graph first.
static void list_routes(Search *search, const Config *config, bool sends) {
    Route found[2][MOST_OPTIONS];
    int count[2] = {0};
    for (int i = 0; i < 2 * TRANSPORT_KINDS; i++) {
        const bool direct = transport_has((TransportKind)(i / 2), TRANSPORT_IS_DIRECT);
        const Route route = {(TransportKind)(i / 2), i % 2 != direct ? CHOICE_ON : CHOICE_OFF};
        if (may_try(config, sends, route))
            found[direct][count[direct]++] = route;
    }
    for (int i = 0; i < 2 * MOST_OPTIONS; i++)
        if (i / 2 < count[i % 2])
            search->route[search->options[PARAM_ROUTE]++] = found[i % 2][i / 2];
}

static bool search_create(Search *search, Ranking *ranking, const Config *config, Error *error) {
    Config trial = *config;
    trial.graph = CHOICE_AUTO; // a run refuses graph=on with transport=auto; --tune does not
    Decomposition split;
    if (!config_split(&trial, ranking->ranks, NULL, &split, error))
        return false;
    ranking->values = box_cells(box_of_size(trial.grid)) * config->variables;
    list_routes(search, config, decomposition_sends(&split));
    list_values(search, config, decomposition_sends(&split));
    decomposition_free(&split);
    // With `grid_per_rank`, another split would be another global grid.
    const int most = config_grid_key(config) == KEY_GRID ? MOST_SPLITS : 1;
    search->options[PARAM_SPLIT] =
        config_process_grids(config, ranking->ranks, search->split, most, error);
    return true;
}

static Config config_at(const Search *search, const Config *config, Point point) {
    const int *option = point.option;
    Config trial = *config;
    trial.fuse = search->value[PARAM_FUSE][option[PARAM_FUSE]];
    trial.transport = search->route[option[PARAM_ROUTE]].transport;
    trial.graph = search->route[option[PARAM_ROUTE]].graph;
    memcpy(trial.process_grid, search->split[option[PARAM_SPLIT]], sizeof trial.process_grid);
    trial.exchange = (Routing)search->value[PARAM_EXCHANGE][option[PARAM_EXCHANGE]];
    trial.reserve_sms = search->value[PARAM_RESERVE][option[PARAM_RESERVE]];
    return trial;
}

static bool takes_several_rounds(const Search *search, const Config *config, Point point) {
    const Config trial = config_at(search, config, point);
    const Domain domain = config_domain(&trial);
    Decomposition split = decomposition_even(&domain, trial.process_grid);
    const int rounds = decomposition_rounds(&split);
    decomposition_free(&split);
    return rounds > 1;
}

// The best point with one option changed. In a single round `axes` is the same as `direct`. An
// unfused star has only one, so there `axes` is tried together with the first other `fuse`.
static Point vary(const Search *search, const Config *config, int param, int option) {
    Point point = search->best;
    point.option[param] = option;
    if (takes_several_rounds(search, config, point))
        return point;
    Point fused = point;
    fused.option[PARAM_FUSE] = search->options[PARAM_FUSE] > 1;
    point.option[PARAM_EXCHANGE] = 0;
    return param == PARAM_EXCHANGE && takes_several_rounds(search, config, fused) ? fused : point;
}

static bool was_tried(const Ranking *ranking, Config trial) {
    const Prose choices = tune_describe(&trial);
    for (int i = 0; i < ranking->count; i++)
        if (!strcmp(choices.text, tune_describe(&ranking->candidates[i].config).text))
            return true;
    return false;
}

// Finds an untried point that differs from the best in at most one parameter. It takes the
// parameters in turn, so that a problem with time for only a few candidates still tries each.
static bool find_next(const Search *search, const Ranking *ranking, const Config *config,
                      Point *point) {
    for (int option = 0; option < MOST_OPTIONS; option++)
        for (int param = 0; param < PARAMS; param++) {
            if (option >= search->options[param])
                continue;
            *point = vary(search, config, param, option);
            if (!was_tried(ranking, config_at(search, config, *point)))
                return true;
        }
    return false;
}

static bool may_try_resident(const Config *config) {
    Config trial = *config;
    trial.schedule = SCHEDULE_RESIDENT;
    Error ignored;
    return !config_is_set(config, KEY_SCHEDULE) && config_validate(&trial, &ignored);
}

// A resident step has none of the other choices, so it is one candidate, with the first split.
static Config resident_config(const Search *search, const Config *config) {
    Config trial = tune_undecided(config);
    trial.schedule = SCHEDULE_RESIDENT;
    trial.graph = CHOICE_OFF;
    if (search->route[0].transport != TRANSPORT_AUTO)
        trial.transport = transport_with(TRANSPORT_HAS_WINDOWS);
    memcpy(trial.process_grid, search->split[0], sizeof trial.process_grid);
    return trial;
}

// Keeps the ranking in order, earlier candidates before equal later ones.
static void rank_candidate(Ranking *ranking, const Candidate *candidate) {
    ranking->candidates = grow(ranking->candidates, (size_t)ranking->count, sizeof *candidate);
    int place = ranking->count++;
    for (; place > 0; place--) {
        const Candidate *above = &ranking->candidates[place - 1];
        if (candidate->outcome >= above->outcome &&
            !(candidate->seconds_per_step < above->seconds_per_step))
            break;
        ranking->candidates[place] = *above;
    }
    ranking->candidates[place] = *candidate;
}

static void search_run(Search *search, Ranking *ranking, const Command *command,
                       const Config *config, const Machine *machine, double budget) {
    const Comm *comm = &machine->comm;
    const double start = clock_now();
    double longest = 0;
    for (Point point = {0};;) {
        // Where it can run it usually wins, and elsewhere it is refused at once, so it goes early.
        const bool searching = ranking->count != 1 || !may_try_resident(config);
        if (searching && !find_next(search, ranking, config, &point))
            break;
        if (ranking->check_steps && ranking->seconds + LONGEST_MARGIN * longest > budget)
            return;
        const Config trial =
            searching ? config_at(search, config, point) : resident_config(search, config);
        if (comm->rank == 0 && !command->quiet)
            fprintf(stderr, "tune: %2.0f s, trying %s\n", ranking->seconds,
                    tune_describe(&trial).text);
        const Candidate candidate = tune_trial(&trial, machine, ranking);
        rank_candidate(ranking, &candidate);
        if (searching && candidate.seconds_per_step < search->best_seconds) {
            search->best = point;
            search->best_seconds = candidate.seconds_per_step;
        }
        const double elapsed = comm_max(comm, clock_now() - start);
        longest = fmax(longest, elapsed - ranking->seconds);
        ranking->seconds = elapsed;
    }
    ranking->complete = true;
}

// One wrong field means that the machine may be faulty, so no config is written.
static bool all_are_right(const Ranking *ranking, Error *error) {
    for (int place = 0; place < ranking->count; place++) {
        const Candidate *candidate = &ranking->candidates[place];
        if (candidate->outcome == OUTCOME_FAILED)
            return error_set(error, STATUS_WRONG_RESULT,
                             "verification failed for %s, so no config was written: %s",
                             tune_describe(&candidate->config).text, candidate->why.text);
    }
    return true;
}

static bool conclude(const Comm *comm, Ranking *ranking, const Command *command, Error *error) {
    const Candidate *winner = &ranking->candidates[0];
    if (winner->outcome == OUTCOME_SKIPPED) {
        *error = winner->why;
        return false;
    }
    const bool ok = all_are_right(ranking, error) &&
                    comm_agree(comm, comm->rank != 0 || tune_write_file(ranking, error), error);
    if (!ok)
        ranking->path.text[0] = '\0';
    if (comm->rank == 0 && command->json)
        tune_print_json(ranking);
    else if (comm->rank == 0 && !command->quiet)
        tune_print(ranking);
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

bool tune_command(Machine *machine, const Command *command, Error *error) {
    const Comm *comm = &machine->comm;
    const Config *request = &command->config;
    Config config = *request;
    Ranking ranking = {.ranks = comm->ranks};
    double budget = 0;
    const bool ready = comm->rank != 0 ||
                       (read_budget(&budget, error) && tune_prepare_file(&ranking, request, error));
    if (!comm_agree(comm, ready, error) || !initial_file_inspect(comm, &config, error) ||
        !setup_backend(&config, machine, error))
        return false;
    comm_broadcast(comm, 0, &budget, sizeof budget);
    if (comm->rank == 0 && !command->quiet && machine->why_cpu[0])
        fprintf(stderr, "tune: using the CPU: %s\n", machine->why_cpu);

    Search search = {.best_seconds = INFINITY};
    if (!search_create(&search, &ranking, &config, error))
        return false;
    search_run(&search, &ranking, command, &config, machine, budget);
    const bool ok = conclude(comm, &ranking, command, error);
    free(ranking.candidates);
    return ok;
}
