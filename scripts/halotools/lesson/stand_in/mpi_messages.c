// MPI's sends and receives. A blocking call is a non-blocking one and a wait.
// A send's data leaves when it starts, and a receive's is stored when the program learns of its
// end.
#include <stdlib.h>

#include "mpi_private.h"

enum { RECEIVE, SEND };
enum { TEST, WAIT };
enum { NOT_YET = -1 };

struct Request {
    void *data;
    size_t bytes;
    MPI_Datatype type;
    MPI_Comm comm;
    int sends, peer, tag;
    int persistent, active;
};

static MPI_Request describe(int sends, const void *data, int count, MPI_Datatype type, int peer,
                            int tag, MPI_Comm comm) {
    context_of(comm);
    if (comm->one_host)
        ASK("one_host", 0);
    MPI_Request request = malloc(sizeof *request);
    require(request != NULL, "runs out of memory");
    *request = (struct Request){.data = (void *)data,
                                .bytes = peer == MPI_PROC_NULL ? 0 : bytes_of(count, type),
                                .type = type,
                                .comm = comm,
                                .sends = sends,
                                .peer = renumbered(comm, peer),
                                .tag = tag};
    ASK("create_request", ID(request), ID(data), (int64_t)request->bytes);
    return request;
}

// An array of requests that was never filled in holds anything, so ask before following a pointer.
static void check_known(int count, const MPI_Request requests[]) {
    require_mpi();
    require(count >= 0, "is given a negative count");
    ASK_WITH(requests, sizeof(MPI_Request) * count, "check_requests", 0);
}

static MPI_Request start(MPI_Request request) {
    require(request != MPI_REQUEST_NULL && !request->active,
            "needs a persistent request that is not under way");
    request->active = 1;
    watch(request->data, request->bytes);
    ASK_WITH(request->data, request->sends ? request->bytes : 0, "start", ID(request),
             ID(request->data), (int64_t)request->bytes, request->sends, request->peer,
             request->tag, request->comm->context, request->type);
    return request;
}

static void finish(MPI_Request *request, MPI_Status *status) {
    int64_t source_and_tag[2] = {MPI_ANY_SOURCE, MPI_ANY_TAG}, bytes = 0;
    require(status != NULL, "is given NULL in place of MPI_STATUS_IGNORE");
    int active = request && *request != MPI_REQUEST_NULL && (*request)->active;
    if (active) {
        probe((*request)->data, (*request)->bytes);
        bytes = ASK("finish", ID(*request), (*request)->persistent);
        read_answer(source_and_tag, sizeof source_and_tag);
        read_answer((*request)->data, bytes);
        source_and_tag[0] = renumbered((*request)->comm, (int)source_and_tag[0]);
        (*request)->active = 0;
        if (!(*request)->persistent)
            *request = MPI_REQUEST_NULL;
    }
    if (status != MPI_STATUS_IGNORE) // MPI sets MPI_ERROR only in an empty status, or on a failure
        *status = (MPI_Status){(int)source_and_tag[0], (int)source_and_tag[1],
                               active ? status->MPI_ERROR : MPI_SUCCESS, (int)bytes};
}

static MPI_Status *status_at(MPI_Status *statuses, int index) {
    return statuses == MPI_STATUSES_IGNORE ? statuses : &statuses[index];
}

// Returns whether they have all ended.
static int finish_all(int wait, int count, MPI_Request requests[], MPI_Status *statuses) {
    check_known(count, requests);
    if (!ASK_WITH(requests, sizeof(MPI_Request) * count, "all_ended", wait))
        return 0;
    for (int i = 0; i < count; i++)
        finish(&requests[i], status_at(statuses, i));
    return 1;
}

// Returns the index of one that has ended, NOT_YET, or MPI_UNDEFINED if none is under way.
static int finish_any(int wait, int count, MPI_Request requests[], MPI_Status *status) {
    check_known(count, requests);
    int index = (int)ASK_WITH(requests, sizeof(MPI_Request) * count, "any_ended", wait);
    if (index != NOT_YET)
        finish(index == MPI_UNDEFINED ? NULL : &requests[index], status);
    return index;
}

static int finish_one(MPI_Request request, MPI_Status *status) {
    finish_all(WAIT, 1, &request, status);
    return MPI_SUCCESS;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    ENTER();
    return finish_one(start(describe(SEND, data, count, type, to, tag, comm)), MPI_STATUS_IGNORE);
}

// Any send may wait for its receive, so here every send does.
int MPI_Ssend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    ENTER();
    return finish_one(start(describe(SEND, data, count, type, to, tag, comm)), MPI_STATUS_IGNORE);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status) {
    ENTER();
    return finish_one(start(describe(RECEIVE, data, count, type, from, tag, comm)), status);
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                 void *in, int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                 MPI_Status *status) {
    ENTER();
    MPI_Request send = start(describe(SEND, out, out_count, out_type, to, out_tag, comm));
    finish_one(start(describe(RECEIVE, in, in_count, in_type, from, in_tag, comm)), status);
    return finish_one(send, MPI_STATUS_IGNORE);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    ENTER();
    *request = start(describe(SEND, data, count, type, to, tag, comm));
    return MPI_SUCCESS;
}

int MPI_Issend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request) {
    ENTER();
    *request = start(describe(SEND, data, count, type, to, tag, comm));
    return MPI_SUCCESS;
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request) {
    ENTER();
    *request = start(describe(RECEIVE, data, count, type, from, tag, comm));
    return MPI_SUCCESS;
}

int MPI_Send_init(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                  MPI_Request *request) {
    ENTER();
    *request = describe(SEND, data, count, type, to, tag, comm);
    (*request)->persistent = 1;
    return MPI_SUCCESS;
}

int MPI_Recv_init(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                  MPI_Request *request) {
    ENTER();
    *request = describe(RECEIVE, data, count, type, from, tag, comm);
    (*request)->persistent = 1;
    return MPI_SUCCESS;
}

static int start_all(int count, MPI_Request requests[]) {
    check_known(count, requests);
    for (int i = 0; i < count; i++)
        start(requests[i]);
    return MPI_SUCCESS;
}

int MPI_Start(MPI_Request *request) {
    ENTER();
    return start_all(1, request);
}

int MPI_Startall(int count, MPI_Request requests[]) {
    ENTER();
    return start_all(count, requests);
}

int MPI_Request_free(MPI_Request *request) {
    ENTER();
    check_known(1, request);
    require(*request != MPI_REQUEST_NULL && !(*request)->active,
            "needs a request that has ended, or nothing says when its buffer is free");
    ASK("release", ID(*request));
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count) {
    ENTER();
    *count = status->bytes / (int)bytes_of(1, type);
    return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    ENTER();
    finish_all(WAIT, 1, request, status);
    return MPI_SUCCESS;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    ENTER();
    *flag = finish_all(TEST, 1, request, status);
    return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    ENTER();
    finish_all(WAIT, count, requests, statuses);
    return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses) {
    ENTER();
    *flag = finish_all(TEST, count, requests, statuses);
    return MPI_SUCCESS;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status) {
    ENTER();
    *index = finish_any(WAIT, count, requests, status);
    return MPI_SUCCESS;
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    ENTER();
    int found = finish_any(TEST, count, requests, status);
    *flag = found != NOT_YET;
    *index = *flag ? found : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

// "Some" is one, the least that MPI promises, except in a lucky run.
static int finish_some(int wait, int count, MPI_Request requests[], int *done, int indices[],
                       MPI_Status *statuses) {
    int found = finish_any(wait, count, requests, statuses);
    *done = found == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    while (found >= 0) {
        indices[(*done)++] = found;
        if (!ASK_WITH(requests, sizeof(MPI_Request) * count, "one_more", 0))
            break;
        found = finish_any(WAIT, count, requests, status_at(statuses, *done));
    }
    return MPI_SUCCESS;
}

int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[],
                 MPI_Status *statuses) {
    ENTER();
    return finish_some(WAIT, count, requests, done, indices, statuses);
}

int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[],
                 MPI_Status *statuses) {
    ENTER();
    return finish_some(TEST, count, requests, done, indices, statuses);
}
