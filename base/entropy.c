#include "base/entropy.h"

#include <assert.h>
#include <sys/random.h>
#include <unistd.h>

/* arc4random does this, but only since glibc 2.36. */
uint32_t entropy_word(void)
{
    uint32_t word = 0;
    int status = getentropy(&word, sizeof word);
    assert(status == 0);
    return word;
}
