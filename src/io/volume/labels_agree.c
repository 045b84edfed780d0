// Whether two volumes lie on the same grid, as far as their coordinates say.
#include "io/volume/labels.h"
#include "io/volume/storage.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

// Of a cell. Coordinates that were computed in two ways differ by far less, staggered ones by half.
static const double TOLERANCE = 0.01;

typedef struct {
    double *values;  // NaN where unknown
    double rounding; // relative
} Coordinates;

// A netCDF dimension without a variable has a scale that was never written. The scales of haloapp's
// own outputs only count cells, whatever grid the run's volumes lay on.
static Coordinates read_coordinates(hid_t scale, int64_t length) {
    double *values = allocate((size_t)length, sizeof *values);
    hsize_t shape[H5S_MAX_RANK];
    Packing packing = {0};
    Error cause;
    const bool known =
        scale >= 0 && H5Aexists_by_name(scale, "/", "seal", H5P_DEFAULT) <= 0 &&
        h5_shape(scale, shape) == 1 && shape[0] == (hsize_t)length &&
        packing_read(scale, &packing, &cause) && storage_check(scale, &packing, NULL, &cause) &&
        H5Dread(scale, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    packing.valid_min = -INFINITY, packing.valid_max = INFINITY; // a stale range hides no place
    Phrase missing;
    for (int64_t i = 0; i < length; i++)
        if (!known || !packing_unpack(&packing, &values[i], 1, &missing))
            values[i] = NAN;
    const bool single = packing.stored.real && packing.stored.bytes < sizeof(double);
    return (Coordinates){values, (single || packing.single ? FLT_EPSILON : DBL_EPSILON) / 2};
}

bool labels_agree(const Label *a, const Label *b, int64_t length, Error *error) {
    if (a->axis == LABEL_TIME || b->axis == LABEL_TIME)
        return true;
    const Coordinates first = read_coordinates(a->scale, length),
                      second = read_coordinates(b->scale, length);
    const double *p = first.values, *q = second.values;
    const double sign = a->upward * b->upward < 0 ? -1 : 1; // a depth against a height
    const bool opposite = sign * (p[length - 1] - p[0]) * (q[length - 1] - q[0]) < 0;
    bool ok = true;
    for (int64_t i = 0; ok && i < length; i++) {
        const double cell = length > 1 ? p[i] - p[i ? i - 1 : 1] : 1e-4 * p[i];
        const double slack =
            TOLERANCE * fmax(0, fabs(cell)) + (first.rounding + second.rounding) * fabs(p[i]);
        if (fabs(p[i] - sign * q[i]) > slack)
            ok = error_set(error, STATUS_BAD_INPUT, "%s[%lld] is %.9g, but %s[%lld] is %.9g%s",
                           text_shown(a->name).text, (long long)i, p[i], text_shown(b->name).text,
                           (long long)i, q[i],
                           opposite ? ", and they run in opposite directions" : "");
    }
    free(first.values);
    free(second.values);
    return ok;
}
