// MPI's start and end, communicators and collectives.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_private.h"

struct Communicator stand_in_world;
static int my_rank, running;

void require_mpi(void) {
    require(running, "comes before MPI_Init or after MPI_Finalize");
}

int context_of(MPI_Comm comm) {
    require_mpi();
    require(comm && comm != MPI_COMM_NULL, "is given a communicator that was never created");
    require(!comm->freed, "is given a communicator that was freed");
    return comm->context;
}

int renumbered(MPI_Comm comm, int rank) {
    return comm->reversed && rank >= 0 && rank < comm->size ? comm->size - 1 - rank : rank;
}

static int my_place(MPI_Comm comm) {
    context_of(comm);
    return my_rank % comm->size;
}

enum { MISMATCHED = MPI_CHAR - 1 };

MPI_Datatype stand_in_typed(MPI_Datatype type, int in, int out) {
    int differs = (in && in != (int)type) || (out && out != (int)type);
    return differs && type >= MPI_INT && type <= MPI_DOUBLE ? (MPI_Datatype)MISMATCHED : type;
}

size_t bytes_of(int count, MPI_Datatype type) {
    const size_t sizes[] = {1, 1, sizeof(int), sizeof(long), sizeof(float), sizeof(double)};
    require((int)type != MISMATCHED, "is given a datatype that is not its buffer's C type");
    require(type >= MPI_CHAR && type <= MPI_DOUBLE, "is given an invalid datatype");
    require(count >= 0, "is given a negative count");
    return count * sizes[type - MPI_CHAR];
}

// What all ranks must agree on in a collective call.
typedef struct {
    int type, op, root;
} Terms;

// Every collective waits for all ranks, as MPI allows. Returns what each gave, in their order.
static char *gather(MPI_Comm comm, const void *in, void *out, size_t bytes, Terms terms) {
    int context = context_of(comm);
    ASK("use", ID(in), (int64_t)bytes, 0);
    ASK("use", ID(out), out ? (int64_t)bytes : 0, 1);
    ASK_WITH(in, bytes, "collective", context, comm->size, terms.type, terms.op, terms.root);
    char *all = malloc(comm->size * bytes + 1);
    require(all != NULL, "runs out of memory");
    read_answer(all, comm->size * bytes);
    return all;
}

static int meet(MPI_Comm comm) {
    free(gather(comm, NULL, NULL, 0, (Terms){0}));
    return MPI_SUCCESS;
}

static int init(void) {
    require(!stand_in_world.size, "starts MPI a second time");
    my_rank = (int)ASK("rank", 0);
    stand_in_world.size = (int)ASK("size", 0);
    running = 1;
    return MPI_SUCCESS;
}

// NOLINTBEGIN(readability-non-const-parameter): MPI's signatures
int MPI_Init(int *argc, char ***argv) {
    ENTER();
    (void)argc, (void)argv;
    return init();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    ENTER();
    (void)argc, (void)argv;
    *provided = required;
    return init();
}
// NOLINTEND(readability-non-const-parameter)

int MPI_Finalize(void) {
    ENTER();
    meet(MPI_COMM_WORLD);
    running = 0;
    return (int)ASK("finalize", 0);
}

int MPI_Abort(MPI_Comm comm, int status) {
    ENTER();
    (void)comm;
    ASK("exit", 0);
    exit(status ? status : 1);
}

double MPI_Wtime(void) {
    return 1e-3 * (double)milliseconds();
}

int MPI_Get_processor_name(char *name, int *length) {
    ENTER();
    probe(name, MPI_MAX_PROCESSOR_NAME);
    int host = my_rank / (int)ASK("ranks_per_host", 0);
    *length = snprintf(name, MPI_MAX_PROCESSOR_NAME, "halolesson%d", host);
    return MPI_SUCCESS;
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    ENTER();
    *rank = renumbered(comm, my_place(comm));
    return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int *size) {
    ENTER();
    context_of(comm);
    *size = comm->size;
    return MPI_SUCCESS;
}

static int duplicate(MPI_Comm comm, MPI_Comm *copy) {
    static int contexts;
    meet(comm);
    *copy = malloc(sizeof **copy);
    require(*copy != NULL, "runs out of memory");
    **copy = *comm;
    (*copy)->context = ++contexts;
    ASK("acquire", ID(*copy));
    return MPI_SUCCESS;
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) {
    ENTER();
    return duplicate(comm, copy);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part) {
    ENTER();
    (void)type, (void)key, (void)info;
    duplicate(comm, part);
    (*part)->one_host = 1;
    (*part)->size = (int)ASK("ranks_per_host", 0);
    (*part)->axes = 0;
    return MPI_SUCCESS;
}

int MPI_Comm_free(MPI_Comm *comm) {
    ENTER();
    require(context_of(*comm) != 0, "is given MPI_COMM_WORLD");
    ASK("release", ID(*comm));
    (*comm)->freed = 1;
    *comm = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

int MPI_Dims_create(int ranks, int axes, int dims[]) {
    ENTER();
    int open = 0;
    for (int axis = 0; axis < axes; axis++) {
        require(dims[axis] == 0 || (dims[axis] > 0 && ranks % dims[axis] == 0),
                "is given sizes that do not divide the ranks; set the others to 0");
        ranks /= dims[axis] ? dims[axis] : 1;
        open += !dims[axis];
    }
    // Each open axis takes the smallest divisor that is at least an even share.
    for (int axis = 0; axis < axes; axis++) {
        if (dims[axis])
            continue;
        int size = 1;
        while (size < ranks && (ranks % size || pow(size, open) < ranks))
            size++;
        dims[axis] = size;
        ranks /= size;
        open--;
    }
    return MPI_SUCCESS;
}

int MPI_Cart_create(MPI_Comm comm, int axes, const int dims[], const int periodic[], int reorder,
                    MPI_Comm *grid) {
    ENTER();
    require(axes >= 1 && axes <= MOST_AXES, "needs 1 to 3 axes");
    duplicate(comm, grid);
    int ranks = 1;
    (*grid)->axes = axes;
    (*grid)->reversed ^= reorder != 0; // MPI may, so here it does
    for (int axis = 0; axis < axes; axis++) {
        ranks *= (*grid)->dims[axis] = dims[axis];
        (*grid)->periodic[axis] = periodic[axis];
    }
    require(ranks == comm->size, "makes a grid whose size is not the number of ranks");
    return MPI_SUCCESS;
}

static int axes_of(MPI_Comm grid) {
    context_of(grid);
    require(grid->axes > 0, "needs the communicator that MPI_Cart_create made");
    return grid->axes;
}

static void place_of(MPI_Comm grid, int rank, int coords[]) {
    for (int axis = axes_of(grid) - 1; axis >= 0; axis--) {
        coords[axis] = rank % grid->dims[axis];
        rank /= grid->dims[axis];
    }
}

static int rank_at(MPI_Comm grid, const int coords[]) {
    int rank = 0;
    for (int axis = 0; axis < axes_of(grid); axis++) {
        int size = grid->dims[axis], wrapped = (coords[axis] % size + size) % size;
        if (wrapped != coords[axis] && !grid->periodic[axis])
            return MPI_PROC_NULL;
        rank = rank * size + wrapped;
    }
    return rank;
}

int MPI_Cart_coords(MPI_Comm grid, int rank, int axes, int coords[]) {
    ENTER();
    require(axes >= axes_of(grid), "is given too few axes");
    require(rank >= 0 && rank < grid->size, "names a rank that is not in the grid");
    place_of(grid, rank, coords);
    return MPI_SUCCESS;
}

int MPI_Cart_rank(MPI_Comm grid, const int coords[], int *rank) {
    ENTER();
    *rank = rank_at(grid, coords);
    require(*rank != MPI_PROC_NULL, "names a place outside a grid that is not periodic");
    return MPI_SUCCESS;
}

int MPI_Cart_shift(MPI_Comm grid, int axis, int distance, int *source, int *destination) {
    ENTER();
    require(axis >= 0 && axis < axes_of(grid), "names an axis that the grid does not have");
    int coords[MOST_AXES] = {0};
    place_of(grid, renumbered(grid, my_place(grid)), coords);
    coords[axis] -= distance;
    *source = rank_at(grid, coords);
    coords[axis] += 2 * distance;
    *destination = rank_at(grid, coords);
    return MPI_SUCCESS;
}

int MPI_Barrier(MPI_Comm comm) {
    ENTER();
    return meet(comm);
}

static int root_place(MPI_Comm comm, int root) {
    context_of(comm);
    require(root >= 0 && root < comm->size, "names a root that is not a rank");
    return renumbered(comm, root);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    ENTER();
    root = root_place(comm, root);
    size_t bytes = bytes_of(count, type);
    void *out = root == my_place(comm) ? NULL : data;
    char *all = gather(comm, data, out, bytes, (Terms){type, 0, root});
    if (out)
        memcpy(out, all + root * bytes, bytes);
    free(all);
    return MPI_SUCCESS;
}

static long double combine(MPI_Op op, long double a, long double b) {
    const long double results[] = {fmaxl(a, b), fminl(a, b), a + b, a != 0 && b != 0,
                                   a != 0 || b != 0};
    return results[op - MPI_MAX];
}

#define REDUCE(Type)                                                                               \
    for (int i = 0; i < count; i++)                                                                \
        for (int rank = 1; rank < comm->size; rank++)                                              \
    ((Type *)all)[i] = (Type)combine(op, ((Type *)all)[i], ((Type *)all)[rank * count + i])

enum { EVERY_RANK = -1 };

static int reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root,
                  MPI_Comm comm) {
    size_t bytes = bytes_of(count, type);
    int receives = root == EVERY_RANK || root == my_place(comm);
    out = receives ? out : NULL;
    require(type >= MPI_INT, "cannot reduce characters or bytes");
    require(op >= MPI_MAX && op <= (type < MPI_FLOAT ? MPI_LOR : MPI_SUM),
            "is given an operation that is not valid for its datatype");
    require(receives ? out != NULL : in != MPI_IN_PLACE, "has no buffer for the result");
    require(!out || labs(ID(in) - ID(out)) >= (long)bytes,
            "has an input and a result that overlap, which needs MPI_IN_PLACE");
    void *all = gather(comm, in == MPI_IN_PLACE ? out : in, out, bytes, (Terms){type, op, root});
    if (type == MPI_INT)
        REDUCE(int);
    else if (type == MPI_LONG)
        REDUCE(long);
    else if (type == MPI_FLOAT)
        REDUCE(float);
    else
        REDUCE(double);
    if (out)
        memcpy(out, all, bytes);
    free(all);
    return MPI_SUCCESS;
}

int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
    ENTER();
    return reduce(in, out, count, type, op, root_place(comm, root), comm);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
    ENTER();
    return reduce(in, out, count, type, op, EVERY_RANK, comm);
}
