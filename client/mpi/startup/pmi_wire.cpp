// In version 1 a message is a line of NAME=VALUE words. In version 2 it is its length in six
// characters, and then NAME=VALUE items that each end with a semicolon.
#include "client/mpi/startup/pmi_wire.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace dpuo::mpi {
namespace {

constexpr size_t kLengthBytes = 6;

size_t announced_length(const char* message) {
  size_t length = 0;
  for (size_t i = 0; i < kLengthBytes; ++i) {
    if (message[i] >= '0' && message[i] <= '9') length = length * 10 + (message[i] - '0');
  }
  return length;
}

}  // namespace

bool send_whole(int socket, const char* bytes, size_t count) {
  while (count > 0) {
    const ssize_t sent = send(socket, bytes, count, MSG_NOSIGNAL);
    pollfd room{socket, POLLOUT, 0};
    if (sent < 0 && errno == EAGAIN) poll(&room, 1, -1);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
    if (sent < 0) continue;
    bytes += sent;
    count -= static_cast<size_t>(sent);
  }
  return true;
}

size_t receive_some(int socket, char* bytes, size_t room) {
  for (;;) {
    const ssize_t got = recv(socket, bytes, room, 0);
    if (got >= 0) return static_cast<size_t>(got);
    pollfd input{socket, POLLIN, 0};
    if (errno == EAGAIN) {
      poll(&input, 1, -1);
    } else if (errno != EINTR) {
      return 0;
    }
  }
}

PmiClient::PmiClient(int socket, int version) : socket_(socket), version_(version) {
  const bool answered = version == 1 ? call("cmd=get_my_kvsname\n") : call("cmd=job-getid;");
  const char* table = answered ? field(version == 1 ? "kvsname" : "jobid") : nullptr;
  // Hydra ends the job over a request with a wrong name.
  broken_ = table == nullptr;
  if (!broken_) std::snprintf(table_, sizeof table_, "%s", table);
}

bool PmiClient::put(const char* key, const char* value) {
  return version_ == 1 ? call("cmd=put kvsname=%s key=%s value=%s\n", table_, key, value)
                       : call("cmd=kvs-put;key=%s;value=%s;", key, value);
}

const char* PmiClient::get(const char* key) {
  const bool found = version_ == 1 ? call("cmd=get kvsname=%s key=%s\n", table_, key)
                                   : call("cmd=kvs-get;jobid=%s;srcid=-1;key=%s;", table_, key);
  return found ? field("value") : nullptr;
}

const char* PmiClient::job_attribute(const char* key) {
  if (version_ == 1) return get(key);
  return call("cmd=info-getjobattr;key=%s;", key) ? field("value") : nullptr;
}

// NOLINTNEXTLINE(cert-dcl50-cpp): the compiler checks the arguments
bool PmiClient::call(const char* format, ...) {
  if (broken_) return false;
  char request[kMaxMessageBytes];
  const size_t start = version_ == 1 ? 0 : kLengthBytes;
  va_list arguments;
  va_start(arguments, format);
  // Our keys and the table's name are short, so it fits.
  const int length = std::vsnprintf(request + start, sizeof request - start, format, arguments);
  va_end(arguments);
  char digits[16];
  std::snprintf(digits, sizeof digits, "%-6d", length);
  std::memcpy(request, digits, start);

  broken_ = !send_whole(socket_, request, start + length) || !receive_answer();
  if (broken_) return false;
  const char* code = field("rc");
  const char* found = field("found");
  return (code == nullptr || std::strcmp(code, "0") == 0) &&
         (found == nullptr || std::strcmp(found, "FALSE") != 0);
}

bool PmiClient::receive_answer() {
  size_t have = 0;
  for (bool whole = false; !whole;) {
    const size_t room = sizeof answer_ - 1 - have;
    const size_t got = room == 0 ? 0 : receive_some(socket_, answer_ + have, room);
    if (got == 0) return false;
    have += got;
    whole = version_ == 1
                ? answer_[have - 1] == '\n'
                : have >= kLengthBytes && have >= kLengthBytes + announced_length(answer_);
  }
  answer_bytes_ = have;
  answer_[have] = '\0';
  for (size_t i = 0; i < have; ++i) {
    const bool separates = version_ == 1 ? answer_[i] == ' ' || answer_[i] == '\n'
                                         : answer_[i] == ';' || i < kLengthBytes;
    if (separates) answer_[i] = '\0';
  }
  return true;
}

const char* PmiClient::field(const char* name) const {
  const size_t length = std::strlen(name);
  for (size_t at = 0; at < answer_bytes_; at += std::strlen(answer_ + at) + 1) {
    const char* item = answer_ + at;
    if (std::strncmp(item, name, length) == 0 && item[length] == '=') return item + length + 1;
  }
  return nullptr;
}

}  // namespace dpuo::mpi
