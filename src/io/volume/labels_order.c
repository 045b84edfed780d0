// A labelled dimension is the axis that it names. The others take what is left, as [z, y, x].
#include "io/volume/labels.h"

#include "util/prose.h"

static bool refuse(const Labels *labels, const char *why, Error *error) {
    Prose shape = {0};
    for (int i = 0; i < labels->count; i++)
        prose_add(&shape, "%s%llu", i ? ", " : "", (unsigned long long)labels->length[i]);
    const Phrase names = labels_text(labels);
    return error_set(error, STATUS_BAD_INPUT, "has rank %d and the shape [%s]%s%s; %s",
                     labels->count, shape.text, names.text[0] ? ", with the axes " : "", names.text,
                     why);
}

// Long dimensions claim their axes first: a label on a single cell cannot misplace anything.
static bool place_labelled(const Labels *labels, int dimension[AXES], Error *error) {
    for (int i = 0; i < labels->count; i++) {
        const int axis = labels->of[i].axis;
        const bool single = labels->length[i] == 1;
        if (axis == LABEL_TIME && !single)
            return refuse(labels, "a time axis must have one record, so select one", error);
        if (axis >= AXES || (single && dimension[axis] >= 0))
            continue;
        if (dimension[axis] >= 0 && labels->length[dimension[axis]] != 1)
            return refuse(labels, text_format("two of them are %c", "xyz"[axis]).text, error);
        dimension[axis] = i;
    }
    return true;
}

static bool is_placed(const int dimension[AXES], int i) {
    return dimension[AXIS_X] == i || dimension[AXIS_Y] == i || dimension[AXIS_Z] == i;
}

bool labels_order(const Labels *labels, int dimension[AXES], Error *error) {
    dimension[AXIS_X] = dimension[AXIS_Y] = dimension[AXIS_Z] = -1;
    if (!place_labelled(labels, dimension, error))
        return false;
    const int unlabelled =
        (dimension[AXIS_X] < 0) + (dimension[AXIS_Y] < 0) + (dimension[AXIS_Z] < 0);
    int spare = unlabelled; // axes that a dimension of length 1 must fill
    for (int i = 0; i < labels->count; i++)
        spare -= !is_placed(dimension, i) && labels->length[i] != 1;
    if (labels->count < AXES || spare < 0)
        return refuse(labels, "it must have three axes, beside any of length 1", error);

    for (int axis = AXIS_X, i = labels->count - 1; axis < AXES; axis++)
        for (; dimension[axis] < 0; i--)
            if (!is_placed(dimension, i) && (labels->length[i] != 1 || spare-- > 0))
                dimension[axis] = i;
    const bool usual =
        dimension[AXIS_Z] < dimension[AXIS_Y] && dimension[AXIS_Y] < dimension[AXIS_X];
    return usual || unlabelled < 2 ||
           refuse(labels, "that is not the order [z, y, x], so name the other two axes too", error);
}
