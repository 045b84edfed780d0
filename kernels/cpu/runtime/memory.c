#include "cpu/runtime/memory.h"

#include "physics/formula.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20, CHUNK_CELLS = 8192 };
enum { STAGGERS = 8, STAGGER_BYTES = 73 * ALIGNMENT };

typedef struct {
    Team team;
    char *memory;
    int value;
    int64_t bytes;
} Setting;

static void set_share(void *context, int thread) {
    const Setting *setting = context;
    const Range share = team_share(setting->team, thread, setting->bytes);
    memset(setting->memory + share.begin, setting->value, (size_t)(share.end - share.begin));
}

void fields_set_bytes(Team team, void *memory, int value, size_t bytes) {
    Setting setting = {team_for(team, (int64_t)bytes), memory, value, (int64_t)bytes};
    team_run(setting.team, set_share, &setting);
}

// Two arrays at the same offset in their huge pages would compete for the same cache sets and
// memory banks at every cell, so each starts a little further in than the one before.
static size_t next_stagger(void) {
    static atomic_size_t arrays;
    return arrays++ % STAGGERS * STAGGER_BYTES;
}

// The block's own address is kept just before the array.
void *fields_allocate(Team team, size_t bytes) {
    const bool huge = bytes >= HUGE_PAGE;
    const size_t offset = ALIGNMENT + (huge ? next_stagger() : 0);
    void *block = NULL;
    if (bytes > PTRDIFF_MAX - offset ||
        posix_memalign(&block, huge ? HUGE_PAGE : ALIGNMENT, offset + bytes))
        return NULL;
#ifdef MADV_HUGEPAGE
    if (huge) // only advice: a kernel without huge pages refuses it, and small ones do
        (void)madvise(block, offset + bytes, MADV_HUGEPAGE);
#endif
    void **memory = (void **)((char *)block + offset);
    memory[-1] = block;
    fields_set_bytes(team, memory, 0, bytes);
    return memory;
}

void fields_release(void *memory) {
    if (memory)
        free(((void **)memory)[-1]);
}

// Each thread visits its share of one variable's owned cells, to fill them or to survey them.
typedef struct {
    Team team;
    bool single;
    const Layout *layout;
    const Formula *formula;
    void *filled;
    const void *surveyed;
    Survey *surveys; // by thread
} Visit;

static void fill_cell(const Visit *visit, int64_t index, double value) {
    if (visit->single)
        ((float *)visit->filled)[index] = (float)value;
    else
        ((double *)visit->filled)[index] = value;
}

static void survey_cell(const Visit *visit, int64_t index, double expected, uint64_t position,
                        Survey *survey) {
    double value;
    uint64_t bits;
    if (visit->single) {
        const float *cell = (const float *)visit->surveyed + index;
        uint32_t narrow;
        memcpy(&narrow, cell, sizeof narrow);
        value = *cell;
        bits = narrow;
    } else {
        value = ((const double *)visit->surveyed)[index];
        memcpy(&bits, &value, sizeof bits);
    }
    survey->checksum += formula_cell_hash(position, bits);
    const double difference = isfinite(value) ? fabs(value - expected) : INFINITY;
    if (difference > survey->difference)
        survey->difference = difference;
}

static void visit_box(const Visit *visit, Box box, Survey *survey) {
    const Formula formula = *visit->formula;
    const Layout layout = *visit->layout;
    const View *view = &layout.store[STORE_MAIN].view;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++) {
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++) {
            const int64_t row =
                view_index(view, 0, y, z) + formula.variable * view->variable_stride;
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x++) {
                const double value = formula_value(&formula, layout.size, x, y, z);
                if (visit->filled)
                    fill_cell(visit, row + x, value);
                else
                    survey_cell(visit, row + x, value, formula_position(&formula, x, y, z), survey);
            }
        }
    }
}

static void visit_share(void *context, int thread) {
    const Visit *visit = context;
    const Box owned = box_of_size(visit->layout->size);
    const Range chunks = team_share(visit->team, thread, box_chunk_count(owned, CHUNK_CELLS));
    Survey survey = {0};
    for (int64_t chunk = chunks.begin; chunk < chunks.end; chunk++)
        visit_box(visit, box_chunk(owned, CHUNK_CELLS, chunk), &survey);
    visit->surveys[thread] = survey;
}

static Survey visit_cells(const Workshop *shop, Visit visit) {
    visit.team =
        team_for(shop->team, box_cells(box_of_size(visit.layout->size)) * shop->value_bytes);
    visit.single = shop->value_bytes == sizeof(float);
    visit.surveys = allocate((size_t)visit.team.threads, sizeof(Survey));
    team_run(visit.team, visit_share, &visit);
    Survey total = {0};
    for (int thread = 0; thread < visit.team.threads; thread++) {
        total.checksum += visit.surveys[thread].checksum;
        total.difference = fmax(total.difference, visit.surveys[thread].difference);
    }
    free(visit.surveys);
    return total;
}

void fields_fill(const Workshop *shop, const Layout *layout, void *field, const Formula *formula) {
    visit_cells(shop, (Visit){.layout = layout, .formula = formula, .filled = field});
}

Survey fields_survey(const Workshop *shop, const Layout *layout, const void *field,
                     const Formula *formula) {
    return visit_cells(shop, (Visit){.layout = layout, .formula = formula, .surveyed = field});
}
