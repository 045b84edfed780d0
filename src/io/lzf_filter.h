// Reads what h5py writes with compression="lzf". That filter is part of h5py, not of HDF5.
#pragma once

enum { LZF_FILTER = 32000 };

void lzf_filter_register(void);
