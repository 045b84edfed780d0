#include "io/supersede.h"

#include "io/contents.h"
#include "physics/formula.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

// A walk through the earlier file, which stops at the first name that the later one lacks.
typedef struct {
    hid_t later;
    bool has_other_u;
    const char *path;  // of the object in hand
    hid_t counterpart; // in the later file
    Prose *why;
} Walk;

static herr_t lacks(const Walk *walk, const char *part, const char *name) {
    prose_add(walk->why, "holds %s%s%s/%s, which the new file lacks", part, text_shown(name).text,
              *part ? " of " : "", text_shown(strcmp(walk->path, ".") ? walk->path : "").text);
    return 1;
}

static herr_t find_attribute(hid_t object, const char *name, const H5A_info_t *info, void *data) {
    (void)object, (void)info;
    const Walk *walk = data;
    return H5_CHECK(H5Aexists(walk->counterpart, name)) ? 0 : lacks(walk, "the attribute ", name);
}

static herr_t find_columns(const Walk *walk, hid_t table, hid_t later_table) {
    const hid_t type = H5_CHECK(H5Dget_type(table)), later = H5_CHECK(H5Dget_type(later_table));
    const int columns = H5Tget_class(type) == H5T_COMPOUND ? H5Tget_nmembers(type) : 0;
    herr_t result = 0;
    for (int i = 0; !result && i < columns; i++) {
        char *name = H5Tget_member_name(type, (unsigned)i);
        if (!name || H5Tget_member_index(later, name) < 0)
            result = lacks(walk, "the column ", name ? name : "");
        H5_CHECK(H5free_memory(name));
    }
    H5_CHECK(H5Tclose(type));
    H5_CHECK(H5Tclose(later));
    return result;
}

// haloapp writes only hard links. A solve's other u comes and goes, and is laid out like its r.
static herr_t find_object(hid_t file, const char *path, const H5L_info_t *link, void *data) {
    Walk *walk = data;
    const char *like = walk->has_other_u && !strcmp(path, "state/other_u") ? "state/r" : path;
    walk->path = path;
    const hid_t later = walk->counterpart =
        link->type == H5L_TYPE_HARD ? H5Oopen(walk->later, like, H5P_DEFAULT) : H5I_INVALID_HID;
    if (later < 0)
        return lacks(walk, "", "");
    const hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    herr_t result = -1;
    if (object >= 0) {
        result = H5Iget_type(object) == H5Iget_type(later)
                     ? H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, find_attribute, walk)
                     : lacks(walk, "", "");
        if (!result && H5Iget_type(object) == H5I_DATASET)
            result = find_columns(walk, object, later);
        H5_CHECK(H5Oclose(object));
    }
    H5_CHECK(H5Oclose(later));
    return result;
}

static void compare_names(const Succession *files, const Header *earlier, Prose *why) {
    const hid_t file = h5_open_file(files->earlier);
    Walk walk = {H5_CHECK(H5Fopen(files->later, H5F_ACC_RDONLY, H5P_DEFAULT)),
                 saved_extra_fields(&earlier->state), .why = why};
    herr_t result = find_object(file, ".", &(H5L_info_t){.type = H5L_TYPE_HARD}, &walk);
    if (!result)
        result = H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, find_object, &walk);
    if (result < 0)
        prose_add(why, "is damaged");
    if (!result && !axes_are_intact(file, files->config->grid))
        prose_add(why, "has coordinates that were changed");
    h5_close(file);
    H5_CHECK(H5Fclose(walk.later));
}

// HDF5 locks a file that it opens for writing. What that program adds is not on disk yet.
static bool has_writer(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const bool locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    (void)close(descriptor);
    return locked;
}

// All but the fields' values.
static Prose compare_on_rank_0(const Succession *files, const Header *earlier) {
    const Summary *summary = files->summary;
    const Prose differences = header_differences(earlier, files->config);
    const bool same_step = earlier->step == summary->step;
    const bool solved =
        earlier->residual <= earlier->tolerance || saved_has_stalled(&earlier->state);
    Prose why = {0};
    if (!header_is_output(earlier))
        prose_add(&why, "%s", earlier->why_unusable);
    else if (differences.length)
        prose_add(&why, "is of another problem (%s)", differences.text);
    else if (earlier->step > summary->step)
        prose_add(&why, "is at step %lld, past this run's %lld", (long long)earlier->step,
                  (long long)summary->step);
    else if (same_step && earlier->checksum != summary->checksum)
        prose_add(&why, "has another field at this step");
    else if (same_step && earlier->first_step < earlier->step &&
             summary->first_step == summary->step)
        prose_add(&why, "has timings, and this run made no step");
    // A solve's residual does not fall in every iteration.
    else if (!same_step && solved && summary->residual > earlier->residual)
        prose_add(&why, "is a finished solve with a smaller residual");
    else if (has_writer(files->earlier))
        prose_add(&why, "is open for writing in another program");
    else
        compare_names(files, earlier, &why);
    return why;
}

// Adds this rank's share of a field to `sum`. False if it cannot be read as the run's grid.
static bool add_checksum(const Succession *files, hid_t dataset, int variable, uint64_t *sum) {
    const int64_t *grid = files->config->grid;
    const Box whole = box_of_size(grid);
    const bool single = files->config->precision == PRECISION_SINGLE;
    const int64_t most = smaller(box_cells(whole), TRANSFER_BYTES / sizeof(double));
    void *values = allocate((size_t)most, sizeof(double));
    bool ok = h5_has_size(dataset, AXES, grid);
    for (int64_t i = files->comm->rank; ok && i < box_chunk_count(whole, most);
         i += files->readers) {
        const Box box = box_chunk(whole, most, i);
        const H5Selection at = h5_select(dataset, NULL, &box, 1);
        ok = H5Dread(dataset, field_type(files->config->precision), at.memory, at.file, H5P_DEFAULT,
                     values) >= 0;
        h5_deselect(at);
        const Formula place = {.grid = {grid[AXIS_X], grid[AXIS_Y], grid[AXIS_Z]},
                               .variable = variable};
        const uint64_t first =
            formula_position(&place, box.low[AXIS_X], box.low[AXIS_Y], box.low[AXIS_Z]);
        for (int64_t cell = 0, cells = box_cells(box); cell < cells; cell++)
            *sum += formula_cell_hash(first + (uint64_t)cell, single ? ((uint32_t *)values)[cell]
                                                                     : ((uint64_t *)values)[cell]);
    }
    free(values);
    return ok;
}

// Collective. Whether the fields and the state still match the checksums in their header.
static bool values_are_intact(const Succession *files, const Header *earlier) {
    const Config *config = files->config;
    const Comm *comm = files->comm;
    uint64_t fields = 0, state = 0;
    bool ok = true;
    if (comm->rank < files->readers) {
        const hid_t file = h5_open_file(files->earlier);
        for (int i = 0; ok && i < fields_in_file(config, &earlier->state); i++) {
            const hid_t dataset = H5Dopen2(file, config_stored_path(config, i).text, H5P_DEFAULT);
            ok = dataset >= 0 && add_checksum(files, dataset, i % config->variables,
                                              i < config->variables ? &fields : &state);
            h5_close(dataset);
        }
        h5_close(file);
    }
    fields = (uint64_t)comm_sum_count(comm, (int64_t)fields);
    state = (uint64_t)comm_sum_count(comm, (int64_t)state);
    if (config_traits(config)->converges)
        state += saved_numbers_checksum(&earlier->state);
    return !comm_any(comm, !ok) && fields == earlier->checksum && state == earlier->state.checksum;
}

Prose why_not_superseded(const Succession *files) {
    Header earlier = {0};
    Prose why = {0};
    bool values_decide = false;
    if (files->comm->rank == 0)
        earlier = header_read(files->earlier);
    if (files->comm->rank == 0 && !may_overwrite(files->config, &earlier)) {
        why = compare_on_rank_0(files, &earlier);
        values_decide = !why.length && earlier.kind == FILE_WHOLE;
    }
    if (!comm_any(files->comm, values_decide))
        return why;
    comm_broadcast(files->comm, 0, &earlier, sizeof earlier);
    if (!values_are_intact(files, &earlier))
        prose_add(&why, "has values that were edited or damaged");
    return why;
}
