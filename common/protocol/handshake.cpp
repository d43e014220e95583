#include "common/protocol/handshake.hpp"

#include <ucp/api/ucp.h>

#include <algorithm>
#include <array>

#include "common/sys/crypto.hpp"
#include "common/sys/error.hpp"
#include "common/sys/version.hpp"
#include "common/wire/wire.hpp"

namespace dpuo {

std::string release_of_protocol(uint16_t protocol) {
  constexpr std::array<const char*, kDataProtocol> kEarlier{"unknown", "1.0.0", "1.1.0"};
  static_assert(kEarlier.back() != nullptr, "name the last release of the previous protocol");
  if (protocol > kDataProtocol) return "a later release";
  return sformat("release {}", protocol < kDataProtocol ? kEarlier[protocol] : release_version());
}

Versions Versions::ours() {
  Versions versions{release_version()};
  versions.protocol = kDataProtocol;
  unsigned patch = 0;
  ucp_get_version(&versions.ucx_major, &versions.ucx_minor, &patch);
  return versions;
}

std::string Versions::text() const {
  return sformat("dpu-offload {} with UCX {}.{}", release, ucx_major, ucx_minor);
}

void check_versions(const Versions& ours, const Versions& theirs) {
  if (ours.protocol != theirs.protocol) {
    fail(Errc::version,
         "dpu-offload {} (data protocol {}) and {} (data protocol {}) cannot work together. "
         "Install one release on all hosts and DPUs",
         ours.release, ours.protocol, theirs.release, theirs.protocol);
  }
  const uint32_t older = std::min(ours.ucx_minor, theirs.ucx_minor);
  const uint32_t newer = std::max(ours.ucx_minor, theirs.ucx_minor);
  // UCX 1.22 cannot unpack the memory keys of 1.18 and older.
  if (ours.ucx_major != theirs.ucx_major || older < 12 || (newer >= 22 && older <= 18)) {
    fail(Errc::version,
         "it runs {}, which cannot work with {} here. Install the same UCX release on both",
         theirs.text(), ours.text());
  }
}

Digests::Digests(const std::string& key, const Hello& hello, const Challenge& challenge) {
  const std::string transcript =
      wire::encode(hello.nonce, hello.session, hello.service, challenge.nonce);
  caller = hmac_sha256(key, "caller" + transcript);
  daemon = hmac_sha256(key, "daemon" + transcript);
  mask = hmac_sha256(key, "mask" + transcript);
}

std::string Digests::masked(std::string session_key) const {
  if (session_key.size() != mask.size()) fail(Errc::protocol, "a session key has the wrong size");
  for (size_t i = 0; i < mask.size(); ++i) {
    session_key[i] = static_cast<char>(session_key[i] ^ mask[i]);
  }
  return session_key;
}

uint64_t session_id(const std::string& session_key) {
  return wire::decode<uint64_t>(hmac_sha256(session_key, "id")) | 1;
}

uint64_t session_cookie(const std::string& session_key) {
  return wire::decode<uint64_t>(hmac_sha256(session_key, "cookie"));
}

}  // namespace dpuo
