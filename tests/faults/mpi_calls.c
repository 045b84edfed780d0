// The product's persistent requests and collectives: recorded, slowed or made to fail.
#include "device/contention.h"
#include "halo/transport/transport.h"
#include "record.h"
#include "util/clock.h"

#include <unistd.h>

WRAPPED(MPI_Send_init);
WRAPPED(MPI_Recv_init);
WRAPPED(MPI_Start);
WRAPPED(MPI_Testsome);
WRAPPED(MPI_Isend);
WRAPPED(MPI_Irecv);
WRAPPED(MPI_Ibarrier);
WRAPPED(MPI_Iallreduce);
WRAPPED(MPI_Get_library_version);

enum { MOST_REQUESTS = 1024 };

typedef struct {
    MPI_Request handle;
    bool sends;
    const void *buffer;
    size_t bytes;
    int peer, tag;
    double held_until;
} Request;

static Request requests[MOST_REQUESTS];
static int request_count;

// MPI reuses the handles of freed requests, and so does this table.
static Request *find(MPI_Request handle) {
    for (int i = 0; i < request_count; i++)
        if (requests[i].handle == handle)
            return &requests[i];
    if (request_count == MOST_REQUESTS)
        fatal("more than %d MPI requests", MOST_REQUESTS);
    requests[request_count].handle = handle;
    return &requests[request_count++];
}

// Messages on different communicators never meet, so each communicator gets tags of its own.
static void note(Request request, int count, MPI_Datatype type, MPI_Comm comm) {
    static MPI_Comm latest;
    static int communicators;
    communicators += !communicators || comm != latest;
    latest = comm;
    request.tag += 100 * communicators;
    int size = 0;
    MPI_CHECK(MPI_Type_size(type, &size));
    request.bytes = (size_t)count * (size_t)size;
    *find(request.handle) = request;
}

int WRAP(MPI_Send_init)(const void *buffer, int count, MPI_Datatype type, int peer, int tag,
                        MPI_Comm comm, MPI_Request *handle) {
    const int code = REAL(MPI_Send_init)(buffer, count, type, peer, tag, comm, handle);
    note((Request){*handle, true, buffer, .peer = peer, .tag = tag}, count, type, comm);
    return code;
}

int WRAP(MPI_Recv_init)(void *buffer, int count, MPI_Datatype type, int peer, int tag,
                        MPI_Comm comm, MPI_Request *handle) {
    const int code = REAL(MPI_Recv_init)(buffer, count, type, peer, tag, comm, handle);
    note((Request){*handle, false, buffer, .peer = peer, .tag = tag}, count, type, comm);
    return code;
}

int WRAP(MPI_Start)(MPI_Request *handle) {
    static int64_t calls;
    if (++calls == faults_here()->fail_mpi)
        return MPI_ERR_OTHER;
    Request *request = find(*handle);
    static int64_t held;
    if (!request->sends && (faults()->source < 0 || faults()->source == request->peer) &&
        (int64_t)request->bytes >= faults()->least_bytes &&
        (!faults()->recovers_after || held++ < faults()->recovers_after))
        request->held_until = clock_now() + 1e-6 * (double)faults_here()->slow_link;
    while (faults()->blocking && clock_now() < request->held_until)
        (void)usleep(100); // a signal may cut it short
    record_message(request->sends ? "mpi_send" : "mpi_receive", request->buffer, request->bytes,
                   request->peer, request->tag);
    return REAL(MPI_Start)(handle);
}

WRAPPED(contention_since);
Contention WRAP(contention_since)(Contention start) {
    Contention lost = REAL(contention_since)(start);
    if (faults()->queued >= 0)
        lost.queued = (double)faults()->queued;
    return lost;
}

// A slow link's receives are hidden from MPI until their time, so nothing else is held up.
int WRAP(MPI_Testsome)(int count, MPI_Request *handles, int *finished, int *indices,
                       MPI_Status *statuses) {
    MPI_Request due[MOST_REQUESTS];
    bool any_held = false;
    for (int i = 0; i < count; i++) {
        const bool held = faults_here()->slow_link && find(handles[i])->held_until > clock_now();
        due[i] = held ? MPI_REQUEST_NULL : handles[i];
        any_held |= held;
    }
    const int code = REAL(MPI_Testsome)(count, due, finished, indices, statuses);
    if (any_held && *finished == MPI_UNDEFINED)
        *finished = 0;
    for (int i = 0; *finished != MPI_UNDEFINED && i < *finished; i++) {
        const Request *request = find(handles[indices[i]]);
        if (faults_here()->flip_bit && !request->sends &&
            (faults()->source < 0 || faults()->source == request->peer))
            ((char *)request->buffer)[request->bytes - 1] ^= 1;
        record_message(request->sends ? "mpi_sent" : "mpi_received", request->buffer,
                       request->bytes, request->peer, request->tag);
    }
    return code;
}

// The empty messages that pace the timing of a link. The product waits for each at once.
int WRAP(MPI_Isend)(const void *buffer, int count, MPI_Datatype type, int peer, int tag,
                    MPI_Comm comm, MPI_Request *request) {
    if (!count && tag >= PROBE_TAG)
        record_message("notify", NULL, 0, peer, tag);
    return REAL(MPI_Isend)(buffer, count, type, peer, tag, comm, request);
}

int WRAP(MPI_Irecv)(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                    MPI_Request *request) {
    if (!count && tag >= PROBE_TAG)
        record_message("notified", NULL, 0, peer, tag);
    return REAL(MPI_Irecv)(buffer, count, type, peer, tag, comm, request);
}

int WRAP(MPI_Get_library_version)(char *version, int *length) {
    if (!faults()->mvapich)
        return REAL(MPI_Get_library_version)(version, length);
    *length = sprintf(version, "MVAPICH2 Version      :\t2.3.7\n");
    return MPI_SUCCESS;
}

static bool has_every_rank(MPI_Comm comm) {
    int relation = MPI_UNEQUAL;
    MPI_CHECK(MPI_Comm_compare(comm, MPI_COMM_WORLD, &relation));
    return relation != MPI_UNEQUAL;
}

int WRAP(MPI_Ibarrier)(MPI_Comm comm, MPI_Request *request) {
    if (has_every_rank(comm))
        record_note("barrier", NULL, 0);
    return REAL(MPI_Ibarrier)(comm, request);
}

int WRAP(MPI_Iallreduce)(const void *in, void *out, int count, MPI_Datatype type, MPI_Op operation,
                         MPI_Comm comm, MPI_Request *request) {
    // The product waits at once for a reduction of one value, but not for its vote on stopping.
    if (count == 1 && has_every_rank(comm))
        record_note("barrier", NULL, 0);
    return REAL(MPI_Iallreduce)(in, out, count, type, operation, comm, request);
}
