// The fastest forms on an H100 at 512^3: those of `make tune-kernels`, with near ties settled by
// `make bench`.

// Precision, stencil; rows, unroll, resident; threads_x, threads, planes, prefetch, band_kib.
MARCH(double, STENCIL_STAR7, 2, 2, 768, 16, 128, 3, 2, 2048)
MARCH(double, STENCIL_STAR13, 2, 1, 512, 16, 128, 6, 2, 2048)
MARCH(double, STENCIL_STAR19, 2, 1, 512, 16, 128, 6, 2, 1024)
MARCH(double, STENCIL_STAR25, 1, 1, 512, 16, 128, 12, 2, 1024)
MARCH(double, STENCIL_BOX27, 2, 2, 512, 16, 64, 6, 4, 2048)
MARCH(float, STENCIL_STAR7, 2, 2, 768, 16, 128, 3, 2, 2048)
MARCH(float, STENCIL_STAR13, 1, 1, 1024, 16, 256, 6, 4, 2048)
MARCH(float, STENCIL_STAR19, 2, 1, 512, 8, 128, 6, 4, 2048)
MARCH(float, STENCIL_STAR25, 1, 1, 512, 8, 128, 12, 4, 2048)
MARCH(float, STENCIL_BOX27, 2, 2, 512, 8, 128, 6, 4, 1024)

// Precision, stencil; warps, rows, unroll, stages; planes, band_kib.
TILED(double, STENCIL_STAR19, 8, 2, 1, 3, 8, 2048)
TILED(double, STENCIL_STAR25, 6, 2, 1, 4, 12, 2048)
TILED(float, STENCIL_STAR19, 8, 2, 1, 3, 6, 2048)
TILED(float, STENCIL_STAR25, 4, 4, 1, 3, 6, 2048)

// Precision, stencil; steps, rows, warps, unroll, ahead, reread; most planes.
FUSED(double, STENCIL_STAR7, 2, 3, 16, 2, 2, 2, 16)
FUSED(double, STENCIL_STAR7, 3, 3, 12, 4, 2, 2, 64)
FUSED(double, STENCIL_STAR7, 4, 5, 8, 3, 2, 2, 128)
FUSED(double, STENCIL_STAR13, 2, 4, 8, 4, 2, 2, 128)
FUSED(double, STENCIL_STAR13, 3, 3, 8, 4, 2, 2, 128)
FUSED(double, STENCIL_STAR19, 2, 4, 8, 2, 2, 2, 128)
FUSED(double, STENCIL_BOX27, 2, 2, 16, 2, 2, 0, 128)
FUSED(double, STENCIL_BOX27, 3, 3, 8, 4, 2, 0, 128)
FUSED(double, STENCIL_BOX27, 4, 3, 8, 1, 2, 0, 128)
FUSED(float, STENCIL_STAR7, 2, 3, 16, 2, 2, 2, 16)
FUSED(float, STENCIL_STAR7, 3, 3, 12, 4, 2, 2, 64)
FUSED(float, STENCIL_STAR7, 4, 5, 8, 3, 2, 2, 128)
FUSED(float, STENCIL_STAR13, 2, 4, 8, 4, 2, 2, 128)
FUSED(float, STENCIL_STAR13, 3, 3, 8, 4, 2, 2, 128)
FUSED(float, STENCIL_STAR19, 2, 4, 8, 1, 2, 3, 128)
FUSED(float, STENCIL_BOX27, 2, 4, 8, 2, 2, 0, 64)
FUSED(float, STENCIL_BOX27, 3, 3, 8, 2, 2, 0, 128)
FUSED(float, STENCIL_BOX27, 4, 3, 8, 1, 2, 0, 128)
