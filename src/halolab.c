// halolab: experiments on how CUDA schedules streams.
#include "lab/experiments.h"
#include "util/exit.h"
#include "util/version.h"

#include <string.h>

static const Experiment experiments[] = {
    {"priority", "Does a kernel submitted after the bulk kernel wait for it?", priority_run},
    {"reserve", "Do reserved multiprocessors beat stream priority?", reserve_run},
    {"first-start", "What makes a small kernel end before a large one?", first_start_run},
    {"launch-order", "Does the order of submission to several streams matter?", launch_order_run},
    {"threads", "Do more host threads launch kernels faster?", threads_run},
    {"queue-depth", "How far can the host run ahead of the GPU?", queue_depth_run},
};
enum { EXPERIMENTS = COUNT_OF(experiments) };

typedef struct {
    bool help, version, chosen[EXPERIMENTS];
    const char *output; // NULL: none
} Options;

static void print_help(void) {
    printf("usage: halolab EXPERIMENT... [output=FILE]\n\n"
           "Measures how CUDA schedules streams on the first visible GPU.\n\n");
    for (int i = 0; i < EXPERIMENTS; i++)
        printf("  %-14s%s\n", experiments[i].name, experiments[i].question);
    printf("  %-14sAll of them.\n\n"
           "  output=FILE   where the tables go, for `haloplot report FILE` (halolab.h5, or none)\n"
           "  --help, --version\n",
           "all");
}

static bool choose(Options *options, const char *name) {
    bool known = false;
    for (int i = 0; i < EXPERIMENTS; i++)
        if (strcmp(name, "all") == 0 || strcmp(name, experiments[i].name) == 0)
            known = options->chosen[i] = true;
    return known;
}

static bool parse(int argc, char **argv, Options *options, Error *error) {
    static const char key[] = "output=";
    static const char names[] =
        "priority, reserve, first-start, launch-order, threads, queue-depth or all";
    *options = (Options){.output = "halolab.h5"};
    bool any = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            options->help = true;
        else if (strcmp(word, "--version") == 0)
            options->version = true;
        else if (strcmp(word, key) == 0)
            return error_set(error, STATUS_BAD_INPUT, "output= needs a file name, or none");
        else if (strncmp(word, key, strlen(key)) == 0)
            options->output = strcmp(word, "output=none") == 0 ? NULL : word + strlen(key);
        else if (choose(options, word))
            any = true;
        else
            return error_set(error, STATUS_BAD_INPUT, "no experiment '%s'; choose %s", word, names);
    }
    return any || options->help || options->version ||
           error_set(error, STATUS_BAD_INPUT, "name an experiment: %s", names);
}

static void find_gpu(void *gpu) {
    Error error;
    if (!lab_gpu_find(gpu, &error))
        fatal("no GPU to measure: %s. Results recorded on an H100 come with haloapp: read "
              "docs/halolab.md, or draw them with `haloplot report docs/h100/halolab.h5`.",
              error.text);
}

static Phrase describe_gpu(const LabGpu *gpu) {
    return text_format("%s, %d multiprocessors, CUDA driver %d.%d, runtime %d.%d", gpu->name,
                       gpu->multiprocessors, gpu->driver_version / 1000,
                       gpu->driver_version % 1000 / 10, gpu->runtime_version / 1000,
                       gpu->runtime_version % 1000 / 10);
}

static Status print_error(const Error *error) {
    fflush(stdout);
    fprintf(stderr, "halolab: %s\n", error->text);
    return error->status;
}

// In the experiment's own process.
static void conduct(void *data) {
    LabResult *result = data;
    result->experiment->run(result);
}

// If an experiment fails, the others still run and are saved.
static Status run(const Options *options, const LabGpu *gpu) {
    static LabResult results[EXPERIMENTS];
    const Phrase gpu_text = describe_gpu(gpu);
    Error error;
    if (options->output && !lab_save(options->output, gpu_text.text, results, 0, &error))
        return print_error(&error);
    printf("%s\n", gpu_text.text);

    Status status = STATUS_OK;
    int count = 0;
    for (int i = 0; i < EXPERIMENTS; i++) {
        if (!options->chosen[i])
            continue;
        printf("\n== %s: %s\n", experiments[i].name, experiments[i].question);
        results[count] = (LabResult){.experiment = &experiments[i], .gpu = gpu};
        if (isolate(conduct, &results[count], sizeof *results, &error))
            lab_print(&results[count++]);
        else
            status = print_error(&error);
    }
    if (!count || !options->output)
        return status;
    if (!lab_save(options->output, gpu_text.text, results, count, &error))
        return print_error(&error);
    printf("\nSaved in %s; `haloplot report` draws it.\n", options->output);
    return status;
}

int main(int argc, char **argv) {
    Options options;
    Error error;
    LabGpu gpu = {0};
    fatal_set_handler(exit_with_error);
    if (!parse(argc, argv, &options, &error))
        return print_error(&error);
    if (options.help) {
        print_help();
        return STATUS_OK;
    }
    if (options.version) {
        printf("halolab %s (%s)\n", HALOAPP_VERSION, version_commit());
        return STATUS_OK;
    }
    if (!isolate(find_gpu, &gpu, sizeof gpu, &error))
        return print_error(&error);
    return run(&options, &gpu);
}
