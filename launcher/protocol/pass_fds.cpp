#include "launcher/protocol/pass_fds.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/sys/error.hpp"

namespace dpuo::launcher {
namespace {

struct Parcel {
  Parcel() = default;
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxPassedFds * sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

void await_turn(int socket, short event, Deadline deadline) {
  if (errno != EAGAIN && errno != EINTR) fail_errno("cannot pass descriptors");
  if (!wait_for(socket, event, deadline)) fail(Errc::timeout, "no descriptors passed in time");
}

}  // namespace

void send_fds(int socket, const std::vector<Fd>& fds, Deadline deadline) {
  if (fds.size() > kMaxPassedFds) fail(Errc::limit, "too many descriptors to pass");
  const size_t bytes = fds.size() * sizeof(int);
  Parcel parcel;
  parcel.message.msg_controllen = CMSG_SPACE(bytes);
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(bytes);
  for (size_t i = 0; i < fds.size(); ++i) {
    const int fd = fds[i].get();
    std::memcpy(CMSG_DATA(header) + i * sizeof fd, &fd, sizeof fd);
  }
  while (sendmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    await_turn(socket, POLLOUT, deadline);
  }
}

std::vector<Fd> receive_fds(int socket, size_t count, Deadline deadline) {
  Parcel parcel;
  while (recvmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
    await_turn(socket, POLLIN, deadline);
  }
  std::vector<Fd> fds;
  const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      fds.emplace_back(fd);
    }
  }
  if (fds.size() != count) fail(Errc::closed, "{} of {} descriptors came", fds.size(), count);
  return fds;
}

}  // namespace dpuo::launcher
