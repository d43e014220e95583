#include "common/wire/message.hpp"

#include <sys/socket.h>

#include "common/sys/fd.hpp"
#include "common/sys/file.hpp"
#include "common/sys/version.hpp"

namespace dpuo {
namespace {

constexpr uint32_t kMagic = 0x4f555044;  // "DPUO"
constexpr size_t kReadBytes = 65536;

struct Header {
  uint32_t magic = kMagic;
  uint16_t version = kWireVersion;
  uint16_t type = 0;
  uint32_t length = 0;
  void fields(auto& io) { io(magic, version, type, length); }
};

Header checked_header(std::string_view bytes, size_t limit) {
  const auto header = wire::decode<Header>(bytes);
  if (header.magic != kMagic) fail(Errc::protocol, "the peer does not speak our protocol");
  if (header.version != kWireVersion) {
    fail(Errc::version, "the peer speaks protocol version {}, and release {} speaks version {}",
         header.version, release_version(), kWireVersion);
  }
  if (header.length > limit) {
    fail(Errc::limit, "a message of {} bytes is over the limit of {}", header.length, limit);
  }
  return header;
}

}  // namespace

Failure failure_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return {ours != nullptr ? ours->code() : Errc::system, error.what()};
}

void Frame::expect(uint16_t wanted) const {
  if (type == wanted) return;
  if (type == Failure::kType) {
    const auto failure = wire::decode<Failure>(body);
    throw Error(failure.code, failure.message);
  }
  fail(Errc::protocol, "expected a message of type {} but got type {}", wanted, type);
}

std::string frame_bytes(const Frame& frame) {
  if (frame.body.size() > kMaxMessageBytes) {
    fail(Errc::limit, "a message of {} bytes is over the limit of {}", frame.body.size(),
         kMaxMessageBytes);
  }
  const Header header{.type = frame.type, .length = static_cast<uint32_t>(frame.body.size())};
  return wire::encode(header) + frame.body;
}

void send_frame(int fd, const Frame& frame, Deadline deadline) {
  write_all(fd, frame_bytes(frame), deadline);
}

Frame receive_frame(int fd, Deadline deadline, size_t limit) {
  std::array<char, kFrameHeaderBytes> bytes{};
  read_exactly(fd, bytes, deadline);
  const Header header = checked_header({bytes.data(), bytes.size()}, limit);
  Frame frame{header.type, std::string(header.length, '\0')};
  read_exactly(fd, frame.body, deadline);
  return frame;
}

Frame read_frame_file(const std::string& path) {
  FrameBuffer buffer;
  buffer.append(read_file(path, kFrameHeaderBytes + kMaxMessageBytes));
  std::optional<Frame> frame = buffer.next();
  if (!frame) fail(Errc::protocol, "{} is cut short", path);
  return std::move(*frame);
}

bool FrameBuffer::read_from(int fd) {
  std::array<char, kReadBytes> chunk;
  const ssize_t got = recv(fd, chunk.data(), kReadBytes, MSG_DONTWAIT);
  if (got < 0) return errno == EAGAIN || errno == EINTR;
  bytes_.append(chunk.data(), static_cast<size_t>(got));
  return got > 0;
}

std::optional<Frame> FrameBuffer::next() {
  if (bytes_.size() < kFrameHeaderBytes) return std::nullopt;
  const Header header = checked_header(bytes_, limit_);
  if (bytes_.size() - kFrameHeaderBytes < header.length) return std::nullopt;
  Frame frame{header.type, bytes_.substr(kFrameHeaderBytes, header.length)};
  bytes_.erase(0, kFrameHeaderBytes + header.length);
  return frame;
}

}  // namespace dpuo
