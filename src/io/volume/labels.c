#include "io/volume/labels.h"

#include "io/staged_file.h"
#include "util/prose.h"

#include <stdlib.h>
#include <string.h>

#define REFUSE(...) error_set(error, STATUS_BAD_INPUT, __VA_ARGS__)

static const char *const AXIS_NAMES[] = {"x", "y", "z", "time"};

// Names of dimensions, and the values of CF's attributes.
static const struct {
    const char *words[20];
    int axis, upward;
} MEANINGS[] = {
    {{"x", "nx", "xc", "xt", "xu", "lon", "lons", "nlon", "rlon", "longitude", "longitudes",
      "easting", "west_east", "degrees_east", "degree_east", "degrees_e", "degree_e", "degreese",
      "degreee"},
     AXIS_X,
     0},
    {{"y", "ny", "yc", "yt", "yu", "lat", "lats", "nlat", "rlat", "latitude", "latitudes",
      "northing", "south_north", "degrees_north", "degree_north", "degrees_n", "degree_n",
      "degreesn", "degreen"},
     AXIS_Y,
     0},
    {{"z", "nz", "zc", "zt", "zu", "lev", "levs", "nlev", "level", "levels", "plev", "air_pressure",
      "bottom_top"},
     AXIS_Z,
     0},
    {{"height", "heights", "alt", "altitude", "elevation", "up"}, AXIS_Z, 1},
    {{"depth", "depths", "down"}, AXIS_Z, -1},
    {{"t", "nt", "time", "times"}, LABEL_TIME, 0},
};

// The row of the whole text, or else of its first word that has one, as in "lat_0", "X (km)" or
// "valid_time". Negative if there is none.
static int meaning_of(const char *text) {
    Phrase words = text_format("%s", text);
    char *next = words.text, *rest = NULL;
    for (const char *word = text; word;
         word = strtok_r(next, " _-()[]0123456789", &rest), next = NULL)
        for (int i = 0; i < (int)COUNT_OF(MEANINGS); i++)
            if (text_find(word, MEANINGS[i].words) >= 0)
                return i;
    return -1;
}

static bool hear(Label *label, const char *text, Error *error) {
    const int i = meaning_of(text);
    if (i < 0)
        return true;
    if (label->axis != LABEL_NONE && label->axis != MEANINGS[i].axis)
        return REFUSE("has an axis %s that is labelled both as %s and as %s",
                      text_shown(label->name).text, AXIS_NAMES[label->axis],
                      AXIS_NAMES[MEANINGS[i].axis]);
    label->axis = MEANINGS[i].axis;
    label->upward = MEANINGS[i].upward ? MEANINGS[i].upward : label->upward;
    return true;
}

static bool hear_name(Label *label, const char *name, Error *error) {
    if (!label->name[0])
        snprintf(label->name, sizeof label->name, "%.63s", name);
    return hear(label, name, error);
}

// Takes over the scale. `positive` comes last, since it overrules what a name suggests.
static bool hear_scale(Label *label, hid_t scale, Error *error) {
    static const char *const ATTRIBUTES[] = {"NAME", "axis", "standard_name", "positive"};
    Path path = {""};
    Phrase value;
    H5_CHECK(H5Iget_name(scale, path.text, sizeof path.text));
    bool ok = hear_name(label, path_name(path.text), error);
    for (size_t i = 0; ok && i < COUNT_OF(ATTRIBUTES); i++)
        if (h5_get_text(scale, ATTRIBUTES[i], value.text, sizeof value.text))
            ok = hear(label, value.text, error);
    if (ok && h5_get_text(scale, "units", value.text, sizeof value.text))
        ok = strstr(value.text, " since ")
                 ? hear(label, "time", error)
                 : !strstr(value.text, "degree") || hear(label, value.text, error);
    if (label->scale < 0)
        label->scale = scale;
    else
        H5_CHECK(H5Oclose(scale));
    return ok;
}

// What h5py's `dims[i].label` sets.
static bool read_names(hid_t dataset, hid_t list, Labels *labels, Error *error) {
    (void)dataset;
    const hid_t type = H5_CHECK(H5Aget_type(list));
    const bool variable = H5_CHECK(H5Tis_variable_str(type));
    const size_t bytes = H5Tget_size(type);
    void *names = allocate((size_t)labels->count, bytes);
    bool ok = (H5Tget_class(type) == H5T_STRING && H5Aread(list, type, names) >= 0) ||
              REFUSE("has DIMENSION_LABELS that cannot be read as text");
    for (int i = 0; i < labels->count; i++) {
        char *name = variable ? ((char **)names)[i] : (char *)names + i * bytes;
        if (ok && name)
            ok = hear_name(&labels->of[i],
                           text_format("%.*s", variable ? -1 : (int)bytes, name).text, error);
        if (variable)
            H5_CHECK(H5free_memory(name));
    }
    free(names);
    H5_CHECK(H5Tclose(type));
    return ok;
}

// A dataset that was copied to another file still refers to the scales that stayed behind.
static bool follow_scale(hid_t dataset, const hobj_ref_t *reference, Label *label, Error *error) {
    const hid_t scale = h5_follow(dataset, reference);
    if (scale >= 0 && H5Aexists(scale, "CLASS") > 0)
        return hear_scale(label, scale, error);
    h5_close(scale);
    return label->axis != LABEL_NONE ||
           REFUSE("has lost the dimension scales that name its axes; copy it with them, or label "
                  "each axis, as with h5py's dims[0].label = \"z\"");
}

static bool read_scales(hid_t dataset, hid_t list, Labels *labels, Error *error) {
    hvl_t scales[H5S_MAX_RANK] = {0};
    const hid_t type = H5_CHECK(H5Tvlen_create(H5T_STD_REF_OBJ));
    bool ok = H5Aread(list, type, scales) >= 0 ||
              REFUSE("has dimension scales that cannot be read: %s", h5_reason());
    for (int i = 0; i < labels->count; i++) {
        for (size_t n = 0; ok && n < scales[i].len; n++)
            ok = follow_scale(dataset, (hobj_ref_t *)scales[i].p + n, &labels->of[i], error);
        free(scales[i].p);
    }
    H5_CHECK(H5Tclose(type));
    return ok;
}

typedef struct {
    int number;
    hid_t scale;
} Search;

static herr_t find_numbered(hid_t file, const char *name, const H5L_info_t *link, void *context) {
    Search *search = context;
    const hid_t scale = link->type == H5L_TYPE_HARD ? H5Dopen2(file, name, H5P_DEFAULT) : -1;
    int number = -1;
    if (scale >= 0 && H5Aexists(scale, "CLASS") > 0 &&
        h5_get(scale, "_Netcdf4Dimid", H5T_NATIVE_INT, &number) && number == search->number)
        search->scale = scale;
    else
        h5_close(scale);
    return search->scale >= 0;
}

// A netCDF variable that is named like its first dimension is itself a scale, and so can have none
// attached. It lists its dimensions by number.
static bool read_numbered_scales(hid_t dataset, hid_t list, Labels *labels, Error *error) {
    int numbers[H5S_MAX_RANK];
    const hid_t file = H5_CHECK(H5Iget_file_id(dataset));
    bool ok = H5Aread(list, H5T_NATIVE_INT, numbers) >= 0 ||
              REFUSE("has _Netcdf4Coordinates that are not numbers");
    for (int i = 0; ok && i < labels->count; i++) {
        Search search = {numbers[i], -1};
        ok = H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, find_numbered, &search) > 0
                 ? hear_scale(&labels->of[i], search.scale, error)
                 : REFUSE("has a netCDF dimension that is not in the file");
    }
    H5_CHECK(H5Fclose(file));
    return ok;
}

typedef bool ListReader(hid_t dataset, hid_t list, Labels *labels, Error *error);

// Reads an attribute that has a value for each dimension, if it is there.
static bool read_list(hid_t dataset, const char *name, ListReader *read, Labels *labels,
                      Error *error) {
    H5Attribute list;
    if (!h5_open_attribute(dataset, name, &list, error))
        return false;
    if (list.id < 0)
        return true;
    const bool ok = list.count == labels->count ? read(dataset, list.id, labels, error)
                                                : REFUSE("has %s for %lld axes, but rank %d", name,
                                                         (long long)list.count, labels->count);
    h5_close(list.id);
    return ok;
}

Labels labels_blank(hid_t dataset) {
    Labels labels = {0};
    labels.count = h5_shape(dataset, labels.length);
    for (int i = 0; i < labels.count; i++)
        labels.of[i] = (Label){.axis = LABEL_NONE, .scale = -1};
    return labels;
}

bool labels_read(hid_t dataset, Labels *labels, Error *error) {
    *labels = labels_blank(dataset);
    return read_list(dataset, "DIMENSION_LABELS", read_names, labels, error) &&
           read_list(dataset, "DIMENSION_LIST", read_scales, labels, error) &&
           (H5Aexists(dataset, "DIMENSION_LIST") > 0 ||
            read_list(dataset, "_Netcdf4Coordinates", read_numbered_scales, labels, error));
}

void labels_close(Labels *labels) {
    for (int i = 0; i < labels->count; i++)
        h5_close(labels->of[i].scale);
}

Phrase labels_text(const Labels *labels) {
    Prose text = {0};
    bool named = false;
    for (int i = 0; i < labels->count; i++) {
        const char *name = labels->of[i].name;
        prose_add(&text, "%s%s", i ? ", " : "(", name[0] ? name : "?");
        named |= name[0] != '\0';
    }
    prose_add(&text, ")");
    return text_shown(named ? text.text : "");
}
