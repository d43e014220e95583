#pragma once

#include <cstdint>
#include <string>

#include "common/sys/fd.hpp"

// Sockets. All are non-blocking and close-on-exec; TCP ones have Nagle's delay off.
namespace dpuo {

// An empty address means all of the machine's, IPv4 and IPv6. Port 0 lets the kernel choose.
Fd tcp_listen(const std::string& address, uint16_t port);

// Tries each address of `host`. The error's text is only the cause, as "connection refused".
Fd tcp_connect(const std::string& host, uint16_t port, Deadline deadline);

// For datagrams. The first takes a free port on all of the machine's addresses.
Fd udp_listen();
Fd udp_connect(const std::string& host, uint16_t port);

// A path that begins with @ is an abstract name, which leaves no file.
Fd unix_listen(const std::string& path);
Fd unix_connect(const std::string& path, Deadline deadline);
std::pair<Fd, Fd> socket_pair();

// The next waiting connection, or an empty Fd if there is none.
Fd accept_connection(int listener);

uint16_t local_port(int fd);
// The numeric address of our end.
std::string local_address(int fd);
// The numeric address from which this machine would reach `host`. Nothing is sent.
std::string address_toward(const std::string& host);
// The numeric address of the other end, or "unknown".
std::string peer_address(int fd);
// The first numeric address that `host` resolves to.
std::string resolve_address(const std::string& host);
// "host:port", with brackets around an IPv6 address.
std::string host_port(const std::string& host, uint16_t port);
std::string host_name();

}  // namespace dpuo
