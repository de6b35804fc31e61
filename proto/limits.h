/* Limits that stored and sent messages share. */
#pragma once

enum {
    MAX_ITEM_SAMPLES = 64 /* a search gives at most one for each of its beams */
};
