/* Holds UCX up around its connect(), while the file exists that $HOLD_BEFORE or $HOLD_AFTER names.
 * It writes to the file to say so. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void hold(const char* variable) {
  const char* path = getenv(variable);
  if (path == NULL) return;
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  if (write(file, "held", 4) < 0) abort();
  close(file);
  for (int tries = 0; tries < 30000 && access(path, F_OK) == 0; ++tries) usleep(1000);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
__attribute__((visibility("default"))) int connect(int fd, const struct sockaddr* address,
                                                   socklen_t length) {
  /* UCX connects a blocking socket, and our own code does not. */
  const int by_ucx = address->sa_family == AF_INET && (fcntl(fd, F_GETFL) & O_NONBLOCK) == 0;
  if (by_ucx) hold("HOLD_BEFORE");
  const int result = (int)syscall(SYS_connect, fd, address, length);
  if (by_ucx && result == 0) hold("HOLD_AFTER");
  return result;
}
