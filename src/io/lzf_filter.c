// The LZF filter is part of h5py, not of HDF5, so we bring our own decoder.
#include "io/h5.h"

// An LZF stream is a series of items. The top three bits of an item's first byte are 0 for bytes to
// copy from the stream, and otherwise the length of earlier output to repeat. Returns the bytes
// made, or 0 if the stream is broken.
static size_t expand(const uint8_t *in, size_t in_bytes, uint8_t *out, size_t room) {
    size_t taken = 0, made = 0;
    while (taken < in_bytes) {
        const size_t kind = in[taken] >> 5, low_bits = in[taken] & 31U;
        const size_t operands = kind == 0 ? low_bits + 1 : kind == 7 ? 2 : 1;
        const uint8_t *operand = in + taken + 1;
        taken += 1 + operands;
        if (taken > in_bytes)
            return 0;
        const size_t length = kind == 0 ? operands : kind + 2 + (kind == 7 ? operand[0] : 0);
        const size_t distance = kind == 0 ? 0 : (low_bits << 8) + operand[operands - 1] + 1;
        if (length > room - made || distance > made)
            return 0;
        const uint8_t *from = kind == 0 ? operand : out + made - distance;
        for (size_t i = 0; i < length; i++) // a repeat may overlap itself
            out[made++] = from[i];
    }
    return made;
}

static size_t filter(unsigned flags, size_t setting_count, const unsigned settings[], size_t bytes,
                     size_t *buffer_bytes, void **buffer) {
    enum { CHUNK_BYTES_SETTING = 2 };
    if (!(flags & H5Z_FLAG_REVERSE) || setting_count <= CHUNK_BYTES_SETTING)
        return 0;
    const size_t room = 2 * (size_t)settings[CHUNK_BYTES_SETTING] + 64; // other filters add bytes
    void *out = H5allocate_memory(room, true);
    const size_t made = out ? expand(*buffer, bytes, out, room) : 0;
    (void)H5free_memory(made ? *buffer : out);
    if (made) {
        *buffer = out;
        *buffer_bytes = room;
    }
    return made;
}

void lzf_filter_register(void) {
    static const H5Z_class2_t LZF = {.version = H5Z_CLASS_T_VERS,
                                     .id = LZF_FILTER,
                                     .decoder_present = 1,
                                     .name = "lzf",
                                     .filter = filter};
    H5_CHECK(H5Zregister(&LZF));
}
