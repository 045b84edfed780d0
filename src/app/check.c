// --check: what a run would be, without running it or asking for a GPU.
#include "app/commands.h"
#include "app/setup.h"
#include "io/input.h"
#include "io/output.h"
#include "report/json.h"
#include "util/prose.h"

#include <string.h>

// Where ranks differ, each figure is the largest.
enum { UNKNOWN = -1 };

typedef struct {
    int ranks, rounds;
    int64_t smallest_box[AXES], largest_box[AXES];
    int64_t messages, message_bytes;
    int64_t face_bytes[AXES], edge_bytes, corner_bytes; // of one message
    Footprint memory;
    int64_t field_bytes; // in each file
    int64_t snapshots;
} Sizes;

static void raise_to(int64_t *most, int64_t value) {
    *most = larger(*most, value);
}

static int64_t *size_for_direction(Sizes *sizes, int direction) {
    if (direction_axes(direction) > 1)
        return direction_axes(direction) == 2 ? &sizes->edge_bytes : &sizes->corner_bytes;
    return &sizes->face_bytes[direction_first_axis(direction)];
}

static void include_rank(Sizes *sizes, const Config *config, const Decomposition *split, int rank) {
    HaloPlan *plan = config_plan(config, split, rank);
    const Footprint memory = footprint_of(config, split, rank, plan);
    raise_to(&sizes->memory.backend, memory.backend);
    raise_to(&sizes->memory.host, memory.host);
    raise_to(&sizes->messages, __builtin_popcount(plan->messages));
    raise_to(&sizes->message_bytes, (int64_t)plan->message_bytes);
    FOR_EACH_DIRECTION(direction, plan->messages) {
        raise_to(size_for_direction(sizes, direction),
                 (int64_t)plan->neighbour[direction].send_bytes);
    }
    plan_free(plan);
}

static Sizes sizes_of(const Config *config, const Decomposition *split) {
    Sizes sizes = {.ranks = split->ranks, .rounds = decomposition_rounds(split)};
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t *last = &split->cuts[axis][split->process_grid[axis]];
        sizes.smallest_box[axis] = last[0] - last[-1];
        sizes.largest_box[axis] = split->cuts[axis][1];
    }
    // The largest box, and the one with most neighbours, are among the first two on each axis.
    for (int rank = 0; rank < split->ranks; rank++) {
        int at[AXES];
        decomposition_coordinates(split, rank, at);
        if (at[AXIS_X] < 2 && at[AXIS_Y] < 2 && at[AXIS_Z] < 2)
            include_rank(&sizes, config, split, rank);
    }
    if (config->output[0] && config->write_fields)
        sizes.field_bytes = config_field_bytes(config);
    if (config->snapshot_every)
        sizes.snapshots =
            config_is_unlimited(config) ? UNKNOWN : config->steps / config->snapshot_every;
    return sizes;
}

static Phrase size_text(int64_t bytes) {
    return bytes ? text_bytes((double)bytes) : (Phrase){"none"};
}

static void print_messages(const Sizes *sizes) {
    if (!sizes->messages) {
        puts("# messages  none");
        return;
    }
    printf("# messages  up to %d a rank in each exchange%s, %s in all\n", (int)sizes->messages,
           sizes->rounds > 1 ? text_format(" of %d rounds", sizes->rounds).text : "",
           size_text(sizes->message_bytes).text);
    printf("#           x face %s, y face %s, z face %s", size_text(sizes->face_bytes[AXIS_X]).text,
           size_text(sizes->face_bytes[AXIS_Y]).text, size_text(sizes->face_bytes[AXIS_Z]).text);
    if (sizes->edge_bytes)
        printf(", edge up to %s, corner %s", size_text(sizes->edge_bytes).text,
               size_text(sizes->corner_bytes).text);
    putchar('\n');
}

static void print_output(const Config *config, const Sizes *sizes) {
    printf("# output    %s", !config->output[0]     ? "none"
                             : config->write_fields ? size_text(sizes->field_bytes).text
                                                    : "timings only");
    if (sizes->field_bytes)
        fputs(" of fields, plus timings", stdout);
    if (sizes->snapshots == UNKNOWN)
        fputs("; snapshots of that size, until the solve ends", stdout);
    else if (sizes->snapshots)
        printf("; %s of that size, %s together", prose_plural(sizes->snapshots, "snapshot").text,
               text_bytes((double)sizes->snapshots * (double)sizes->field_bytes).text);
    putchar('\n');
}

// The whole text is itself a config file.
static void print_text(const Config *config, const Sizes *sizes) {
    config_print(config, stdout);
    const bool even =
        box_cells(box_of_size(sizes->smallest_box)) == box_cells(box_of_size(sizes->largest_box));
    printf("\n# split     %s as %s; each box is %s%s%s cells\n",
           prose_plural(sizes->ranks, "rank").text, text_triple(config->process_grid).text,
           text_triple(sizes->smallest_box).text, even ? "" : " to ",
           even ? "" : text_triple(sizes->largest_box).text);
    print_messages(sizes);
    printf("# memory    per rank, %s on %s and up to %s more on the host\n",
           size_text(sizes->memory.backend).text,
           config->backend == BACKEND_CPU    ? "the CPU"
           : config->backend == BACKEND_CUDA ? "the GPU"
                                             : "the GPU or CPU",
           size_text(sizes->memory.host).text);
    print_output(config, sizes);
}

// What `process_grid = auto` takes on 1, 2, 4, ... ranks, for as long as a split fits.
static void print_process_grids(Json *json, const Config *config) {
    Config automatic = *config;
    memset(automatic.process_grid, 0, sizeof automatic.process_grid);
    int64_t parts[AXES];
    Error refusal;
    json_begin_array(json, "process_grids");
    for (int64_t ranks = 1; ranks <= MAX_RANKS; ranks *= 2)
        if (config_process_grids(&automatic, (int)ranks, &parts, 1, &refusal))
            json_triple(json, NULL, parts);
    json_end_array(json);
}

static void print_pattern(Json *json, const Config *config) {
    static const char *const KEYS[] = {"stencil_radius", "corners", "exchanged_arrays",
                                       "reductions_per_step", "reductions_overlap"};
    Summary summary = {0};
    config_record_pattern(config, &summary);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        json_value(json, KEYS[i], summary_value(&summary, KEYS[i]));
}

static void print_json(const Config *config, const Sizes *sizes) {
    Json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_integer(&json, "ranks", sizes->ranks);
    json_triple(&json, "smallest_box", sizes->smallest_box);
    json_triple(&json, "largest_box", sizes->largest_box);
    json_integer(&json, "messages", sizes->messages);
    json_integer(&json, "rounds", sizes->rounds);
    json_integer(&json, "message_bytes", sizes->message_bytes);
    json_triple(&json, "face_bytes", sizes->face_bytes);
    json_integer(&json, "edge_bytes", sizes->edge_bytes);
    json_integer(&json, "corner_bytes", sizes->corner_bytes);
    json_integer(&json, "memory_bytes", sizes->memory.backend);
    json_integer(&json, "host_memory_bytes", sizes->memory.host);
    json_integer(&json, "field_bytes", sizes->field_bytes);
    json_value(&json, "snapshots",
               sizes->snapshots == UNKNOWN ? value_of_text(NULL)
                                           : (Value){VALUE_INTEGER, .integer = {sizes->snapshots}});
    print_pattern(&json, config);
    print_process_grids(&json, config);
    json_config(&json, config);
    json_end_object(&json);
}

bool check_command(const Comm *world, const Command *command, Error *error) {
    const int ranks = command->check_ranks ? command->check_ranks : world->ranks;
    Config config = command->config;
    Decomposition split;
    if (!initial_file_inspect(world, &config, error) ||
        !config_split(&config, ranks, NULL, &split, error))
        return false;
    const bool ok = restart_inspect(world, &config, error);
    if (ok && world->rank == 0) {
        const Sizes sizes = sizes_of(&config, &split);
        Error refusal; // only a warning: the config may be meant for another machine
        if (!output_inspect(&config, &refusal))
            fprintf(stderr, "haloapp: a run here would be refused: %s\n", refusal.text);
        if (command->json)
            print_json(&config, &sizes);
        else if (!command->quiet)
            print_text(&config, &sizes);
    }
    decomposition_free(&split);
    return ok;
}
