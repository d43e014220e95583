#include "launcher/transport/lanes.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <set>

#include "common/sys/socket.hpp"

namespace dpuo::launcher {
namespace {

// A lane's number is its call's times kLanesApart, plus one of these.
enum Lane : uint64_t { kOrders, kInput, kReports, kOutput, kErrors, kLaneCount };
constexpr uint64_t kLanesApart = 8;

constexpr size_t kLaneHeaderBytes = 13;
constexpr size_t kChunkBytes = size_t{128} << 10;
// No lane is read while this much waits to be sent.
constexpr size_t kBacklogBytes = 2 * kChunkBytes;
constexpr size_t kMaxUnsentBytes = size_t{1} << 30;

bool would_block(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

}  // namespace

std::span<char> Lanes::Queue::room(size_t size) {
  if (size_ - end_ < size) {
    const std::string_view kept = bytes();
    if (size_ < 2 * kept.size() + size) {
      size_ = 2 * kept.size() + size;
      std::unique_ptr<char[]> larger(new char[size_]);
      kept.copy(larger.get(), kept.size());
      memory_ = std::move(larger);
    } else {
      std::memmove(memory_.get(), kept.data(), kept.size());
    }
    begin_ = 0;
    end_ = kept.size();
  }
  return {memory_.get() + end_, size};
}

void Lanes::Queue::append(std::string_view more) {
  grow(more.copy(room(more.size()).data(), more.size()));
}

void Lanes::Queue::drop(size_t count) {
  begin_ += count;
  if (begin_ == end_) begin_ = end_ = 0;
}

Lanes::Lanes(std::unique_ptr<Stream> stream, Side side, std::chrono::seconds patience,
             Handler handler)
    : stream_(std::move(stream)), side_(side), patience_(patience), handler_(std::move(handler)) {}

bool Lanes::is_source(uint64_t lane) const {
  return (lane % kLanesApart <= kInput) == (side_ == Side::host);
}

std::vector<Fd> Lanes::add_call(uint64_t call, const std::shared_ptr<const void>& held) {
  const uint64_t first = call * kLanesApart;
  std::array<Fd, kLaneCount> inner;
  std::vector<Fd> outer(1);
  std::tie(inner[kOrders], outer[0]) = socket_pair();
  inner[kReports] = duplicate(inner[kOrders].get());
  for (const Lane lane : {kInput, kOutput, kErrors}) {
    std::pair<Fd, Fd> ends = make_pipe();
    if (!is_source(lane)) std::swap(ends.first, ends.second);
    set_nonblocking(ends.first.get());
    fcntl(ends.first.get(), F_SETPIPE_SZ, static_cast<int>(2 * kChunkBytes));  // only for speed
    inner[lane] = std::move(ends.first);
    outer.push_back(std::move(ends.second));
  }
  for (uint64_t lane = 0; lane < kLaneCount; ++lane) {
    if (is_source(lane)) {
      sources_[first + lane] = {std::move(inner[lane]), held};
    } else {
      sinks_[first + lane] = {std::move(inner[lane]), held};
    }
  }
  return outer;
}

void Lanes::refuse_call(uint64_t call) {
  for (uint64_t lane = 0; lane < kLaneCount; ++lane) {
    put({is_source(lane) ? Kind::end : Kind::refusal, call * kLanesApart + lane});
  }
}

size_t Lanes::calls() const {
  std::set<uint64_t> numbers;
  for (const auto& entry : sources_) numbers.insert(entry.first / kLanesApart);
  for (const auto& entry : sinks_) numbers.insert(entry.first / kLanesApart);
  return numbers.size();
}

void Lanes::send(const Envelope& envelope) {
  const std::string body = wire::encode(envelope);
  put({Kind::message, 0, static_cast<uint32_t>(body.size())}, body);
}

void Lanes::put(const Header& header, std::string_view body) {
  if (output_.bytes().size() > kMaxUnsentBytes) fail(Errc::limit, "the peer has stopped reading");
  output_.append(wire::encode(header));
  output_.append(body);
}

void Lanes::watch(Poller& poller) {
  const size_t unsent = output_.bytes().size();
  poller.watch(stream_->fd(), POLLIN | (unsent > 0 ? POLLOUT : 0),
               [this] { stream_ready_ = true; });
  for (auto& entry : sources_) {
    Source& source = entry.second;
    if (source.credit == 0 || unsent >= kBacklogBytes) continue;
    poller.watch(source.fd.get(), POLLIN, [&source] { source.ready = true; });
  }
  for (auto& entry : sinks_) {
    Sink& sink = entry.second;
    // With nothing to write, only its reader's end can wake it.
    const short events = sink.queue.bytes().empty() ? 0 : POLLOUT;
    poller.watch(sink.fd.get(), events, [&sink] { sink.ready = true; });
  }
  if (!idle()) poller.wake_by(next_ping_);
}

void Lanes::check() {
  for (auto entry = sinks_.begin(); entry != sinks_.end();) {
    Sink& sink = entry->second;
    bool open = true;
    if (std::exchange(sink.ready, false)) {
      if (sink.queue.bytes().empty()) put({Kind::refusal, entry->first});
      open = !sink.queue.bytes().empty() && write_sink(entry->first, sink, {});
    }
    entry = open ? std::next(entry) : sinks_.erase(entry);
  }
  if (std::exchange(stream_ready_, false)) receive();
  for (auto entry = sources_.begin(); entry != sources_.end();) {
    Source& source = entry->second;
    const bool open = !std::exchange(source.ready, false) || read_source(entry->first, source);
    entry = open ? std::next(entry) : sources_.erase(entry);
  }
  keep_in_touch();
  while (!output_.bytes().empty()) {
    const size_t sent = stream_->write(output_.bytes());
    if (sent == 0) break;
    output_.drop(sent);
  }
}

void Lanes::keep_in_touch() {
  if (!next_ping_.passed() || idle()) return;
  next_ping_ = std::chrono::seconds(1);
  if (++silent_pings_ > patience_.count()) {
    fail(Errc::timeout, "nothing has come for {} s", patience_.count());
  }
  put({Kind::ping});
}

void Lanes::receive() {
  // Bounded, so that a flood leaves the loop time for its other work. Each read has room for a
  // whole TLS record, so none stays behind where poll() cannot see it.
  for (size_t total = 0; total < kWindowBytes;) {
    const size_t got = stream_->read(input_.room(kChunkBytes));
    if (got == 0) return;
    input_.grow(got);
    total += got;
    silent_pings_ = 0;
    while (input_.bytes().size() >= kLaneHeaderBytes) {
      const auto header = wire::decode<Header>(input_.bytes());
      const bool has_body = header.kind == Kind::message || header.kind == Kind::data;
      const size_t length = has_body ? header.count : 0;
      if (length > kChunkBytes) fail(Errc::protocol, "a lane's message has {} bytes", length);
      if (input_.bytes().size() < kLaneHeaderBytes + length) break;
      handle(header, input_.bytes().substr(kLaneHeaderBytes, length));
      input_.drop(kLaneHeaderBytes + length);
    }
  }
}

// A lane that is not here has ended at this end, and the peer will hear of it.
void Lanes::handle(const Header& header, std::string_view body) {
  const auto source = sources_.find(header.lane);
  const auto sink = sinks_.find(header.lane);
  switch (header.kind) {
    case Kind::message:
      return handler_(wire::decode<Envelope>(body));
    case Kind::data:
    case Kind::end:
      if (sink == sinks_.end()) return;
      if (sink->second.queue.bytes().size() + sink->second.written + body.size() > kWindowBytes) {
        fail(Errc::protocol, "the peer has sent more than it was granted");
      }
      sink->second.ended = header.kind == Kind::end;
      if (!write_sink(header.lane, sink->second, body)) sinks_.erase(sink);
      return;
    case Kind::credit:
      if (source != sources_.end()) source->second.credit += header.count;
      return;
    case Kind::refusal:
      if (source == sources_.end()) return;
      shutdown(source->second.fd.get(), SHUT_RD);  // the control socket has a second descriptor
      sources_.erase(source);
      return;
    case Kind::ping:
      return put({Kind::pong});  // its calls may have outlived ours
    case Kind::pong:
      return;
  }
  fail(Errc::protocol, "a lane's message is of unknown kind {}", static_cast<int>(header.kind));
}

bool Lanes::read_source(uint64_t lane, Source& source) {
  const size_t most = std::min(source.credit, kChunkBytes);
  const std::span<char> room = output_.room(kLaneHeaderBytes + most);
  const ssize_t got = read(source.fd.get(), room.data() + kLaneHeaderBytes, most);
  if (would_block(got)) return true;
  if (got <= 0) {
    put({Kind::end, lane});
    return false;
  }
  const auto count = static_cast<uint32_t>(got);
  wire::encode(Header{Kind::data, lane, count}).copy(room.data(), kLaneHeaderBytes);
  output_.grow(kLaneHeaderBytes + count);
  source.credit -= count;
  return true;
}

bool Lanes::write_sink(uint64_t lane, Sink& sink, std::string_view fresh) {
  const bool direct = sink.queue.bytes().empty();  // which spares most bytes a copy
  if (!direct) sink.queue.append(fresh);
  const std::string_view bytes = direct ? fresh : sink.queue.bytes();
  const ssize_t result = bytes.empty() ? 0 : write(sink.fd.get(), bytes.data(), bytes.size());
  if (result < 0 && !would_block(result)) {
    put({Kind::refusal, lane});
    return false;
  }
  const auto taken = static_cast<size_t>(std::max<ssize_t>(result, 0));
  direct ? sink.queue.append(fresh.substr(taken)) : sink.queue.drop(taken);
  sink.written += taken;
  if (sink.written >= kWindowBytes / 2) {
    put({Kind::credit, lane, static_cast<uint32_t>(std::exchange(sink.written, 0))});
  }
  if (!sink.ended || !sink.queue.bytes().empty()) return true;
  shutdown(sink.fd.get(), SHUT_WR);
  return false;
}

}  // namespace dpuo::launcher
