// --check: what a run would be, without running it or asking for a GPU.
#include "app/commands.h"
#include "app/footprint.h"
#include "io/input.h"
#include "io/output.h"
#include "report/json.h"

// Sizes are the most of any rank.
typedef struct {
    int ranks;
    int64_t smallest_box[AXES], largest_box[AXES];
    int64_t messages, message_bytes;
    int64_t face_bytes[AXES], edge_bytes, corner_bytes; // of one message
    Footprint memory;
    int64_t field_bytes; // in each file
    int64_t snapshots;
} Forecast;

static void raise_to(int64_t *most, int64_t value) {
    *most = larger(*most, value);
}

static int64_t *message_kind(Forecast *forecast, int direction) {
    if (direction_axes(direction) > 1)
        return direction_axes(direction) == 2 ? &forecast->edge_bytes : &forecast->corner_bytes;
    return &forecast->face_bytes[direction_first_axis(direction)];
}

static void include_rank(Forecast *forecast, const Config *config, const Decomposition *split,
                         int rank) {
    HaloPlan *plan = config_plan(config, split, rank);
    const Footprint memory = footprint_of(config, plan);
    raise_to(&forecast->memory.backend, memory.backend);
    raise_to(&forecast->memory.host, memory.host);
    raise_to(&forecast->messages, __builtin_popcount(plan->messages));
    raise_to(&forecast->message_bytes, (int64_t)plan->message_bytes);
    FOR_EACH_DIRECTION(direction, plan->messages) {
        raise_to(message_kind(forecast, direction), (int64_t)plan->neighbour[direction].bytes);
    }
    plan_free(plan);
}

static Forecast forecast_of(const Config *config, const Decomposition *split) {
    Forecast forecast = {.ranks = split->ranks};
    for (int axis = 0; axis < AXES; axis++) {
        forecast.smallest_box[axis] = split->domain.grid[axis] / split->process_grid[axis];
        forecast.largest_box[axis] = divide_up(split->domain.grid[axis], split->process_grid[axis]);
    }
    // The first two boxes along each axis include the largest, and the one with the most
    // neighbours.
    for (int rank = 0; rank < split->ranks; rank++) {
        int at[AXES];
        decomposition_coordinates(split, rank, at);
        if (at[AXIS_X] < 2 && at[AXIS_Y] < 2 && at[AXIS_Z] < 2)
            include_rank(&forecast, config, split, rank);
    }
    if (config->output[0] && config->write_fields)
        forecast.field_bytes = box_cells(box_of_size(config->grid)) * config->variables *
                               (int64_t)precision_bytes(config->precision);
    forecast.snapshots = config->snapshot_every ? config->steps / config->snapshot_every : 0;
    return forecast;
}

static Phrase size_text(int64_t bytes) {
    return bytes ? text_bytes((double)bytes) : (Phrase){"none"};
}

static void print_messages(const Forecast *forecast) {
    if (!forecast->messages) {
        puts("# messages  none");
        return;
    }
    printf("# messages  up to %d a rank in each exchange, %s in all\n", (int)forecast->messages,
           size_text(forecast->message_bytes).text);
    printf(
        "#           x face %s, y face %s, z face %s", size_text(forecast->face_bytes[AXIS_X]).text,
        size_text(forecast->face_bytes[AXIS_Y]).text, size_text(forecast->face_bytes[AXIS_Z]).text);
    if (forecast->edge_bytes)
        printf(", edge up to %s, corner %s", size_text(forecast->edge_bytes).text,
               size_text(forecast->corner_bytes).text);
    putchar('\n');
}

static void print_output(const Config *config, const Forecast *forecast) {
    printf("# output    %s", !config->output[0]     ? "none"
                             : config->write_fields ? size_text(forecast->field_bytes).text
                                                    : "timings only");
    if (forecast->field_bytes)
        fputs(" of fields, plus timings", stdout);
    if (forecast->snapshots)
        printf("; %s snapshot%s of that size, %s together", text_count(forecast->snapshots).text,
               forecast->snapshots > 1 ? "s" : "",
               text_bytes((double)forecast->snapshots * (double)forecast->field_bytes).text);
    putchar('\n');
}

// The whole text is itself a config file.
static void print_text(const Config *config, const Forecast *forecast) {
    config_print(config, stdout);
    const bool even = box_cells(box_of_size(forecast->smallest_box)) ==
                      box_cells(box_of_size(forecast->largest_box));
    printf("\n# split     %s rank%s as %s; each box is %s%s%s cells\n",
           text_count(forecast->ranks).text, forecast->ranks > 1 ? "s" : "",
           text_triple(config->process_grid).text, text_triple(forecast->smallest_box).text,
           even ? "" : " to ", even ? "" : text_triple(forecast->largest_box).text);
    print_messages(forecast);
    printf("# memory    per rank, %s on %s and up to %s more on the host\n",
           size_text(forecast->memory.backend).text,
           config->backend == BACKEND_CPU    ? "the CPU"
           : config->backend == BACKEND_CUDA ? "the GPU"
                                             : "the GPU or CPU",
           size_text(forecast->memory.host).text);
    print_output(config, forecast);
}

static void print_json(const Config *config, const Forecast *forecast) {
    Json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_integer(&json, "ranks", forecast->ranks);
    json_triple(&json, "smallest_box", forecast->smallest_box);
    json_triple(&json, "largest_box", forecast->largest_box);
    json_integer(&json, "messages", forecast->messages);
    json_integer(&json, "message_bytes", forecast->message_bytes);
    json_triple(&json, "face_bytes", forecast->face_bytes);
    json_integer(&json, "edge_bytes", forecast->edge_bytes);
    json_integer(&json, "corner_bytes", forecast->corner_bytes);
    json_integer(&json, "memory_bytes", forecast->memory.backend);
    json_integer(&json, "host_memory_bytes", forecast->memory.host);
    json_integer(&json, "field_bytes", forecast->field_bytes);
    json_integer(&json, "snapshots", forecast->snapshots);
    json_config(&json, config);
    json_end_object(&json);
}

// Only a warning: the config may be meant for another machine.
static void warn_of_output(const Config *config) {
    Error refusal;
    if (!output_inspect(config, &refusal))
        fprintf(stderr, "haloapp: a run here would be refused: %s\n", refusal.text);
}

bool check_command(const Comm *world, const Command *command, Error *error) {
    const int ranks = command->check_ranks ? command->check_ranks : world->ranks;
    Choices choices = config_choices(&command->config);
    Decomposition split;
    if (!initial_file_inspect(world, &command->config, &choices, error) ||
        !config_split(&command->config, ranks, NULL, &choices, &split, error))
        return false;
    const Config config = config_as_run(&command->config, &choices);
    const bool ok = restart_inspect(world, &config, error);
    if (ok && world->rank == 0) {
        const Forecast forecast = forecast_of(&config, &split);
        warn_of_output(&config);
        if (command->json)
            print_json(&config, &forecast);
        else if (!command->quiet)
            print_text(&config, &forecast);
    }
    decomposition_free(&split);
    return ok;
}
