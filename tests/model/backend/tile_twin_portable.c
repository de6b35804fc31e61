#include "tests/model/backend/tile_twin.h"

#include <assert.h>

#include "model/backend/cpu/int8/dot_portable.h"

enum {
    TILE_COUNT = 8,
    TILE_HEIGHT = 16,
    TILE_ROW_BYTES = 64,
    TILE_ROW_SUMS = TILE_ROW_BYTES / sizeof(uint32_t),
};

union tile {
    uint8_t rows[TILE_HEIGHT][TILE_ROW_BYTES];
    int8_t columns[TILE_HEIGHT][TILE_ROW_SUMS][4];
    uint32_t sums[TILE_HEIGHT][TILE_ROW_SUMS];
};

bool tile_twin_is_broken;

static _Thread_local union tile tiles[TILE_COUNT];
static _Thread_local bool is_configured;

static void tiles_configure(void)
{
    memset(tiles, 0, sizeof tiles);
    is_configured = true;
}

/* The processor raises an exception in a thread that has not configured its tiles. */
static union tile *tile_at(size_t number)
{
    assert(is_configured);
    return &tiles[number];
}

static void load_tile(union tile *tile, const void *from, size_t stride)
{
    for (size_t row = 0; row < TILE_HEIGHT; row++) {
        memcpy(tile->rows[row], (const char *)from + row * stride, TILE_ROW_BYTES);
    }
}

static void store_tile(const union tile *tile, void *to, size_t stride)
{
    for (size_t row = 0; row < TILE_HEIGHT; row++) {
        memcpy((char *)to + row * stride, tile->rows[row], TILE_ROW_BYTES);
    }
}

/* TDPBUSD */
static void add_dots(union tile *sums, const union tile *rows, const union tile *columns)
{
    for (size_t row = 0; row < TILE_HEIGHT; row++) {
        for (size_t k = 0; k < TILE_ROW_BYTES; k++) {
            int byte = tile_twin_is_broken ? rows->columns[row][k / 4][k % 4] : rows->rows[row][k];
            for (size_t column = 0; column < TILE_ROW_SUMS; column++) {
                sums->sums[row][column] +=
                    (uint32_t)(byte * columns->columns[k / 4][column][k % 4]);
            }
        }
    }
}

#define TILE_LOAD(tile, from, stride) load_tile(tile_at(tile), from, stride)
#define TILE_LOAD_ONCE TILE_LOAD
#define TILE_STORE(tile, to, stride) store_tile(tile_at(tile), to, stride)
#define TILE_ZERO(tile) memset(tile_at(tile), 0, sizeof tiles[0])
#define TILE_DOTS(sums, rows, columns) add_dots(tile_at(sums), tile_at(rows), tile_at(columns))

#define KERNEL_TABLE int8_kernels_tile_twin
#include "model/backend/cpu/int8/tile_table.h"
