#include "lab/experiments.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_SECONDS = 60 };

static Error *for_parent; // in a child process

static void report_to_parent(const char *text) {
    error_set(for_parent, STATUS_FAILURE, "%s", text);
    _exit(STATUS_FAILURE);
}

static bool await_child(pid_t child, const Error *child_error, Error *error) {
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_set(error, STATUS_FAILURE, "waitpid failed: %s", strerror(errno));
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_OK)
        return true;
    if (child_error->status != STATUS_OK)
        return error_set(error, STATUS_FAILURE, "%s", child_error->text);
    if (WIFEXITED(status))
        return error_set(error, STATUS_FAILURE, "the measurement ended with status %d",
                         WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGALRM)
        return error_set(error, STATUS_FAILURE,
                         "no result after %d s; is another program using the GPU?",
                         TIME_LIMIT_SECONDS);
    return error_set(error, STATUS_FAILURE, "the measurement was killed: %s",
                     strsignal(WTERMSIG(status)));
}

bool isolate(void (*measure)(void *data), void *data, size_t bytes, Error *error) {
    struct {
        Error error;
        max_align_t data[];
    } *shared = mmap(NULL, sizeof *shared + bytes, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_set(error, STATUS_FAILURE, "mmap failed: %s", strerror(errno));
    memcpy(shared->data, data, bytes);

    if (for_parent)
        alarm(0); // this process is itself a child: the new one's time limit replaces its own
    fflush(NULL); // or both processes would print what is buffered
    const pid_t child = fork();
    if (child == 0) {
        for_parent = &shared->error;
        fatal_set_handler(report_to_parent);
        alarm(TIME_LIMIT_SECONDS);
        measure(shared->data);
        exit(STATUS_OK);
    }
    const bool done = child > 0
                          ? await_child(child, &shared->error, error)
                          : error_set(error, STATUS_FAILURE, "fork failed: %s", strerror(errno));
    if (done)
        memcpy(data, shared->data, bytes);
    if (munmap(shared, sizeof *shared + bytes) != 0)
        fatal("munmap failed: %s", strerror(errno));
    return done;
}
