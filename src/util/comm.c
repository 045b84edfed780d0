#include "util/comm.h"

#include <stdio.h>
#include <string.h>

void mpi_check(int code, const char *call) {
    if (code == MPI_SUCCESS)
        return;
    char reason[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (MPI_Error_string(code, reason, &length) != MPI_SUCCESS)
        snprintf(reason, sizeof reason, "error %d", code);
    fatal("%.*s failed: %s", (int)strcspn(call, "("), call, reason);
}

const char *mpi_version(void) {
    static _Thread_local char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_CHECK(MPI_Get_library_version(version, &length));
    version[strcspn(version, ",\n")] = '\0';
    for (char *tab = strchr(version, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    return version;
}

Comm comm_wrap(MPI_Comm mpi) {
    Comm comm = {.mpi = mpi};
    char name[MPI_MAX_PROCESSOR_NAME];
    int length = 0;
    MPI_CHECK(MPI_Comm_set_errhandler(mpi, MPI_ERRORS_RETURN));
    MPI_CHECK(MPI_Comm_rank(mpi, &comm.rank));
    MPI_CHECK(MPI_Comm_size(mpi, &comm.ranks));
    MPI_CHECK(MPI_Get_processor_name(name, &length));
    snprintf(comm.host, sizeof comm.host, "%.*s", HOST_BYTES - 1, name);
    return comm;
}

Comm comm_duplicate(MPI_Comm mpi) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_CHECK(MPI_Comm_dup(mpi, &copy));
    return comm_wrap(copy);
}

Comm comm_split(const Comm *comm, int colour) {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_CHECK(MPI_Comm_split(comm->mpi, colour, comm->rank, &part));
    return comm_wrap(part);
}

void comm_free(Comm *comm) {
    MPI_CHECK(MPI_Comm_free(&comm->mpi));
}

bool comm_agree(const Comm *comm, bool ok, Error *error) {
    const int64_t failures = comm_sum_count(comm, !ok);
    if (!failures)
        return true;
    const int first = comm_first(comm, !ok);
    if (comm->rank == first && failures < comm->ranks && error->status != STATUS_BAD_INPUT) {
        const Error own = *error;
        error_set(error, own.status, "rank %d on %s: %s", comm->rank, comm->host, own.text);
    }
    comm_broadcast(comm, first, error, sizeof *error);
    return false;
}

void comm_barrier(const Comm *comm) {
    MPI_CHECK(MPI_Barrier(comm->mpi));
}

void comm_broadcast(const Comm *comm, int root, void *bytes, size_t size) {
    MPI_CHECK(MPI_Bcast(bytes, (int)size, MPI_BYTE, root, comm->mpi));
}

void *comm_gather(const Comm *comm, const void *own, size_t size) {
    void *all = allocate((size_t)comm->ranks, size);
    MPI_CHECK(MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, comm->mpi));
    return all;
}

void comm_swap(const Comm *comm, const void *send, int to, void *receive, int from, size_t size,
               int tag) {
    enum { MOST_BYTES = 1 << 30 };
    for (size_t done = 0; done < size; done += MOST_BYTES) {
        const int count = size - done < MOST_BYTES ? (int)(size - done) : MOST_BYTES;
        MPI_CHECK(MPI_Sendrecv((const char *)send + done, count, MPI_BYTE,
                               to < 0 ? MPI_PROC_NULL : to, tag, (char *)receive + done, count,
                               MPI_BYTE, from < 0 ? MPI_PROC_NULL : from, tag, comm->mpi,
                               MPI_STATUS_IGNORE));
    }
}

int comm_first(const Comm *comm, bool value) {
    return (int)-comm_max_count(comm, value ? -comm->rank : -comm->ranks);
}

bool comm_any(const Comm *comm, bool value) {
    return comm_max_count(comm, value) > 0;
}

static void *reduce(const Comm *comm, void *value, MPI_Datatype type, MPI_Op operation) {
    MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, value, 1, type, operation, comm->mpi));
    return value;
}

double comm_max(const Comm *comm, double value) {
    return *(double *)reduce(comm, &value, MPI_DOUBLE, MPI_MAX);
}

double comm_sum(const Comm *comm, double value) {
    return *(double *)reduce(comm, &value, MPI_DOUBLE, MPI_SUM);
}

int64_t comm_max_count(const Comm *comm, int64_t value) {
    return *(int64_t *)reduce(comm, &value, MPI_INT64_T, MPI_MAX);
}

int64_t comm_sum_count(const Comm *comm, int64_t value) {
    return *(int64_t *)reduce(comm, &value, MPI_UINT64_T, MPI_SUM);
}
