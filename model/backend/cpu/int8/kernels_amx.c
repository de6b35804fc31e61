#include "model/backend/cpu/int8/dot_avx512vnni.h"

/* Not GCC's intrinsics, since those of GCC 12 do not say that a load reads memory. */
#define TILE_LOAD_BY(instruction, tile, from, stride)                                              \
    __asm__ volatile(instruction " (%0,%1,1), %%tmm" #tile                                         \
                     :                                                                             \
                     : "r"(from), "r"((size_t)(stride))                                            \
                     : "memory")

#define TILE_LOAD(tile, from, stride) TILE_LOAD_BY("tileloadd", tile, from, stride)

/* For what is not read again soon, and so should displace nothing from the first-level cache. */
#define TILE_LOAD_ONCE(tile, from, stride) TILE_LOAD_BY("tileloaddt1", tile, from, stride)

#define TILE_STORE(tile, to, stride)                                                               \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)"                                        \
                     :                                                                             \
                     : "r"(to), "r"((size_t)(stride))                                              \
                     : "memory")

#define TILE_ZERO(tile) _tile_zero(tile)

/* sums += unsigned rows · signed columns */
#define TILE_DOTS(sums, rows, columns) _tile_dpbusd(sums, rows, columns)

/* Every thread has a configuration of its own. */
static inline void tiles_configure(void)
{
    static const struct {
        _Alignas(64) uint8_t palette;
        uint8_t reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {
        .palette = 1,
        .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
        .rows = {16, 16, 16, 16, 16, 16, 16, 16},
    };
    __asm__ volatile("ldtilecfg %0" : : "m"(configuration));
}

#define KERNEL_TABLE int8_kernels_amx
#include "model/backend/cpu/int8/tile_table.h"
