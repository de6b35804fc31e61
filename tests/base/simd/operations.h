/* The probe, over the header of base/simd that was included first. */
#pragma once

#include <assert.h>
#include <string.h>

#include "base/simd/exp.h"
#include "tests/base/simd/probe.h"

static struct probe_output *next(struct probe_outputs *out, const char *operation)
{
    assert(out->count < PROBE_MOST_OUTPUTS);
    out->at[out->count].operation = operation;
    return &out->at[out->count++];
}

static float *computed(struct probe_outputs *out, const char *operation)
{
    struct probe_output *output = next(out, operation);
    output->is_arithmetic = true;
    return output->floats;
}

static void probe_moves(const struct probe_inputs *in, struct probe_outputs *out)
{
    f32x16 a = simd_load(in->a);
    simd_store(next(out, "splat")->floats, simd_splat(in->a[0]));
    simd_store(next(out, "load_first")->floats, simd_load_first(in->a, in->count, in->b[0]));
    simd_store_first(next(out, "store_first")->floats, in->count, a);
    simd_store(next(out, "load_bf16")->floats, simd_load_bf16(in->halves));
    simd_store(computed(out, "load_f16"), simd_load_f16(in->halves));

    float selected[SIMD_WIDTH];
    size_t count = simd_store_selected(selected, in->word & UINT16_MAX, a);
    memcpy(next(out, "store_selected")->floats, selected, count * sizeof *selected);
    next(out, "store_selected's count")->words[0] = (uint32_t)count;
}

static void probe_arithmetic(const struct probe_inputs *in, struct probe_outputs *out)
{
    f32x16 a = simd_load(in->a);
    f32x16 b = simd_load(in->b);
    simd_store(computed(out, "add"), simd_add(a, b));
    simd_store(computed(out, "sub"), simd_sub(a, b));
    simd_store(computed(out, "mul"), simd_mul(a, b));
    simd_store(computed(out, "div"), simd_div(a, b));
    simd_store(computed(out, "fma"), simd_fma(a, b, simd_load(in->c)));
    simd_store(computed(out, "exp"), simd_exp(a));
    computed(out, "sum")[0] = simd_sum(a);

    f32x16 weights = simd_load(in->weights);
    fixed_sum twice = simd_fixed_add(simd_fixed_add(simd_fixed_zero(), weights), weights);
    uint64_t total = simd_fixed_total(twice);
    memcpy(next(out, "fixed_add")->words, &total, sizeof total);
}

static void probe_quantising(const struct probe_inputs *in, struct probe_outputs *out)
{
    f32x16 a = simd_load(in->a);
    f32x16 exponents = simd_load(in->exponents);
    simd_store(computed(out, "hadamard"), simd_hadamard(a));
    simd_store(computed(out, "scale"), simd_scale(a, exponents));
    simd_store(next(out, "fraction")->floats, simd_add(simd_fraction(exponents), simd_splat(0.0F)));
    simd_store(next(out, "load_integers")->floats, simd_load_integers(in->integers));

    f32x16 levels[4];
    for (size_t v = 0; v < 4; v++) {
        levels[v] = simd_load(in->levels[v]);
    }
    simd_store_bytes((uint8_t *)next(out, "store_bytes")->words, levels);
}

static void probe_comparisons(const struct probe_inputs *in, struct probe_outputs *out)
{
    f32x16 a = simd_load(in->a);
    f32x16 b = simd_load(in->b);
    simd_store(next(out, "max")->floats, simd_max(a, b));
    simd_store(next(out, "min")->floats, simd_min(a, b));
    simd_store(next(out, "select_less")->floats, simd_select_less(a, b, simd_load(in->c), a));
    next(out, "largest")->floats[0] = simd_largest(a);
    next(out, "less_mask")->words[0] = simd_less_mask(a, b);
}

static void probe_words(const struct probe_inputs *in, struct probe_outputs *out)
{
    u32x16 words = simd_words_xor(simd_words_from(in->word), simd_words_splat(in->halves[0]));
    simd_words_store(next(out, "words_xor")->words, words);

    u32x16 high;
    u32x16 low;
    simd_words_multiply(words, in->word, &high, &low);
    simd_words_store(next(out, "words_multiply's high half")->words, high);
    simd_words_store(next(out, "words_multiply's low half")->words, low);
    simd_store(next(out, "words_halved")->floats, simd_words_halved(low));

    f32x16 a = simd_load(in->a);
    simd_store(next(out, "bits_as_number")->floats, simd_bits_as_number(a));
    simd_store(next(out, "exponent_from_low_bits")->floats, simd_exponent_from_low_bits(a));
}

static void probe_codes(const struct probe_inputs *in, struct probe_outputs *out)
{
    u32x16 a = simd_floats_as_words(simd_load(in->a));
    u32x16 b = simd_words_load((const uint32_t *)in->integers);
    u32x16 bytes = simd_words_load_bytes((const uint8_t *)in->halves);
    unsigned shift = in->word % 32;

    simd_words_store(next(out, "words_load_bytes")->words, bytes);
    simd_words_store(next(out, "words_and")->words, simd_words_and(a, b));
    simd_words_store(next(out, "words_or")->words, simd_words_or(a, b));
    simd_words_store(next(out, "words_and_or")->words, simd_words_and_or(a, b, bytes));
    simd_words_store(next(out, "words_shift_left")->words, simd_words_shift_left(a, shift));
    simd_words_store(next(out, "words_shift_right")->words, simd_words_shift_right(a, shift));
    simd_store(next(out, "look_up")->floats, simd_look_up(simd_words_as_floats(a), b));
}

static void probe_all(const struct probe_inputs *in, struct probe_outputs *out)
{
    probe_moves(in, out);
    probe_arithmetic(in, out);
    probe_quantising(in, out);
    probe_comparisons(in, out);
    probe_words(in, out);
    probe_codes(in, out);
}
