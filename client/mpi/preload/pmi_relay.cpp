// The key must go out after the MPI's greeting, since Slurm takes only one, and before the MPI's
// exchange of addresses. An MPI's PMI code is mostly private to it, so we step in at the socket.
#include "client/mpi/preload/pmi_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "client/mpi/preload/libc.hpp"
#include "client/mpi/startup/pmi_wire.hpp"

namespace dpuo::mpi {
namespace {

struct Relay {
  pid_t process = 0;  // 0 while there is no relay
  int rank = -1;
  int number = -1;   // PMI_FD; meanwhile one end of our pair
  int flags = 0;     // of that descriptor
  int to_mpi = -1;   // the pair's other end
  int manager = -1;  // what PMI_FD was
  pthread_t thread{};
  int announced_in = 0;  // a version of PMI
} relay;

// Negative if the variable holds no number.
int number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || text[0] == '\0' || std::strlen(text) > 9) return -1;
  int number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = number * 10 + (*text - '0');
  return *text == '\0' ? number : -1;
}

bool is_socket(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

// A pair of sockets names the process that made it.
bool is_our_pair(int descriptor) {
  ucred maker{};
  socklen_t size = sizeof maker;
  return getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 &&
         maker.pid == getpid();
}

// The version of PMI whose greeting ends with this answer, or 0.
int greeted_in(const char* answer) {
  if (std::strstr(answer, "cmd=fullinit-response") != nullptr) return 2;
  const bool first = std::strstr(answer, "cmd=response_to_init") != nullptr &&
                     std::strstr(answer, "pmi_version=1") != nullptr;
  return first ? 1 : 0;
}

void put_key(int version) {
  char key[64];
  std::snprintf(key, sizeof key, "%s%d", kPresenceKey, relay.rank);
  if (PmiClient(relay.manager, version).put(key, "1")) relay.announced_in = version;
}

void* pass_messages(void* /*unused*/) {
  char bytes[4096];
  // A descriptor that the MPI never uses may not be the process manager's, so it is left unread.
  pollfd ends[2] = {{relay.to_mpi, POLLIN, 0}, {-1, POLLIN, 0}};
  for (bool greeted = false;;) {
    if (poll(ends, 2, -1) < 0) continue;
    const bool from_mpi = ends[0].revents != 0;
    const size_t count = receive_some(ends[from_mpi ? 0 : 1].fd, bytes, sizeof bytes - 1);
    if (count == 0) break;
    ends[1].fd = relay.manager;
    bytes[count] = '\0';
    if (const int version = from_mpi || greeted ? 0 : greeted_in(bytes)) {
      greeted = true;
      put_key(version);
    }
    if (!send_whole(from_mpi ? relay.manager : relay.to_mpi, bytes, count)) break;
  }
  shutdown(relay.to_mpi, SHUT_RDWR);
  return nullptr;
}

bool start_thread() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const bool started = pthread_create(&relay.thread, nullptr, pass_messages, nullptr) == 0;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return started;
}

// An MPI that fails to start tells its process manager and exits, and that must still arrive.
__attribute__((destructor)) void finish_relay() {
  end_pmi_relay();
}

}  // namespace

void begin_pmi_relay() {
  relay.number = number_in("PMI_FD");
  relay.rank = number_in("PMI_RANK");
  int pair[2];
  if (relay.rank < 0 || !is_socket(relay.number) || pthread_create == nullptr ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
    return;
  }
  relay.flags = fcntl(relay.number, F_GETFD);
  relay.manager = fcntl(relay.number, F_DUPFD_CLOEXEC, 0);
  relay.to_mpi = pair[0];
  if (relay.manager >= 0 && start_thread()) {
    relay.process = getpid();
    dup2(pair[1], relay.number);
  } else {
    close(relay.manager);
    close(relay.to_mpi);
  }
  close(pair[1]);
}

Announcement end_pmi_relay() {
  if (relay.process == 0 || relay.process != getpid()) return {};
  relay.process = 0;
  shutdown(relay.to_mpi, SHUT_RD);  // the thread still gets what was sent
  pthread_join(relay.thread, nullptr);
  const bool still_open = is_our_pair(relay.number);
  if (still_open) {
    dup2(relay.manager, relay.number);
    fcntl(relay.number, F_SETFD, relay.flags);
  }
  close(relay.manager);
  close(relay.to_mpi);
  if (!still_open || relay.announced_in == 0) return {};
  return {.pmi_socket = relay.number, .pmi_version = relay.announced_in};
}

}  // namespace dpuo::mpi
