#include "app/job.h"

#include "analysis/results.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, ranks = 1;
static char host[HOST_BYTES] = "unknown";

static void abort_job(const char *text) {
    fprintf(stderr, "haloapp: rank %d on %s: %s\n", rank, host, text);
    fflush(stderr);
    MPI_Abort(MPI_COMM_WORLD, STATUS_FAILURE);
    _exit(STATUS_FAILURE);
}

void job_check_mpi(int code, const char *call) {
    if (code == MPI_SUCCESS)
        return;
    char reason[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (MPI_Error_string(code, reason, &length) != MPI_SUCCESS)
        snprintf(reason, sizeof reason, "error %d", code);
    fatal("%.*s failed: %s", (int)strcspn(call, "("), call, reason);
}

bool job_has_launcher(void) {
    return getenv("OMPI_COMM_WORLD_RANK") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

void job_start(int *argc, char ***argv) {
    // OpenMP threads compute, but only the main thread calls MPI.
    int provided = 0;
    if (MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        fatal("MPI_Init_thread failed");
    fatal_set_handler(abort_job);
    MPI_CHECK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    MPI_CHECK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    MPI_CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    MPI_CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));

    char name[MPI_MAX_PROCESSOR_NAME];
    int length = 0;
    MPI_CHECK(MPI_Get_processor_name(name, &length));
    snprintf(host, sizeof host, "%.*s", HOST_BYTES - 1, name);
}

void job_finish(void) {
    fatal_set_handler(NULL);
    if (MPI_Finalize() != MPI_SUCCESS)
        fatal("rank %d on %s: MPI_Finalize failed", rank, host);
}

int job_rank(void) {
    return rank;
}

int job_ranks(void) {
    return ranks;
}

const char *job_host(void) {
    return host;
}

const char *job_mpi_version(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_CHECK(MPI_Get_library_version(version, &length));
    version[strcspn(version, ",\n")] = '\0';
    for (char *tab = strchr(version, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    return version;
}

bool job_agree(bool ok, Error *error) {
    const int64_t failures = job_sum_count(!ok);
    if (!failures)
        return true;
    const int first = (int)-job_max_count(ok ? -ranks : -rank);
    if (rank == first && failures < ranks && error->status != STATUS_BAD_INPUT) {
        const Error own = *error;
        error_set(error, own.status, "rank %d on %s: %s", rank, host, own.text);
    }
    MPI_CHECK(MPI_Bcast(error, sizeof *error, MPI_BYTE, first, MPI_COMM_WORLD));
    return false;
}

void job_barrier(void) {
    MPI_CHECK(MPI_Barrier(MPI_COMM_WORLD));
}

void job_broadcast(void *bytes, size_t size) {
    MPI_CHECK(MPI_Bcast(bytes, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD));
}

static void reduce(void *value, MPI_Datatype type, MPI_Op operation) {
    MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, value, 1, type, operation, MPI_COMM_WORLD));
}

bool job_any(bool value) {
    return job_max_count(value) > 0;
}

double job_max(double value) {
    reduce(&value, MPI_DOUBLE, MPI_MAX);
    return value;
}

double job_sum(double value) {
    reduce(&value, MPI_DOUBLE, MPI_SUM);
    return value;
}

int64_t job_max_count(int64_t value) {
    reduce(&value, MPI_INT64_T, MPI_MAX);
    return value;
}

int64_t job_sum_count(int64_t value) {
    reduce(&value, MPI_INT64_T, MPI_SUM);
    return value;
}
