// libhalo: an overlapped halo exchange on your own arrays. docs/library.md introduces it.
//
// Triples are x, y, z. Every call but halo_owned, halo_rebind, halo_progress and halo_error is
// collective: all ranks of the handle make the same calls in the same order. One thread at a time
// may use a handle. With device memory, keep the GPU that was current in halo_create current in
// every call. No call can be captured in a CUDA graph.
#ifndef LIBHALO_H
#define LIBHALO_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HALO_VERSION 2 // rises with each release that adds to this header

typedef struct Halo Halo;       // a grid, split over the ranks of a communicator
typedef struct HaloSet HaloSet; // arrays whose halos travel together

// What the calls return. After any but HALO_OK, halo_error() says why.
enum {
    HALO_OK,
    // MPI, CUDA or the system failed, or a neighbour fell silent. Only this rank is told, and every
    // later call on the handle fails, halo_free too: end the job with MPI_Abort.
    HALO_FAILED,
    // Every rank is told of a wrong option or array, and nothing has changed. A NULL handle, set,
    // communicator or kernel, or a call out of turn, is told only to its own rank, since agreeing
    // would cost every step a collective. halo_step with a NULL kernel still exchanges.
    HALO_BAD_ARGUMENT,
    HALO_WRONG_GHOSTS, // from halo_check
    HALO_UNAVAILABLE,  // a call could not get memory; the handle still works
};

// The ghosts beyond the ends of an axis. A staggered array is mirrored about its point on the wall,
// which stays as it is.
enum {
    HALO_PERIODIC,  // the cells at the other end
    HALO_DIRICHLET, // the nearest cells, mirrored and negated
    HALO_NEUMANN,   // the nearest cells, mirrored
    HALO_OPEN,      // never written: yours to fill
};

enum { HALO_HOST, HALO_DEVICE }; // where the arrays are; the device is the current CUDA device
enum { HALO_AUTO, HALO_YES, HALO_NO };

// How edges and corners travel.
enum {
    HALO_DIRECT, // straight to their neighbours: up to 26 messages at once
    HALO_AXES,   // with the faces: up to 6 messages, in a round for each axis
};

// The cells with low <= index < high on every axis.
typedef struct {
    int64_t low[3], high[3];
} HaloBox;

// Set `size`, `grid` and `depth`; zero is the default for the rest. Every rank must give the same
// options, apart from `size`, `box` and `shell`. Later releases only add members at the end.
typedef struct {
    size_t size;     // sizeof(HaloOptions)
    int64_t grid[3]; // cells in all, up to 1e9 an axis; 1 on an axis that a flat grid lacks
    // Ghost layers; may be 0. Along an axis that is split, no box may be thinner. Any other axis
    // may be up to 16 times thinner, and its ghosts then wrap or reflect as often as needed.
    int32_t depth[3];
    int32_t boundary[3];
    int32_t corners; // not 0: edge and corner ghosts too; 0: they are never touched
    int32_t memory;  // HALO_HOST or HALO_DEVICE

    // Your own split: this rank's box, in global cells. If it is all zeros, the library splits the
    // grid. Boxes may differ in size and be in any rank order, but each cut must run right through
    // the grid.
    HaloBox box;
    int32_t process_grid[3]; // ranks along each axis; the library chooses those that are 0
    // The thickness of halo_step's shell, such as your kernel's tile. The default is the depth,
    // except that on a GPU it is 256 bytes along the first array's rows. A thickness of more than a
    // quarter of the box falls back to the depth.
    int32_t shell[3];

    // "mpi", "staged", or with device memory "ipc", "nccl" or "nvshmem". NULL or "auto" makes no
    // trial: it is mpi, or staged for device memory if MPI is not CUDA-aware. NCCL and NVSHMEM are
    // loaded only if asked for. NVSHMEM runs from the first halo_bind until the last set is
    // unbound. All sets that use it need the same ranks and GPU, and only one thread at a time may
    // bind or unbind them. It is refused if your program has started NVSHMEM itself.
    const char *transport;
    int32_t cuda_aware;        // HALO_YES or HALO_NO overrides MPI's answer; a wrong yes crashes
    int32_t loopback;          // not 0: a rank that is its own neighbour still sends messages
    double link_latency_us;    // of an emulated network, under mpi or staged
    double link_bandwidth_gbs; // of that network, in 1e9 bytes/s a rank
    // Seconds that ipc, nccl and nvshmem wait for a neighbour; default 600. Raise it if one rank
    // can be that much later than another. With these transports, calls return before the messages
    // arrive, so the limit applies only where the library waits: in halo_step once it is three
    // steps ahead, and in the calls that check, measure or release. If you wait in CUDA instead,
    // ipc's kernel ends with an error after twice that time. With nccl, between GPUs without
    // atomics, or on a GPU shared without MPS, your wait has no limit.
    double peer_timeout;
    int64_t exchange; // HALO_DIRECT or HALO_AXES; this wide, to leave no padding
    // Multiprocessors that halo_step's interior may not use; needs device memory. The interior's
    // stream then belongs to a green context, which may be too small for large thread block
    // clusters, or for a cooperative launch that is sized for the whole GPU.
    int64_t reserve_sms;
    // Whether halo_step splits your kernel into shell and interior. By default it times both ways
    // in its first 16 steps, and again now and then, and takes the faster. With reserve_sms the
    // default is HALO_YES.
    int32_t split;
    // Not 0: halo_step may record your kernel's launches in a CUDA graph, and replay them without
    // calling it. The kernel must then do nothing but queue work that can be captured, and the same
    // work whenever a set gets the same `kernel` and `user` pointers. Used with ipc, nccl and
    // nvshmem, unless some message goes through MPI or ranks take turns on a GPU.
    int32_t graph;
} HaloOptions;

// The numbers in a value. A Dirichlet wall negates them, and halo_accumulate adds them. A complex
// value is two floats, and an unsigned number counts as the signed one of its size.
enum {
    HALO_UNTYPED, // a float if the value has 4 bytes, a double if 8, and else HALO_BYTES
    HALO_FLOAT16,
    HALO_BFLOAT16,
    HALO_FLOAT32,
    HALO_FLOAT64,
    HALO_INT8,
    HALO_INT16,
    HALO_INT32,
    HALO_INT64,
    HALO_BYTES, // no numbers, so it can only be copied
};

enum { HALO_NONE = -1 }; // a width of no layers

// An array with room for the ghosts: box size + 2 x depth + stagger points along each axis. Set
// `data` and `value_bytes`; zero is the default for the rest. Only `data`, `shape` and the strides
// may differ between ranks. Pairs are for the low and the high side.
typedef struct {
    void *data;          // its first point, which is the ghost at -depth on every axis
    int64_t value_bytes; // of one or several numbers, such as 40 for five interleaved doubles
    int64_t stride[3];   // in values, of any order, padding or sign; zeros: packed, x fastest
    // Its points along each axis. Give it if you can: nothing else can tell the library that an
    // array has another size than you have described, not even halo_check.
    int64_t shape[3];
    int8_t reserved[4]; // zeros

    // The values at each point, if there are several, and how many values apart they lie. In a
    // packed array, each component by default follows the whole of the one before.
    int32_t components;
    int64_t component_stride;
    int8_t type; // HALO_UNTYPED to HALO_BYTES
    // 1: the points lie on the cells' faces along this axis, so there is one more. The point
    // between two boxes belongs to the higher, and an exchange fills it in the lower like a ghost,
    // whatever the width. Such points on a box's edges need `corners`. The point on a high wall
    // belongs to the last box. Along a split axis, boxes must be thicker than the high side's
    // width.
    int8_t stagger[3];
    int8_t width[3][2]; // how many of the layers to fill: 1 to 127, HALO_NONE, or 0 for all
    // HALO_DIRICHLET, HALO_NEUMANN or HALO_OPEN in place of the handle's `boundary`. On a periodic
    // axis, give both ends or neither.
    int8_t wall[3][2];
} HaloArray;

// Computes the cells of `box` in the set's arrays, from other arrays and from each cell's own
// value. The box is in local cells: the first owned one is 0, 0, 0. In a staggered array, a cell
// has the point on its low face, and the last cell before a wall also has the one on that. With
// device memory it launches that work on the cudaStream_t `stream` and does not wait for it. With
// host memory it runs on the calling thread, and may use threads of its own. It then gets the
// interior in up to 32 slabs, and MPI is polled between them. It must return normally, with no
// exception or longjmp, and must not use the handle.
typedef void HaloKernel(const HaloBox *box, void *stream, void *user);

// Seconds are per step, on the slowest rank. What could not be measured is NaN. Later releases only
// add members at the end.
typedef struct {
    size_t size;             // sizeof(HaloTimes) in the library that is running
    double step_seconds;     // as halo_step runs it
    double compute_seconds;  // the kernel alone, called once for the whole box, on the whole GPU
    double split_seconds;    // the kernel alone, called for the shell and the interior
    double exchange_seconds; // the exchange alone
    // step - compute: what the exchange still costs, with the split and reserve_sms
    double exposed, exposed_uncertainty;
    // 1 if the shorter of compute and exchange was free, and 0 if they added up. It can be below 0
    // or above 1, so trust it only if its uncertainty is below 0.3. NaN if there are no messages,
    // or if that uncertainty is above 1.
    double hidden, hidden_uncertainty;
    const char *transport;
    const char *findings;      // what limited the step, one a line, as "code: text"
    int64_t one_piece;         // 1 if halo_step runs the kernel in one piece, and then exchanges
    double accumulate_seconds; // halo_accumulate alone, if the set has been through it
} HaloTimes;

// Works on a duplicate of `comm`, so its messages never meet yours. halo_create_fortran takes the
// communicator as Fortran has it.
int halo_create(MPI_Comm comm, const HaloOptions *options, Halo **halo);
int halo_create_fortran(MPI_Fint comm, const HaloOptions *options, Halo **halo);

// Waits for the library's work, then releases the handle and all its sets. Your arrays stay yours.
int halo_free(Halo *halo); // accepts NULL

HaloBox halo_owned(const Halo *halo); // this rank's box, in global cells

// Makes a set of up to 64 arrays, whose halos share each message. They may differ in every way, and
// must exist in every call on the set, and in halo_measure of any set.
int halo_bind(Halo *halo, int count, const HaloArray arrays[], HaloSet **set);
int halo_unbind(HaloSet *set); // waits for the set's work; accepts NULL

// Points the set at other arrays of the same layouts and alignment: one `data` for each that was
// bound. It sends nothing and waits for nothing, so it suits every step. Work that is already
// queued keeps the old arrays. A refusal is told only to its own rank, whose set stays as it was.
// From here on, the set makes no use of the option `graph`.
int halo_rebind(HaloSet *set, void *const data[]);

// In the calls below, `stream` is the cudaStream_t that you work on, or NULL for the default
// stream. A call's work runs after what is already queued there, and before what you queue next.
// But halo_end's work does not wait for what you queued after halo_begin. With host memory,
// `stream` is ignored and the work is done when the call returns.

// Fills the ghosts.
int halo_exchange(HaloSet *set, void *stream);

// The exchange in reverse, for deposition and assembly: adds every ghost that halo_exchange fills
// to the point that it copies, and subtracts one that it negates. The ghosts stay as they are. The
// order is fixed, so the same options, ranks and arrays give the same bits, on the host or a GPU
// and through any transport. The set's arrays must not overlap. Its first call allocates buffers,
// and may be HALO_UNAVAILABLE.
int halo_accumulate(HaloSet *set, void *stream);

// Fill the ghosts around your own work. Between halo_begin and halo_end, leave the ghosts alone and
// write no cell within the depth of a face, or one more for a staggered array. On a GPU the pack
// has high priority, so it overtakes your kernels. `done`, which may be NULL, becomes 1 once
// halo_end has nothing to wait for.
//
// Under mpi and staged, halos move only inside halo_progress and halo_end; your own MPI calls do
// not move them. So until `done` is 1, never wait for something that another rank does after its
// halo_end. Messages and collectives that the others also make before their halo_end are safe.
//
// halo_progress and halo_end move every begun set of this handle, but none of another handle. They
// also start the later rounds of HALO_AXES. Where ipc serves some neighbours through MPI,
// halo_begin itself waits for all rounds but the last.
int halo_begin(HaloSet *set, void *stream);
int halo_progress(HaloSet *set, int *done);
int halo_end(HaloSet *set, void *stream);

// Runs the kernel over every owned cell once, and fills the ghosts. The shell goes first, at high
// priority, so that its messages travel while the interior is computed. Where that would be slower,
// the kernel gets the whole box at once, mostly on your own stream; see `split`.
int halo_step(HaloSet *set, HaloKernel *kernel, void *user, void *stream);

// Compares every ghost that an exchange fills with its owner, bit for bit. `wrong`, which may be
// NULL, gets the number that differ on all ranks. If any do, halo_error() says where the first one
// is.
int halo_check(HaloSet *set, void *stream, int64_t *wrong);

// Takes one halo_step, and copies the arrays of all the handle's sets to the host. It then repeats
// halo_step and its parts for about a second, or 50 to 200 times if they are slow, and puts the
// copies back. Anything else that the kernel accumulates, such as a sum, counts every repeat.
// Floating-point traps are off meanwhile, in your kernel too. `times` is the same on every rank,
// and lasts until the set is measured again or unbound. From then on, halo_step keeps to the way
// that was measured.
int halo_measure(HaloSet *set, HaloKernel *kernel, void *user, void *stream,
                 const HaloTimes **times);

// Why this thread's latest failed call failed.
const char *halo_error(void);

#ifdef __cplusplus
}
#endif

#endif
