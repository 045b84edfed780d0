// The library on a GPU that it may use only in part.
//
//     gpu_limits reserve|full
#include "support.h"

enum { EDGE = 80, PADDED = EDGE + 2 };

static Halo *create(const char *transport, int reserve_sms) {
    const HaloOptions options = {sizeof options,
                                 .grid = {EDGE, EDGE, EDGE},
                                 .depth = {1, 1, 1},
                                 .memory = HALO_DEVICE,
                                 .transport = transport,
                                 .loopback = 1,
                                 .reserve_sms = reserve_sms};
    Halo *halo = NULL;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    return halo;
}

static HaloArray array_on(Device *device) {
    const size_t bytes = sizeof(double) * PADDED * PADDED * PADDED;
    return (HaloArray){.data = device->allocate(device, MEMORY_DEVICE, bytes),
                       .value_bytes = sizeof(double),
                       .stride = {1, PADDED, (int64_t)PADDED * PADDED}};
}

typedef struct {
    void *bulk;
    int whole_boxes, interiors;
} Calls;

static void note_bulk_stream(void *calls, const Box *box, void *stream) {
    (void)box;
    ((Calls *)calls)->bulk = stream;
}

static void count_calls(const HaloBox *cells, void *stream, void *user) {
    Calls *calls = user;
    const bool whole = box_cells(box_from(cells)) == (int64_t)EDGE * EDGE * EDGE;
    EXPECT(!whole || stream != calls->bulk);
    calls->whole_boxes += whole;
    calls->interiors += stream == calls->bulk;
}

// A caller without overlap would reserve nothing, so the baseline must have the whole GPU.
static void measure_with_a_reserve(void) {
    Halo *halo = create("ipc", 8);
    Device *device = halo->device;
    const HaloArray array = array_on(device);
    HaloSet *set = NULL;
    OK(halo_bind(halo, 1, &array, &set));
    Calls calls = {0};
    device->call(device, LANE_BULK, note_bulk_stream, &calls, (Box){0});
    const HaloTimes *times = NULL;
    OK(halo_measure(set, count_calls, &calls, NULL, &times));
    EXPECT(calls.whole_boxes && calls.interiors);
    OK(halo_unbind(set));
    device->release(device, MEMORY_DEVICE, array.data);
    OK(halo_free(halo));
}

// No GPU has room for the heaps of that many ranks.
static void bind_in_a_crowd(Halo *halo, const HaloArray *array) {
    const RankInfo alone = halo->machine.own;
    halo->machine.own.gpu_ranks = 100000;
    halo->machine.own.gpu.under_mps = true;
    HaloSet *set = NULL;
    EXPECT(halo_bind(halo, 1, array, &set) == HALO_UNAVAILABLE);
    puts(halo_error());
    halo->machine.own = alone;
}

static void bind_on_a_full_gpu(void) {
    Halo *halo = create("nvshmem", 0);
    const HaloArray array = array_on(halo->device);
    bind_in_a_crowd(halo, &array); // before NVSHMEM starts
    HaloSet *set = NULL;
    OK(halo_bind(halo, 1, &array, &set));
    bind_in_a_crowd(halo, &array); // while it runs
    OK(halo_exchange(set, NULL));
    OK(halo_unbind(set));
    halo->device->release(halo->device, MEMORY_DEVICE, array.data);
    OK(halo_free(halo));
}

int main(int argc, char **argv) {
    start(&argc, &argv);
    EXPECT(argc == 2);
    (strcmp(argv[1], "reserve") == 0 ? measure_with_a_reserve : bind_on_a_full_gpu)();
    return MPI_Finalize();
}
