/* SHA-256 (FIPS 180-4), for the few short texts whose hash must resist an attacker. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sha256 {
    uint8_t bytes[32];
};

struct sha256 sha256_of(const void *bytes, size_t size);
