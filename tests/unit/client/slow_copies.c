/* Preloaded into a daemon: each read of a rank's memory stalls, as on a busy DPU. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static const struct timespec stall = {.tv_nsec = 300000000};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
__attribute__((visibility("default"))) ssize_t process_vm_readv(pid_t pid, const struct iovec* own,
                                                                unsigned long own_count,
                                                                const struct iovec* remote,
                                                                unsigned long remote_count,
                                                                unsigned long flags) {
  fputs("a read stalls\n", stderr);
  nanosleep(&stall, NULL);
  return syscall(SYS_process_vm_readv, pid, own, own_count, remote, remote_count, flags);
}
