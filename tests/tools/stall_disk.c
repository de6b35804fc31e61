/* A library for LD_PRELOAD. While the file that $STALL_DISK names exists, fsync and fdatasync do
 * not return, as on a disk that hangs. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAP_MICROSECONDS = 20 * 1000
};

static void wait_for_disk(void)
{
    const char *flag = getenv("STALL_DISK");
    while (flag && access(flag, F_OK) == 0) {
        usleep(NAP_MICROSECONDS);
    }
}

int fsync(int fd)
{
    wait_for_disk();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    wait_for_disk();
    return (int)syscall(SYS_fdatasync, fildes);
}
