/* Unpredictable bits from the kernel, for names that must not collide. No result depends on them.
 */
#pragma once

#include <stdint.h>

uint32_t entropy_word(void);
