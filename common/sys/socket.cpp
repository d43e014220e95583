#include "common/sys/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

constexpr int kStream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kDatagram = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressList resolve(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int status = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (status != 0) fail(Errc::unreachable, "cannot resolve {}: {}", host, gai_strerror(status));
  return {list, freeaddrinfo};
}

void set_option(const Fd& fd, int level, int name, int value) {
  setsockopt(fd.get(), level, name, &value, sizeof value);
}

template <class Address>
sockaddr* generic(Address& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

std::string numeric_host(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  if (getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "unknown";
  }
  const std::string text = host.data();
  const std::string mapped = "::ffff:";
  return text.starts_with(mapped) ? text.substr(mapped.size()) : text;
}

sockaddr_un unix_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) fail(Errc::limit, "{} is too long a path", path);
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  return address;
}

// Returns 0 or an errno value.
int connect_within(const Fd& fd, const addrinfo& address, Deadline deadline) {
  if (connect(fd.get(), address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS && errno != EINTR) return errno;
  if (!wait_for(fd.get(), POLLOUT, deadline)) return ETIMEDOUT;
  int result = 0;
  socklen_t size = sizeof result;
  return getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &result, &size) == 0 ? result : errno;
}

}  // namespace

Fd tcp_listen(const std::string& address, uint16_t port) {
  std::string host = address;
  if (host.empty()) host = Fd(socket(AF_INET6, kStream, 0)) ? "::" : "0.0.0.0";
  const std::string name = address.empty() ? sformat("port {}", port) : host_port(address, port);
  const AddressList list = resolve(host, port);
  Fd fd(socket(list->ai_family, kStream, 0));
  if (!fd) fail_errno("cannot listen on {}", name);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (list->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.get(), list->ai_addr, list->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen on {}", name);
  }
  return fd;
}

Fd tcp_connect(const std::string& host, uint16_t port, Deadline deadline) {
  const AddressList list = resolve(host, port);
  int cause = 0;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    Fd fd(socket(entry->ai_family, kStream, 0));
    cause = fd ? connect_within(fd, *entry, deadline) : errno;
    if (cause == 0) {
      set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
      return fd;
    }
  }
  throw Error(errno_code(cause), errno_text(cause));
}

Fd udp_listen() {
  const AddressList list = resolve(Fd(socket(AF_INET6, kDatagram, 0)) ? "::" : "0.0.0.0", 0);
  Fd fd = checked_fd(socket(list->ai_family, kDatagram, 0), "socket");
  if (list->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.get(), list->ai_addr, list->ai_addrlen) != 0) fail_errno("cannot take a UDP port");
  return fd;
}

Fd udp_connect(const std::string& host, uint16_t port) {
  const AddressList list = resolve(host, port);
  Fd fd = checked_fd(socket(list->ai_family, kDatagram, 0), "socket");
  if (connect(fd.get(), list->ai_addr, list->ai_addrlen) != 0) fail_errno("cannot reach {}", host);
  return fd;
}

Fd unix_listen(const std::string& path) {
  sockaddr_un address = unix_address(path);
  Fd fd(socket(AF_UNIX, kStream, 0));
  if (!fd || bind(fd.get(), generic(address), sizeof address) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen on {}", path);
  }
  return fd;
}

Fd unix_connect(const std::string& path, Deadline deadline) {
  sockaddr_un address = unix_address(path);
  // Only a blocking connect waits for room in a full backlog; the send time-out bounds it.
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd) fail_errno("cannot connect to {}", path);
  for (;;) {
    const int left_ms = std::max(deadline.poll_ms(), 1);
    const timeval limit{left_ms / 1000, left_ms % 1000 * 1000L};
    setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(fd.get(), generic(address), sizeof address) == 0) break;
    if (errno != EINTR && errno != EAGAIN) fail_errno("cannot connect to {}", path);
    if (deadline.passed()) fail(Errc::timeout, "cannot connect to {}: timed out", path);
  }
  set_nonblocking(fd.get());
  return fd;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> fds{};
  if (socketpair(AF_UNIX, kStream, 0, fds.data()) != 0) fail_errno("cannot make a socket pair");
  return {Fd(fds[0]), Fd(fds[1])};
}

Fd accept_connection(int listener) {
  Fd fd(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (fd) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return fd;
}

uint16_t local_port(int fd) {
  sockaddr_in6 address{};  // the port has the same place in sockaddr_in
  socklen_t size = sizeof address;
  if (getsockname(fd, generic(address), &size) != 0) fail_errno("getsockname");
  return ntohs(address.sin6_port);
}

std::string local_address(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getsockname(fd, generic(address), &size) != 0) fail_errno("getsockname");
  return numeric_host(generic(address), size);
}

std::string address_toward(const std::string& host) {
  const AddressList list = resolve(host, 1);
  const Fd fd(socket(list->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!fd || connect(fd.get(), list->ai_addr, list->ai_addrlen) != 0) {
    fail_errno("there is no way to {}", host);
  }
  return local_address(fd.get());
}

std::string peer_address(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getpeername(fd, generic(address), &size) != 0) return "unknown";
  return numeric_host(generic(address), size);
}

std::string resolve_address(const std::string& host) {
  const AddressList list = resolve(host, 0);
  return numeric_host(list->ai_addr, list->ai_addrlen);
}

std::string host_port(const std::string& host, uint16_t port) {
  if (host.find(':') != std::string::npos) return sformat("[{}]:{}", host, port);
  return sformat("{}:{}", host, port);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) fail_errno("gethostname");
  return name.data();
}

}  // namespace dpuo
