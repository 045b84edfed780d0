// The values are xarray's, to the bit. A cell is missing if xarray or netCDF4 would mask it.
#include "io/volume/packing.h"

#include <math.h>
#include <string.h>

// Closes `type`.
static NumberType number_type(hid_t type) {
    const NumberType number = {.real = H5Tget_class(type) == H5T_FLOAT,
                               .is_signed = H5Tget_class(type) == H5T_INTEGER &&
                                            H5Tget_sign(type) == H5T_SGN_2,
                               .bytes = H5Tget_size(type)};
    H5_CHECK(H5Tclose(type));
    return number;
}

static bool is_single(NumberType type) {
    return type.real && type.bytes == sizeof(float);
}

static Phrase type_name(NumberType type) {
    return text_format("%s%zu",
                       type.real        ? "float"
                       : type.is_signed ? "int"
                                        : "uint",
                       8 * type.bytes);
}

typedef struct {
    int count; // 0 if there is no such attribute
    NumberType type;
    double values[MOST_MARKS];
} Attribute;

static bool read_numbers(hid_t dataset, const char *name, int most, Attribute *numbers,
                         Error *error) {
    *numbers = (Attribute){0};
    H5Attribute list;
    if (!h5_open_attribute(dataset, name, &list, error))
        return false;
    if (list.id < 0)
        return true;
    const bool ok = !list.count || (list.count <= most &&
                                    H5Aread(list.id, H5T_NATIVE_DOUBLE, numbers->values) >= 0);
    numbers->count = ok ? (int)list.count : 0;
    numbers->type = number_type(H5_CHECK(H5Aget_type(list.id)));
    h5_close(list.id);
    return ok || error_set(error, STATUS_BAD_INPUT, "has an attribute %s that is not %s", name,
                           most == 1 ? "one number" : text_format("%d numbers at most", most).text);
}

static bool read_sign(hid_t dataset, NumberType stored, Packing *packing, Error *error) {
    char text[8] = "";
    if (stored.real || H5Aexists(dataset, "_Unsigned") <= 0)
        return true;
    if (!h5_get_text(dataset, "_Unsigned", text, sizeof text) ||
        (strcmp(text, "true") != 0 && strcmp(text, "false") != 0))
        return error_set(error, STATUS_BAD_INPUT,
                         "has an attribute _Unsigned that is neither \"true\" nor \"false\"");
    packing->to_unsigned = !strcmp(text, "true");
    if (packing->to_unsigned == stored.is_signed)
        packing->span = ldexp(1, 8 * (int)stored.bytes);
    // A double cannot tell the largest uint64s apart, and they would become the smallest negatives.
    return !packing->span || packing->to_unsigned || stored.bytes < sizeof(int64_t) ||
           error_set(error, STATUS_BAD_INPUT,
                     "is uint64 with _Unsigned \"false\"; store it as int64");
}

static double with_sign(const Packing *packing, double stored) {
    if (packing->to_unsigned)
        return stored < 0 ? stored + packing->span : stored;
    return stored >= packing->span / 2 ? stored - packing->span : stored;
}

static bool add_mark(Packing *packing, Mark mark, Error *error) {
    for (int i = 0; i < packing->mark_count; i++)
        if (packing->marks[i].value == mark.value)
            return true;
    if (packing->mark_count == MOST_MARKS)
        return error_set(error, STATUS_BAD_INPUT, "has more than %d missing values", MOST_MARKS);
    if (!isnan(mark.value)) // NaN is never taken for data
        packing->marks[packing->mark_count++] = mark;
    return true;
}

// Rounded to the 11 bits of a float16.
static double as_half(double value) {
    int exponent = 0;
    const double fraction = frexp(value, &exponent);
    return ldexp(nearbyint(ldexp(fraction, 11)), exponent - 11);
}

static bool add_marks(Packing *packing, const Attribute *numbers, NumberType stored, int kind,
                      Error *error) {
    const bool single = stored.real && (is_single(stored) || is_single(numbers->type));
    for (int i = 0; i < numbers->count; i++) {
        const double value = stored.real && stored.bytes == 2
                                 ? as_half(numbers->values[i])
                                 : with_sign(packing, numbers->values[i]);
        if (!add_mark(packing, (Mark){value, single, kind}, error))
            return false;
    }
    return true;
}

// What netCDF puts in cells that were never written.
static double netcdf_fill(NumberType stored) {
    const double span = ldexp(1, 8 * (int)stored.bytes);
    return stored.real ? 0x1.Ep122 : stored.is_signed ? 1 - span / 2 : span - 1;
}

// HDF5's own fill value, or 0 if it has none.
static double hdf5_fill(hid_t dataset) {
    const hid_t creation = H5_CHECK(H5Dget_create_plist(dataset));
    H5D_fill_value_t state;
    double fill = 0;
    H5_CHECK(H5Pfill_value_defined(creation, &state));
    if (state == H5D_FILL_VALUE_USER_DEFINED)
        H5_CHECK(H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill));
    H5_CHECK(H5Pclose(creation));
    return fill;
}

// As in netCDF, bytes have no default, and `_FillValue` replaces it. But a real number as large as
// the default is never data, while the largest unsigned integer is, unless netCDF wrote the file.
// HDF5's fill value always counts, except where it is only netCDF's default for bytes.
static bool add_default_marks(hid_t dataset, NumberType stored, bool replaced, Packing *packing,
                              Error *error) {
    const bool by_netcdf = H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0;
    const bool applies = stored.bytes > 1 && !replaced;
    const double netcdf = netcdf_fill(stored), hdf5 = hdf5_fill(dataset);
    const Attribute first = {stored.real ||
                                 (applies && (stored.is_signed || by_netcdf || hdf5 == netcdf)),
                             stored,
                             {netcdf}},
                    second = {hdf5 != 0 && !(by_netcdf && hdf5 == netcdf), stored, {hdf5}};
    return add_marks(packing, &first, stored, MARK_NETCDF_FILL, error) &&
           add_marks(packing, &second, stored, MARK_HDF5_FILL, error);
}

// Rounding to float32 or float64 aside. Readers clip or truncate what does not fit.
static bool holds_all(NumberType to, NumberType from) {
    if (to.real)
        return to.bytes >= sizeof(float) || (from.real && to.bytes >= from.bytes);
    return !from.real && to.is_signed >= from.is_signed &&
           to.bytes >= from.bytes + (to.is_signed != from.is_signed);
}

static double rounded(const Packing *packing, double value) {
    return packing->single ? (float)value : value;
}

static double unpacked(const Packing *packing, double stored) {
    if (!packing->scaled)
        return stored;
    const double product = rounded(packing, rounded(packing, stored) * packing->scale);
    return rounded(packing, product + packing->offset);
}

// The type in which xarray unpacks. `only_nan`: the dataset has marks, and all of them are NaN.
static NumberType arithmetic_type(NumberType stored, bool only_nan, const Attribute *scale,
                                  const Attribute *offset) {
    if (only_nan)
        return stored;
    if (!offset->count)
        return scale->type;
    const bool single = is_single(scale->type) && is_single(offset->type) &&
                        (stored.real || stored.bytes != sizeof(int32_t));
    return (NumberType){.real = true, .bytes = single ? sizeof(float) : sizeof(double)};
}

static bool read_scaling(hid_t dataset, NumberType stored, bool only_nan, Packing *packing,
                         Error *error) {
    Attribute scale, offset;
    if (!read_numbers(dataset, "scale_factor", 1, &scale, error) ||
        !read_numbers(dataset, "add_offset", 1, &offset, error))
        return false;
    const NumberType type = arithmetic_type(stored, only_nan, &scale, &offset);
    const bool changes_nothing = scale.count && scale.values[0] == 1 && !offset.count &&
                                 !type.real && !packing->span && holds_all(type, stored);
    packing->scaled = (scale.count || offset.count) && !changes_nothing;
    packing->single = is_single(type);
    packing->scale = scale.count ? scale.values[0] : 1;
    packing->offset = offset.count ? offset.values[0] : -0.0; // adding -0 changes no bit
    if (packing->scaled && !is_single(type) && !(type.real && type.bytes == sizeof(double)))
        return error_set(error, STATUS_BAD_INPUT,
                         "would be unpacked by xarray in %s, which may truncate or overflow; store "
                         "its %s as float32 or float64",
                         type_name(type).text, only_nan ? "values" : "scale_factor");
    return (isfinite(packing->scale) && isfinite(packing->offset)) ||
           error_set(error, STATUS_BAD_INPUT,
                     "has a scale_factor or add_offset that is not finite");
}

// Whether some stored integer unpacks to about this value.
static bool can_unpack_to(const Packing *packing, NumberType stored, double value) {
    const bool is_signed = packing->span ? !packing->to_unsigned : stored.is_signed;
    const double count = ldexp(1, 8 * (int)stored.bytes), first = is_signed ? -count / 2 : 0;
    return (value - unpacked(packing, first - 1)) * (value - unpacked(packing, first + count)) <= 0;
}

// The CF conventions give bounds as stored numbers, but some archives give real, unpacked ones.
static void set_bound(Packing *packing, NumberType stored, const Attribute *numbers, int index,
                      double *bound) {
    if (index >= numbers->count)
        return;
    const double value = numbers->values[index];
    *bound = is_single(stored)    ? (float)value
             : numbers->type.real ? value
                                  : with_sign(packing, value);
    packing->valid_may_be_unpacked &= numbers->type.real && can_unpack_to(packing, stored, value);
}

static bool read_bounds(hid_t dataset, NumberType stored, Packing *packing, Error *error) {
    Attribute range, min, max;
    if (!read_numbers(dataset, "valid_range", 2, &range, error) ||
        !read_numbers(dataset, "valid_min", 1, &min, error) ||
        !read_numbers(dataset, "valid_max", 1, &max, error))
        return false;
    packing->valid_may_be_unpacked =
        packing->scaled && !stored.real && (range.count || min.count || max.count);
    set_bound(packing, stored, range.count == 2 ? &range : &min, 0, &packing->valid_min);
    set_bound(packing, stored, range.count == 2 ? &range : &max, range.count == 2,
              &packing->valid_max);
    return true;
}

bool packing_read(hid_t dataset, Packing *packing, Error *error) {
    const hid_t type = H5_CHECK(H5Dget_type(dataset));
    const H5T_class_t kind = H5Tget_class(type);
    const NumberType stored = number_type(type);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) // as h5py stores booleans
        return error_set(error, STATUS_BAD_INPUT, "must hold integers or real numbers");
    *packing = (Packing){stored, .valid_min = -INFINITY, .valid_max = INFINITY};
    Attribute fill, missing;
    if (!read_sign(dataset, stored, packing, error) ||
        !read_numbers(dataset, "_FillValue", MOST_MARKS, &fill, error) ||
        !read_numbers(dataset, "missing_value", MOST_MARKS, &missing, error) ||
        !add_marks(packing, &fill, stored, MARK_FILL_VALUE, error) ||
        !add_marks(packing, &missing, stored, MARK_MISSING_VALUE, error))
        return false;
    const bool only_nan = stored.real && (fill.count || missing.count) && !packing->mark_count;
    return add_default_marks(dataset, stored, fill.count > 0, packing, error) &&
           read_scaling(dataset, stored, only_nan, packing, error) &&
           read_bounds(dataset, stored, packing, error);
}

bool packing_include(Packing *packing, const Packing *source, Error *error) {
    if (!holds_all(packing->stored, source->stored))
        return error_set(error, STATUS_BAD_INPUT,
                         "holds %s, which loses values as %s; give the virtual dataset that type",
                         type_name(source->stored).text, type_name(packing->stored).text);
    if ((source->scaled &&
         (source->scale != packing->scale || source->offset != packing->offset)) ||
        (source->span && source->span != packing->span))
        return error_set(error, STATUS_BAD_INPUT,
                         "is packed in another way; give the virtual dataset the same "
                         "scale_factor, add_offset and _Unsigned");
    for (int i = 0; i < source->mark_count; i++) {
        Mark mark = source->marks[i];
        mark.value = with_sign(packing, mark.value);
        mark.single |= is_single(packing->stored);
        if (!add_mark(packing, mark, error))
            return false;
    }
    packing->valid_min = fmax(packing->valid_min, source->valid_min);
    packing->valid_max = fmin(packing->valid_max, source->valid_max);
    packing->valid_may_be_unpacked |= source->valid_may_be_unpacked;
    return true;
}

static const Mark *find_mark(const Packing *packing, double stored) {
    for (const Mark *mark = packing->marks; mark < packing->marks + packing->mark_count; mark++)
        if (mark->single ? (float)stored == (float)mark->value : stored == mark->value)
            return mark;
    return NULL;
}

static bool out_of_bounds(const Packing *packing, double value) {
    return value < packing->valid_min || value > packing->valid_max;
}

int64_t packing_unpack(const Packing *packing, double *values, int64_t count, Phrase *what) {
    static const char *const MARKS[] = {[MARK_FILL_VALUE] = "the _FillValue",
                                        [MARK_MISSING_VALUE] = "the missing_value",
                                        [MARK_NETCDF_FILL] = "netCDF's default fill value",
                                        [MARK_HDF5_FILL] = "the HDF5 fill value"};
    for (int64_t i = 0; i < count; i++) {
        // HDF5 hands over a virtual dataset's numbers as precise as its sources have them.
        const double read = is_single(packing->stored) ? (float)values[i] : values[i];
        const double stored = with_sign(packing, read), value = unpacked(packing, stored);
        const Mark *mark = find_mark(packing, stored);
        if (mark) {
            *what = text_format("%s (%.9g)", MARKS[mark->kind], stored);
        } else if (!isfinite(value)) {
            *what = text_format("%s", isnan(value) ? "NaN" : "infinity");
        } else if (out_of_bounds(packing, stored) &&
                   (!packing->valid_may_be_unpacked || out_of_bounds(packing, value))) {
            *what = text_format("%.9g, outside valid_range (valid_min %.9g, valid_max %.9g),",
                                stored, packing->valid_min, packing->valid_max);
        } else {
            values[i] = value;
            continue;
        }
        return i;
    }
    return count;
}
