#pragma once

#include "common/operation/operation.hpp"
#include "common/protocol/handshake.hpp"
#include "common/ucx/transports.hpp"
#include "common/wire/message.hpp"

// What follows the handshake. A session is the ranks of one dpuo_init() and their daemons.
namespace dpuo {

// The ids of UCX active messages.
inline constexpr unsigned kRankChannel = 1;    // between a rank and its daemon
inline constexpr unsigned kPeerChannel = 2;    // between daemons
inline constexpr unsigned kPeerChunk = 3;      // a ChunkHeader and its payload
inline constexpr unsigned kMemoryRequest = 4;  // a MemoryHeader, and the bytes to write
inline constexpr unsigned kMemoryReply = 5;    // the same header, and the bytes that were read
inline constexpr unsigned kUnstagedProbe = 6;  // a MemoryHeader, from a daemon to itself

// A message's `payload` is all that follows its fields, which saves copies. It points into the
// frame.
template <class Message>
Message with_payload(const FrameView& frame) {
  Message message;
  wire::Reader reader(frame.head);
  reader(message);
  if (!reader.rest().empty() && !frame.tail.empty()) fail(Errc::protocol, "a payload came in two");
  message.payload = frame.tail.empty() ? reader.rest() : frame.tail;
  return message;
}

// ---- On the socket. A Failure there ends the session, and from a daemon it also means that the
// daemon has stopped touching the rank's memory. ----

// Follows the Welcome to a rank.
struct DaemonMeans {
  static constexpr uint16_t kType = 418;
  ucx::Means means;
  bool avoids_staging = false;
  void fields(auto& io) { io(means, avoids_staging); }
};

struct Roster {
  std::vector<Service> services;
  std::vector<uint32_t> service_of;  // by world rank
  ucx::Transports transports = 0;    // that every end opens
  void fields(auto& io) { io(services, service_of, transports); }
};

// A rank enters a session. The answer is a WorkerAddress.
struct Join {
  static constexpr uint16_t kType = 410;
  std::string masked_key;
  uint32_t rank = 0;
  Roster roster;
  std::string worker;
  void fields(auto& io) { io(masked_key, rank, roster, worker); }
};

struct WorkerAddress {
  static constexpr uint16_t kType = 411;
  std::string worker;
  bool imports_memory = false;  // the site wants a rank to try ProbeUnstaged
  void fields(auto& io) { io(worker, imports_memory); }
};

// A range of a rank's memory.
struct Window {
  uint64_t address = 0;
  uint64_t bytes = 0;
  std::string key;       // none: the rank's thread must serve it
  std::string exported;  // for ucx::Import, if the rank's adapter allows
  void fields(auto& io) { io(address, bytes, key, exported); }
};

// The first two use UCX's get and put. UCX can emulate those over TCP, but then aborts a rank whose
// daemon dies, so the thread path has messages of its own.
enum class MemoryPath : uint8_t { shared_memory, rdma, thread };

// Has the daemon copy the first half of `window` to its second half on this path, while the rank
// helps. The answer is a Probed.
struct OpenMemory {
  static constexpr uint16_t kType = 412;
  MemoryPath path = MemoryPath::thread;
  std::string worker;         // on the network; the rank's thread serves it
  std::string shared_worker;  // for get and put in shared memory
  Window window;
  void fields(auto& io) { io(path, worker, shared_worker, window); }
};

// Has the daemon repeat that copy while the rank does nothing. The answer is a Probed.
struct ProbeUnaided {
  static constexpr uint16_t kType = 413;
  void fields(auto& /*io*/) {}
};

struct Probed {
  static constexpr uint16_t kType = 414;
  bool copied = false;
  void fields(auto& io) { io(copied); }
};

// Smaller buffers are not worth an export.
inline constexpr uint64_t kMinUnstagedBytes = 256 << 10;

// Has the daemon make that copy through its adapter alone. The answer is a Probed.
struct ProbeUnstaged {
  static constexpr uint16_t kType = 416;
  Window window;
  void fields(auto& io) { io(window); }
};

// Follows a Leave, from both ends: all that the sender gave to UCX has arrived, and nothing more
// will. An end closes only after both, since an adapter takes a packet for a closed connection as
// an error.
struct Quiet {
  static constexpr uint16_t kType = 417;
  void fields(auto& /*io*/) {}
};

struct Ping {
  static constexpr uint16_t kType = 415;
  bool answer = false;
  void fields(auto& io) { io(answer); }
};

// ---- Between a daemon and a rank's memory worker, for windows without a key ----

struct MemoryHeader {
  uint64_t cookie = 0;
  uint32_t rank = 0;
  uint64_t ticket = 0;
  uint64_t address = 0;
  uint64_t bytes_to_read = 0;
  void fields(auto& io) { io(cookie, rank, ticket, address, bytes_to_read); }
};

// ---- On the channel between a rank and its daemon ----

struct DefineGroup {
  static constexpr uint16_t kType = 420;
  uint64_t group = 0;
  std::vector<uint32_t> members;  // world ranks
  uint64_t tag = 0;
  void fields(auto& io) { io(group, members, tag); }
};

struct ForgetGroup {
  static constexpr uint16_t kType = 421;
  uint64_t group = 0;
  void fields(auto& io) { io(group); }
};

// Describes an operation, which then runs at each Start with its handle.
struct Prepare {
  static constexpr uint16_t kType = 422;
  uint64_t handle = 0;  // chosen by the rank
  bool once = false;    // its first Start also releases it
  uint64_t group = 0;   // of a collective
  Operation operation;
  Window send;  // each from its blocks' first byte to their last
  Window recv;
  void fields(auto& io) { io(handle, once, group, operation, send, recv); }
};

// The answer is one Completed.
struct Start {
  static constexpr uint16_t kType = 425;
  uint64_t handle = 0;
  uint64_t ticket = 0;  // chosen by the rank
  OperationId id;
  // Gives the pending send with this id another buffer. One of the two then ends as withdrawn: the
  // old one, unless its bytes have begun to move.
  bool replaces = false;
  // It only tells ranks that another operation has landed, and is not counted.
  bool confirms = false;
  // The ticket of the Start that comes next. This one begins when that has completed, and is
  // withdrawn with it.
  uint64_t after = 0;
  void fields(auto& io) { io(handle, ticket, id, replaces, confirms, after); }
};

// What has been started still completes.
struct Release {
  static constexpr uint16_t kType = 426;
  uint64_t handle = 0;
  void fields(auto& io) { io(handle); }
};

struct Completed {
  static constexpr uint16_t kType = 423;
  uint64_t ticket = 0;
  bool withdrawn = false;  // nothing was moved
  uint64_t length = 0;     // of a message that was received, even if its buffer was shorter
  void fields(auto& io) { io(ticket, withdrawn, length); }
};

// Asks whether a pending send or receive has met its other half. If it has not and `withdraw` is
// set, it completes; else the answer is a Standing. A send may be withdrawn only when no receive
// for it can come, since its peer has heard of it.
struct Inquiry {
  static constexpr uint16_t kType = 427;
  uint64_t ticket = 0;
  OperationId id;
  Kind kind = Kind::send;
  bool withdraw = false;
  void fields(auto& io) { io(ticket, id, kind, withdraw); }
};

// For a rank that has not posted a collective which the node's other ranks have long completed. It
// may only be late, or it may have given that call to the host MPI.
struct Overdue {
  static constexpr uint16_t kType = 429;
  uint64_t group_tag = 0;
  uint64_t sequence = 0;
  void fields(auto& io) { io(group_tag, sequence); }
};

struct Standing {
  static constexpr uint16_t kType = 428;
  uint64_t ticket = 0;
  bool matched = false;
  void fields(auto& io) { io(ticket, matched); }
};

// Sent empty as a question, and filled in as its answer.
struct RankCounters {
  static constexpr uint16_t kType = 424;
  uint64_t operations = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  uint64_t bytes_sent = 0;
  uint64_t notifications = 0;
  uint64_t bytes_unstaged = 0;      // these two are parts of what was read and written
  uint64_t bytes_unregistered = 0;  // on a direct path, yet served by the rank's thread
  void fields(auto& io) {
    io(operations, bytes_read, bytes_written, bytes_sent, notifications, bytes_unstaged,
       bytes_unregistered);
  }
};

// ---- On both kinds of channel ----

inline constexpr uint32_t kDaemonRank = UINT32_MAX - 1;
inline constexpr uint32_t kEchoType = UINT32_MAX;
inline constexpr size_t kFragmentBytes = size_t{127} << 10;
inline constexpr size_t kLargeFragmentBytes = 8192;  // dearer to copy than to send alone

// A piece of a notification.
struct Fragment {
  static constexpr uint16_t kType = 430;
  uint32_t source = 0;
  uint32_t destination = 0;
  uint32_t type = 0;
  uint64_t bytes_to_follow = 0;
  std::string_view payload;
  void fields(auto& io) { io(source, destination, type, bytes_to_follow); }
};

// The destination has the oldest fragment that `source` has in flight to it. An echo stands for
// one.
struct Receipt {
  static constexpr uint16_t kType = 431;
  uint32_t source = 0;
  uint32_t destination = 0;
  void fields(auto& io) { io(source, destination); }
};

// The sender's last word. The other end says Quiet once it has everything.
struct Leave {
  static constexpr uint16_t kType = 432;
  uint64_t chunks_sent = 0;  // these travel beside the channel and may come later
  void fields(auto& io) { io(chunks_sent); }
};

// ---- On the channel between daemons. A stream is one flow's bytes from one daemon to another.
// ----

struct StreamId {
  OperationId operation;
  uint64_t tag = 0;
  void fields(auto& io) { io(operation, tag); }
};

// The sender can deliver the first `chunks` chunks without waiting for any rank.
struct Offer {
  static constexpr uint16_t kType = 440;
  StreamId stream;
  uint64_t signature = 0;
  uint64_t bytes = 0;  // of the whole stream
  uint64_t chunks = 0;
  uint64_t chunk_bytes = 0;
  void fields(auto& io) { io(stream, signature, bytes, chunks, chunk_bytes); }
};

// The receiver has had buffers for the first `chunks` chunks.
struct Grant {
  static constexpr uint16_t kType = 441;
  StreamId stream;
  uint64_t chunks = 0;
  // The rank that wants them has yet to post. Ordinary grants follow once it has.
  bool is_early = false;
  void fields(auto& io) { io(stream, chunks, is_early); }
};

// A small chunk, which travels with whatever else is ready for the peer.
struct InlineChunk {
  static constexpr uint16_t kType = 442;
  StreamId stream;
  uint64_t index = 0;
  std::string_view payload;
  void fields(auto& io) { io(stream, index); }
};

// A rank has posted a send. The Offer for its stream has gone before.
struct Announcement {
  static constexpr uint16_t kType = 443;
  OperationId id;
  uint64_t length = 0;
  void fields(auto& io) { io(id, length); }
};

struct ChunkHeader {
  uint64_t cookie = 0;
  uint32_t sender = 0;
  StreamId stream;
  uint64_t index = 0;
  void fields(auto& io) { io(cookie, sender, stream, index); }
};

}  // namespace dpuo
