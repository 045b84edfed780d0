// Streams, emulated: queues of work that run a slice at a time, in the order that a GPU would take.
// Queuing runs nothing. Whenever the host would wait, it runs one slice and polls MPI again, so
// messages move during the bulk and the boundary lane can cut in. Staged copies go first. The one
// exception is the lane of the library's caller, whose work overlaps nothing.
#include "cpu/runtime/lanes.h"
#include "cpu/runtime/stream.h"

#include <sched.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

// The moment at which a lane has finished this many entries.
typedef struct {
    Lane lane;
    int64_t entries;
} Mark;

struct Event {
    Mark mark; // of its latest record
    bool timed;
    double time;
};

typedef enum { ENTRY_TASK, ENTRY_RECORD, ENTRY_WAIT } EntryKind;

typedef struct {
    EntryKind kind;
    int64_t launch; // numbered across lanes
    union {
        Task task;
        char task_bytes[MAX_TASK_BYTES];
        Event *event; // NULL once freed
        Mark awaited;
    };
} Entry;

// How far a thread has come with its share of the launch at the head of a lane.
typedef struct {
    int64_t entry, units_done;
    int runs_done;
    void *scratch;
} Cursor;

typedef struct {
    Entry *ring;
    int64_t capacity;       // a power of two
    int64_t finished, size; // counts of entries since the start
    int64_t launch_end;     // the entry after the running launch; <= `finished` if none runs
    Team team;              // of that launch
    Cursor *cursors;
} Queue;

typedef struct {
    Device device; // first, so that a Device * is a Lanes *
    Queue queue[LANES];
    int64_t launches;
    bool scrambled;
    uint64_t draws, preference;
} Lanes;

Team lanes_team(const Device *device) {
    return (Team){(int)larger(1, device->options.threads), device->options.shares_cores};
}

static Entry *entry_at(const Queue *queue, int64_t number) {
    return &queue->ring[number & (queue->capacity - 1)];
}

static const Entry *head(const Queue *queue) {
    return queue->finished < queue->size ? entry_at(queue, queue->finished) : NULL;
}

static bool under_way(const Queue *queue) {
    return queue->launch_end > queue->finished;
}

static Entry *append(Queue *queue, EntryKind kind) {
    if (queue->size - queue->finished == queue->capacity) {
        const Queue full = *queue;
        queue->capacity *= 2;
        queue->ring = allocate((size_t)queue->capacity, sizeof(Entry));
        for (int64_t number = full.finished; number < full.size; number++)
            *entry_at(queue, number) = *entry_at(&full, number);
        free(full.ring);
    }
    Entry *entry = entry_at(queue, queue->size++);
    entry->kind = kind;
    return entry;
}

void lanes_scramble(Device *device, uint64_t seed) {
    Lanes *lanes = (Lanes *)device;
    lanes->scrambled = true;
    lanes->draws = lanes->preference = splitmix64(seed);
}

// Each lane has its own, since a fused sweep resumes from it after another lane has cut in. The
// pages stay untouched until their own thread needs them.
static void allocate_scratch(Queue *queue, int threads, size_t bytes) {
    for (int thread = 0; thread < threads; thread++)
        if (posix_memalign(&queue->cursors[thread].scratch, CACHE_LINE, bytes))
            fatal("posix_memalign of a thread's scratch failed");
}

void lanes_add(Device *device, Lane lane, const Task *task, size_t bytes) {
    Lanes *lanes = (Lanes *)device;
    if (lane == LANE_CALLER && !head(&lanes->queue[lane]) && !lanes->scrambled) {
        for (int64_t done = 0; done < task->units;)
            done += task->run(task, (Range){done, task->units}, done > 0, NULL);
        return;
    }
    if (task->scratch_bytes && !lanes->queue[lane].cursors[0].scratch)
        allocate_scratch(&lanes->queue[lane], lanes_team(device).threads, task->scratch_bytes);
    Entry *entry = append(&lanes->queue[lane], ENTRY_TASK);
    entry->launch = lanes->launches;
    memcpy(entry->task_bytes, task, bytes);
}

void lanes_launch(Device *device) {
    ((Lanes *)device)->launches++;
}

static bool passed(const Lanes *lanes, Mark mark) {
    return lanes->queue[mark.lane].finished >= mark.entries;
}

// Removes the lane's first entry if it is a record, or a wait whose event has been reached.
static bool settle_head(Lanes *lanes, Queue *queue) {
    const Entry *entry = head(queue);
    if (!entry || entry->kind == ENTRY_TASK ||
        (entry->kind == ENTRY_WAIT && !passed(lanes, entry->awaited)))
        return false;
    queue->finished++;
    Event *event = entry->kind == ENTRY_RECORD ? entry->event : NULL;
    if (event && event->timed && &lanes->queue[event->mark.lane] == queue)
        event->time = clock_now();
    return true;
}

// Runs after every change, so that an event's time is when the work before it ended.
static void settle(Lanes *lanes) {
    for (bool moved = true; moved;) {
        moved = false;
        for (Lane lane = 0; lane < LANES; lane++)
            moved |= settle_head(lanes, &lanes->queue[lane]);
    }
}

static Event *event_create(Device *device, bool timed) {
    (void)device;
    Event *event = allocate(1, sizeof *event);
    event->timed = timed;
    return event;
}

static void event_free(Device *device, Event *event) {
    Lanes *lanes = (Lanes *)device;
    for (Queue *queue = lanes->queue; queue < lanes->queue + LANES; queue++) {
        for (int64_t number = queue->finished; number < queue->size; number++) {
            Entry *entry = entry_at(queue, number);
            if (entry->kind == ENTRY_RECORD && entry->event == event)
                entry->event = NULL;
        }
    }
    free(event);
}

static void record(Device *device, Lane lane, Event *event) {
    Lanes *lanes = (Lanes *)device;
    Queue *queue = &lanes->queue[lane];
    if (head(queue)) {
        append(queue, ENTRY_RECORD)->event = event;
    } else {
        queue->finished = ++queue->size;
        event->time = event->timed ? clock_now() : 0;
    }
    event->mark = (Mark){lane, queue->size};
}

static void wait_for(Device *device, Lane lane, Event *event) {
    Lanes *lanes = (Lanes *)device;
    if (!passed(lanes, event->mark))
        append(&lanes->queue[lane], ENTRY_WAIT)->awaited = event->mark;
}

static bool reached(Device *device, Event *event) {
    return passed((Lanes *)device, event->mark);
}

static double time_of(const Lanes *lanes, const Event *event) {
    if (!event->timed || !event->mark.entries || !passed(lanes, event->mark))
        fatal("asked the time of an event that is untimed, or has not been reached");
    return event->time;
}

static double seconds_between(Device *device, Event *begin, Event *end) {
    return time_of((Lanes *)device, end) - time_of((Lanes *)device, begin);
}

// Higher runs first; among equals, whichever was queued first.
static int urgency(const Lanes *lanes, Lane lane) {
    if (lanes->scrambled)
        return (int)(lanes->preference >> 8 * lane & 0xFF);
    if (lane == LANE_COPY_OUT || lane == LANE_COPY_IN)
        return 2; // a GPU has engines of its own for these
    if (lanes->device.options.priority == PRIORITY_EQUAL)
        return under_way(&lanes->queue[lane]);
    return lane == (lanes->device.options.priority == PRIORITY_HIGH ? LANE_BOUNDARY : LANE_BULK);
}

static Queue *pick_queue(Lanes *lanes) {
    // A scrambled preference lasts a few slices, so that a lane can fall far behind.
    if (lanes->scrambled && splitmix64(lanes->draws++) % 4 == 0)
        lanes->preference = splitmix64(lanes->draws++);
    Queue *best = NULL;
    int best_urgency = 0;
    for (Lane lane = 0; lane < LANES; lane++) {
        const Entry *entry = head(&lanes->queue[lane]);
        if (!entry || entry->kind != ENTRY_TASK)
            continue;
        const int own = urgency(lanes, lane);
        if (!best || own > best_urgency ||
            (own == best_urgency && entry->launch < head(best)->launch)) {
            best = &lanes->queue[lane];
            best_urgency = own;
        }
    }
    return best;
}

static void begin_launch(Team team, Queue *queue) {
    const int64_t launch = head(queue)->launch;
    int64_t bytes = 0;
    for (queue->launch_end = queue->finished; queue->launch_end < queue->size;
         queue->launch_end++) {
        const Entry *entry = entry_at(queue, queue->launch_end);
        if (entry->kind != ENTRY_TASK || entry->launch != launch)
            break;
        bytes += entry->task.bytes;
    }
    queue->team = team_for(team, bytes);
    for (int thread = 0; thread < queue->team.threads; thread++)
        queue->cursors[thread].entry = queue->finished;
}

// One call of a kernel. False if the thread had no share in the task.
static bool advance(const Queue *queue, int thread, Cursor *cursor) {
    const Task *task = &entry_at(queue, cursor->entry)->task;
    // Tasks too small to split go to the threads in turn.
    const int64_t turn = task->units < queue->team.threads ? cursor->entry : 0;
    const Range share =
        team_share(queue->team, (int)((thread + turn) % queue->team.threads), task->units);
    const Range rest = {share.begin + cursor->units_done, share.end};
    if (rest.begin < rest.end)
        cursor->units_done += task->run(task, rest, cursor->units_done > 0, cursor->scratch);
    if (share.begin + cursor->units_done == share.end) {
        cursor->units_done = 0;
        cursor->runs_done = (cursor->runs_done + 1) % (task->extra_runs + 1);
        cursor->entry += cursor->runs_done == 0;
    }
    return rest.begin < rest.end;
}

typedef struct {
    const Queue *queue;
    double deadline;
} Slice;

// Every thread stops at the same time, so none waits long for another; each resumes where it was,
// with its planes still in its own cache.
static void run_share(void *context, int thread) {
    const Slice *slice = context;
    const Queue *queue = slice->queue;
    Cursor cursor = queue->cursors[thread];
    while (cursor.entry < queue->launch_end)
        if (advance(queue, thread, &cursor) && clock_now() >= slice->deadline)
            break;
    stream_fence();
    queue->cursors[thread] = cursor;
}

// Runs one slice of one launch.
static bool progress(Device *device) {
    Lanes *lanes = (Lanes *)device;
    Queue *queue = pick_queue(lanes);
    if (!queue && device->options.shares_cores)
        sched_yield();
    if (!queue)
        return false;
    if (!under_way(queue))
        begin_launch(lanes_team(device), queue);
    // Short enough for messages to keep moving, but each slice ends in a barrier of the threads.
    const double seconds = device->options.without_messages ? 20e-3 : 200e-6;
    Slice slice = {queue, lanes->scrambled ? 0 : clock_now() + seconds};
    team_run(queue->team, run_share, &slice);
    for (int thread = 0; thread < queue->team.threads; thread++)
        if (queue->cursors[thread].entry < queue->launch_end)
            return true;
    queue->finished = queue->launch_end;
    settle(lanes);
    return true;
}

static void free_lanes(Device *device) {
    Lanes *lanes = (Lanes *)device;
    for (Queue *queue = lanes->queue; queue < lanes->queue + LANES; queue++) {
        for (int thread = 0; thread < lanes_team(device).threads; thread++)
            free(queue->cursors[thread].scratch);
        free(queue->cursors);
        free(queue->ring);
    }
    free(lanes);
}

Device *lanes_create(const DeviceOptions *options) {
    Lanes *lanes = allocate(1, sizeof *lanes);
    lanes->device = (Device){.options = *options,
                             .event_create = event_create,
                             .event_free = event_free,
                             .record = record,
                             .wait = wait_for,
                             .reached = reached,
                             .seconds_between = seconds_between,
                             .progress = progress,
                             .free = free_lanes};
    for (Queue *queue = lanes->queue; queue < lanes->queue + LANES; queue++) {
        queue->capacity = FIRST_CAPACITY;
        queue->ring = allocate(FIRST_CAPACITY, sizeof(Entry));
        queue->cursors = allocate((size_t)lanes_team(&lanes->device).threads, sizeof(Cursor));
    }
    return &lanes->device;
}
