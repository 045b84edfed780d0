// halolab: experiments on how CUDA schedules streams.
#include "lab/experiments.h"
#include "lab/isolate.h"
#include "util/exit.h"
#include "util/version.h"

#include <string.h>

typedef struct {
    const char *name, *question;
    bool (*run)(const LabGpu *gpu, Outcome *outcome, Error *error);
} Experiment;

static const Experiment experiments[] = {
    {"priority", "Does a kernel submitted after the bulk kernel wait for it?", priority_run},
    {"first-start", "What makes a small kernel end before a large one?", first_start_run},
    {"launch-order", "Does the order of submission to several streams matter?", launch_order_run},
    {"threads", "Do more host threads launch kernels faster?", threads_run},
    {"queue-depth", "How far can the host run ahead of the GPU?", queue_depth_run},
};
enum { EXPERIMENTS = sizeof experiments / sizeof *experiments };

typedef struct {
    bool help, version, chosen[EXPERIMENTS];
    const char *output; // NULL: none
} Request;

static void print_help(void) {
    printf("usage: halolab EXPERIMENT... [output=FILE]\n\n"
           "Measures how CUDA schedules streams on the first visible GPU.\n\n");
    for (int i = 0; i < EXPERIMENTS; i++)
        printf("  %-14s%s\n", experiments[i].name, experiments[i].question);
    printf("  %-14sAll five.\n\n"
           "  output=FILE   where the tables go, for `haloplot report FILE` (halolab.h5, or none)\n"
           "  --help, --version\n",
           "all");
}

static bool choose(Request *request, const char *name) {
    bool known = false;
    for (int i = 0; i < EXPERIMENTS; i++)
        if (strcmp(name, "all") == 0 || strcmp(name, experiments[i].name) == 0)
            known = request->chosen[i] = true;
    return known;
}

static bool parse(int argc, char **argv, Request *request, Error *error) {
    static const char key[] = "output=";
    static const char names[] = "priority, first-start, launch-order, threads, queue-depth or all";
    *request = (Request){.output = "halolab.h5"};
    bool any = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            request->help = true;
        else if (strcmp(word, "--version") == 0)
            request->version = true;
        else if (strcmp(word, key) == 0)
            return error_set(error, STATUS_BAD_INPUT, "output= needs a file name, or none");
        else if (strncmp(word, key, strlen(key)) == 0)
            request->output = strcmp(word, "output=none") == 0 ? NULL : word + strlen(key);
        else if (choose(request, word))
            any = true;
        else
            return error_set(error, STATUS_BAD_INPUT, "no experiment '%s'; choose %s", word, names);
    }
    return any || request->help || request->version ||
           error_set(error, STATUS_BAD_INPUT, "name an experiment: %s", names);
}

static void find_gpu(void *gpu) {
    Error error;
    if (!lab_gpu_find(gpu, &error))
        fatal("no GPU to measure: %s. Results recorded on an H100 come with haloapp: read "
              "docs/halolab.md, or draw them with `haloplot report docs/h100/halolab.h5`.",
              error.text);
}

static bool check_output(const char *path, Error *error) {
    TableFile *file = table_file_create(path, error);
    if (file)
        table_file_discard(file);
    return file != NULL;
}

static void describe_gpu(const LabGpu *gpu, char *text, size_t bytes) {
    snprintf(text, bytes, "%s, %d multiprocessors, CUDA driver %d.%d, runtime %d.%d", gpu->name,
             gpu->multiprocessors, gpu->driver_version / 1000, gpu->driver_version % 1000 / 10,
             gpu->runtime_version / 1000, gpu->runtime_version % 1000 / 10);
}

static bool save(const char *path, const char *gpu, const Outcome outcomes[], Error *error) {
    TableFile *file = table_file_create(path, error);
    if (!file)
        return false;
    table_file_text(file, "gpu", gpu);
    table_file_text(file, "haloapp_version", HALOAPP_VERSION);
    table_file_text(file, "commit", version_commit());
    for (int i = 0; i < EXPERIMENTS; i++) {
        if (outcomes[i].table_count == 0)
            continue;
        table_file_group(file, experiments[i].name);
        table_file_text(file, "question", experiments[i].question);
        outcome_save(&outcomes[i], file);
    }
    if (!table_file_finish(file, error))
        return false;
    printf("\nSaved in %s; `haloplot report` draws it.\n", path);
    return true;
}

static Status complain(const Error *error) {
    fflush(stdout);
    fprintf(stderr, "halolab: %s\n", error->text);
    return error->status;
}

// An experiment that fails does not cost the results of the others.
static Status run(const Request *request, const LabGpu *gpu) {
    static Outcome outcomes[EXPERIMENTS];
    char gpu_text[256];
    describe_gpu(gpu, gpu_text, sizeof gpu_text);
    printf("%s\n", gpu_text);

    Status status = STATUS_OK;
    Error error;
    bool measured = false;
    for (int i = 0; i < EXPERIMENTS; i++) {
        if (!request->chosen[i])
            continue;
        printf("\n== %s: %s\n", experiments[i].name, experiments[i].question);
        if (experiments[i].run(gpu, &outcomes[i], &error)) {
            outcome_print(&outcomes[i], stdout);
            measured = true;
        } else {
            status = complain(&error);
        }
    }
    if (measured && request->output && !save(request->output, gpu_text, outcomes, &error))
        status = complain(&error);
    return status;
}

int main(int argc, char **argv) {
    Request request;
    Error error;
    LabGpu gpu = {0};
    fatal_set_handler(exit_with_error);
    if (!parse(argc, argv, &request, &error))
        return complain(&error);
    if (request.help) {
        print_help();
        return STATUS_OK;
    }
    if (request.version) {
        printf("halolab %s (%s)\n", HALOAPP_VERSION, version_commit());
        return STATUS_OK;
    }
    if (!isolate(find_gpu, &gpu, sizeof gpu, &error) ||
        (request.output && !check_output(request.output, &error)))
        return complain(&error);
    return run(&request, &gpu);
}
