// The part of MPI that halolesson understands. A communicator holds all ranks, or one host's.
#pragma once

#include <stddef.h>

typedef struct Communicator *MPI_Comm;
typedef struct Request *MPI_Request;
// Their values lie apart, so that arguments in the wrong order show.
typedef enum { MPI_CHAR = 40001, MPI_BYTE, MPI_INT, MPI_LONG, MPI_FLOAT, MPI_DOUBLE } MPI_Datatype;
typedef enum { MPI_MAX = 50001, MPI_MIN, MPI_SUM, MPI_LAND, MPI_LOR } MPI_Op;
typedef int MPI_Info;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR, bytes;
} MPI_Status;

extern struct Communicator stand_in_world;

#define MPI_COMM_WORLD (&stand_in_world)
// None of these is 0, as MPI does not promise that, so a variable that was never set shows.
#define MPI_COMM_NULL ((MPI_Comm)8)
#define MPI_REQUEST_NULL ((MPI_Request)8)
#define MPI_STATUS_IGNORE ((MPI_Status *)8)
#define MPI_STATUSES_IGNORE ((MPI_Status *)8)
#define MPI_IN_PLACE ((void *)1)
#define MPI_INFO_NULL 0
#define MPI_COMM_TYPE_SHARED 0
#define MPI_SUCCESS 0
#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-1)
#define MPI_PROC_NULL (-2)
#define MPI_UNDEFINED (-32766)

enum { MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE };

int MPI_Init(int *argc, char ***argv);
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
int MPI_Finalize(void);
int MPI_Abort(MPI_Comm comm, int status);
double MPI_Wtime(void);
int MPI_Get_processor_name(char *name, int *length);

int MPI_Comm_rank(MPI_Comm comm, int *rank);
int MPI_Comm_size(MPI_Comm comm, int *size);
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy);
int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part);
int MPI_Comm_free(MPI_Comm *comm);
int MPI_Dims_create(int ranks, int axes, int dims[]);
int MPI_Cart_create(MPI_Comm comm, int axes, const int dims[], const int periodic[], int reorder,
                    MPI_Comm *grid);
int MPI_Cart_coords(MPI_Comm grid, int rank, int axes, int coords[]);
int MPI_Cart_rank(MPI_Comm grid, const int coords[], int *rank);
int MPI_Cart_shift(MPI_Comm grid, int axis, int distance, int *source, int *destination);

int MPI_Barrier(MPI_Comm comm);
int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm);
int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm);
int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm);

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm);
int MPI_Ssend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm);
int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status);
int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                 void *in, int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                 MPI_Status *status);
int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request);
int MPI_Issend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request);
int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request);
int MPI_Send_init(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                  MPI_Request *request);
int MPI_Recv_init(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                  MPI_Request *request);
int MPI_Start(MPI_Request *request);
int MPI_Startall(int count, MPI_Request requests[]);
int MPI_Request_free(MPI_Request *request);
int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count);

int MPI_Wait(MPI_Request *request, MPI_Status *status);
int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses);
int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status);
int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses);
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status);
int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses);
int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status);
int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses);

// Returns `type`, or one that every call refuses if a buffer holds another. 0 is any type.
MPI_Datatype stand_in_typed(MPI_Datatype type, int in, int out);

// Only the compiler knows what a buffer holds, so in a student's file the collectives are macros.
#ifdef STAND_IN_CHECKS_TYPES
#define STAND_IN_CASE(Type, name) Type * : name, const Type * : name, Type(*)[] : name
#define STAND_IN_TYPE_OF(buffer)                                                                   \
    _Generic((buffer), STAND_IN_CASE(int, MPI_INT), STAND_IN_CASE(long, MPI_LONG),                 \
             STAND_IN_CASE(float, MPI_FLOAT), STAND_IN_CASE(double, MPI_DOUBLE), default : 0)
#define STAND_IN_FIRST(first, ...) first
// The commas of a compound literal make further arguments. Such a call is left as it is.
#define STAND_IN_TYPED(type, in, out, ...)                                                         \
    STAND_IN_FIRST(__VA_OPT__(type, )                                                              \
                       stand_in_typed(type, STAND_IN_TYPE_OF(in), STAND_IN_TYPE_OF(out)), )
#define MPI_Bcast(data, count, type, root, comm, ...)                                              \
    MPI_Bcast(data, count, STAND_IN_TYPED(type, data, data, __VA_ARGS__), root,                    \
              comm __VA_OPT__(, ) __VA_ARGS__)
#define MPI_Reduce(in, out, count, type, op, root, comm, ...)                                      \
    MPI_Reduce(in, out, count, STAND_IN_TYPED(type, in, out, __VA_ARGS__), op, root,               \
               comm __VA_OPT__(, ) __VA_ARGS__)
#define MPI_Allreduce(in, out, count, type, op, comm, ...)                                         \
    MPI_Allreduce(in, out, count, STAND_IN_TYPED(type, in, out, __VA_ARGS__), op,                  \
                  comm __VA_OPT__(, ) __VA_ARGS__)
#endif
