/* Without VNNI, the one product of bytes saturates, so even and odd bytes are widened apart. */
#include "model/backend/cpu/int8/dot_avx512.h"

enum {
    TILE_ROWS = 8,
    TILE_STRIPS = 2,
};

typedef struct {
    __m512i even;
    __m512i odd;
} dot_columns;

typedef dot_columns dot_row;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
    __m512i pairs = _mm512_loadu_si512(bytes);
    row->even = _mm512_and_si512(pairs, _mm512_set1_epi16(0xFF));
    row->odd = _mm512_srli_epi16(pairs, 8);
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    __m512i pairs = _mm512_loadu_si512(bytes);
    return (dot_columns){_mm512_maddubs_epi16(_mm512_set1_epi16(1), pairs),
                         _mm512_srai_epi16(pairs, 8)};
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    sums += (i32x16)_mm512_madd_epi16(columns.even, dot_broadcast((const char *)&row->even + k));
    sums += (i32x16)_mm512_madd_epi16(columns.odd, dot_broadcast((const char *)&row->odd + k));
    return sums;
}

#define KERNEL_TABLE int8_kernels_avx512
#include "model/backend/cpu/int8/vector_table.h"
