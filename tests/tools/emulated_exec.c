/* A library for LD_PRELOAD under qemu-user, where the kernel may not know how to start a program
 * for another processor. A program that runs itself again does so through the emulator that
 * $EMULATOR names, which takes its own settings from the environment. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_WORDS = 256
};

int execve(const char *path, char *const argv[], char *const envp[])
{
    char *emulator = getenv("EMULATOR");
    char program[PATH_MAX] = "";
    if (!emulator || strcmp(path, "/proc/self/exe") != 0 ||
        readlink(path, program, sizeof program - 1) < 0) {
        return (int)syscall(SYS_execve, path, argv, envp);
    }

    char *words[MOST_WORDS] = {emulator, program};
    for (size_t i = 1; argv[i] && i + 2 < MOST_WORDS; i++) {
        words[i + 1] = argv[i];
    }
    return (int)syscall(SYS_execve, emulator, words, envp);
}
