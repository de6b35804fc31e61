/* A library for LD_PRELOAD. flock grants every lock, as Lustre and GPFS may between hosts. */
#include <sys/file.h>

int flock(int fd, int operation)
{
    (void)fd;
    (void)operation;
    return 0;
}
