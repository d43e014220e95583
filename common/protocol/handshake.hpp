#pragma once

#include <cstdint>
#include <string>

#include "common/wire/wire.hpp"

// How a rank or a peer gets in, on a plain socket, before UCX sees a byte of it:
//   Hello -> Challenge -> Proof -> Welcome
// A rank proves the job's secret and a peer the session's key. The daemon proves the same in
// return.
namespace dpuo {

inline constexpr size_t kMaxHandshakeBytes = 4096;

// Of all that follows the handshake, and of how ranks choose between DPU and host.
inline constexpr uint16_t kDataProtocol = 3;

// For a peer that tells only that number: "release 1.1.0", or "a later release".
std::string release_of_protocol(uint16_t protocol);

struct Versions {
  std::string release;
  uint32_t ucx_major = 0;
  uint32_t ucx_minor = 0;
  uint16_t protocol = 1;  // travels last in a message, since version 1 did not send it
  void fields(auto& io) { io(release, ucx_major, ucx_minor); }

  static Versions ours();
  [[nodiscard]] std::string text() const;
};

// Throws Errc::version, with both named, if the two are known not to work together.
void check_versions(const Versions& ours, const Versions& theirs);

struct Hello {
  static constexpr uint16_t kType = 401;
  Versions versions;
  std::string nonce;
  uint64_t session = 0;  // a peer's; 0 from a rank
  uint32_t service = 0;  // a peer's index in that session
  void fields(auto& io) {
    io(versions, nonce, session, service);
    io.appended(versions.protocol);
  }
};

struct Challenge {
  static constexpr uint16_t kType = 402;
  Versions versions;
  std::string nonce;
  void fields(auto& io) {
    io(versions, nonce);
    io.appended(versions.protocol);
  }
};

struct Proof {
  static constexpr uint16_t kType = 403;
  std::string digest;
  void fields(auto& io) { io(digest); }
};

// A service process, as its peers reach it.
struct Service {
  uint64_t id = 0;  // random: tells service processes apart whatever their addresses
  std::string dpu;
  std::string address;  // numeric
  uint16_t port = 0;
  void fields(auto& io) { io(id, dpu, address, port); }
};

struct Welcome {
  static constexpr uint16_t kType = 404;
  std::string digest;
  Service service;            // without an address, peers use the one that the rank used
  std::string memory_domain;  // see ucx::shared_memory_domain()
  int32_t pid = 0;            // the daemon's, for a rank in the same domain
  void fields(auto& io) { io(digest, service, memory_domain, pid); }
};

// What both ends of one handshake derive from the key.
struct Digests {
  Digests() = default;
  Digests(const std::string& key, const Hello& hello, const Challenge& challenge);

  // Hides the session's key on its way to the daemon, or reveals it again.
  [[nodiscard]] std::string masked(std::string session_key) const;

  std::string caller;
  std::string daemon;
  std::string mask;
};

// Public, and names the session to peers. Never 0.
uint64_t session_id(const std::string& session_key);
// Secret, and marks the session's active messages.
uint64_t session_cookie(const std::string& session_key);

}  // namespace dpuo
