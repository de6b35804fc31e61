#include "integer_unit.h"

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* A unit runs faster on bytes that are all alike, since they draw less power. */
static void fill_with_noise(void *memory, size_t size)
{
    uint8_t *bytes = memory;
    uint32_t state = 1;
    for (size_t i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(state >> 24);
    }
}

#if defined(__AMX_INT8__)

#include <sys/syscall.h>
#include <unistd.h>

enum {
    REQUEST_PERMISSION = 0x1023, /* ARCH_REQ_XCOMP_PERM */
    TILE_DATA_FEATURE = 18,
    TILES = 8,
    TILE_ROWS = 16,
    ROW_BYTES = 64,
    STEPS = 500 * 1000,
};

struct tile_configuration {
    uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

const char integer_unit_name[] = "AMX";
const double integer_unit_operations = 2.0 * STEPS * 4 * TILE_ROWS * TILE_ROWS * ROW_BYTES;

bool integer_unit_open(void)
{
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA_FEATURE) == 0;
}

int integer_unit_run(void)
{
    struct tile_configuration configuration = {.palette = 1};
    for (int tile = 0; tile < TILES; tile++) {
        configuration.row_bytes[tile] = ROW_BYTES;
        configuration.rows[tile] = TILE_ROWS;
    }

    int32_t data[4][TILE_ROWS][ROW_BYTES / sizeof(int32_t)];
    fill_with_noise(data, sizeof data);

    /* GCC's intrinsics do not tell it what memory they read. */
    __asm__ volatile("" : : "r"(&configuration), "r"(data) : "memory");
    _tile_loadconfig(&configuration);
    _tile_loadd(4, data[0], ROW_BYTES);
    _tile_loadd(5, data[1], ROW_BYTES);
    _tile_loadd(6, data[2], ROW_BYTES);
    _tile_loadd(7, data[3], ROW_BYTES);

    for (long step = 0; step < STEPS; step++) {
        _tile_dpbssd(0, 4, 6);
        _tile_dpbssd(1, 4, 7);
        _tile_dpbssd(2, 5, 6);
        _tile_dpbssd(3, 5, 7);
    }

    _tile_stored(0, data[0], ROW_BYTES);
    _tile_release();
    return data[0][0][0];
}

#else

#if defined(__AVX512VNNI__)
#define UNIT_NAME "VNNI"
#define VECTOR_BYTES 64
#define ADD_PRODUCTS(sum, a, b) _mm512_dpbusd_epi32((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#elif defined(__AVXVNNI__)
#define UNIT_NAME "VNNI"
#define VECTOR_BYTES 32
#define ADD_PRODUCTS(sum, a, b) _mm256_dpbusd_avx_epi32((__m256i)(sum), (__m256i)(a), (__m256i)(b))
#elif defined(__AVX2__)
#define UNIT_NAME "AVX2"
#define VECTOR_BYTES 32
#define ADD_PAIRS(a, b) _mm256_maddubs_epi16((__m256i)(a), (__m256i)(b))
#define ADD_PRODUCTS(sum, a, b)                                                                    \
    ((sum) + (vector)_mm256_madd_epi16(ADD_PAIRS(a, b), _mm256_set1_epi16(1)))
#elif defined(__ARM_FEATURE_DOTPROD)
#define UNIT_NAME "SDOT"
#define VECTOR_BYTES 16
#define ADD_PRODUCTS(sum, a, b) vdotq_s32((int32x4_t)(sum), (int8x16_t)(a), (int8x16_t)(b))
#else
#error "The benchmark needs AVX2, or Arm's dot products."
#endif

typedef int vector __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__x86_64__)
#define IN_REGISTER "+v"
#else
#define IN_REGISTER "+w"
#endif

enum {
    CHAINS = 12,
    STEPS = 5 * 1000 * 1000
};

const char integer_unit_name[] = UNIT_NAME;
const double integer_unit_operations = 2.0 * STEPS * CHAINS * sizeof(vector);

bool integer_unit_open(void)
{
    return true;
}

int integer_unit_run(void)
{
    vector noise[2];
    fill_with_noise(noise, sizeof noise);
    vector left = noise[0];
    vector right = noise[1];
    vector sums[CHAINS] = {0};

    for (long step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++) {
            /* The compiler must take each product for a new one. */
            __asm__ volatile("" : IN_REGISTER(left));
            sums[chain] = (vector)ADD_PRODUCTS(sums[chain], left, right);
        }
    }

    int result = 0;
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; chain++) {
        result ^= sums[chain][0];
    }
    return result;
}

#endif
