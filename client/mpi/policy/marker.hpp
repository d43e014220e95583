#pragma once

#include <array>
#include <cstring>
#include <optional>

#include "common/operation/operation.hpp"

namespace dpuo::mpi {

// What an offloaded send puts into the host MPI in place of its bytes, so that the host still does
// all matching. Its size is a whole number of any basic type, and one that programs rarely send.
struct Marker {
  // What both ranks know of a message without its marker.
  struct Context {
    uint64_t secret;
    uint64_t communicator;
    uint32_t to;  // a world rank
    int tag;
  };

  // `number` is the count of earlier messages with this envelope if `counted`, and else any that
  // the sender has not used.
  static Marker make(const Context& context, uint32_t from, uint64_t length, bool counted,
                     uint64_t number) {
    Marker marker{0, length, number, from, counted ? 1U : 0U};
    marker.seal = marker.seal_for(context);
    return marker;
  }

  // Nothing if these bytes are an ordinary message.
  static std::optional<Marker> read(const Context& context, const void* bytes) {
    Marker marker;
    std::memcpy(static_cast<void*>(&marker), bytes, sizeof marker);
    return marker.seal == marker.seal_for(context) ? std::optional(marker) : std::nullopt;
  }

  // For where the context is not known yet. Ours are unsealed once they have served.
  static bool seems_to_be_at(const void* bytes) {
    Marker marker;
    std::memcpy(static_cast<void*>(&marker), bytes, sizeof marker);
    return marker.sign == kSign && marker.seal != 0;
  }

  // The payload's name among the daemons.
  [[nodiscard]] OperationId id(const Context& context) const {
    return message_id(context.communicator, from, context.to,
                      counted != 0 ? context.tag : UINT64_MAX, number);
  }

  // It covers the envelope, so a program that passes on stale memory sends no valid marker.
  [[nodiscard]] uint64_t seal_for(const Context& context) const {
    uint64_t hash = context.secret;
    for (const uint64_t value : {id(context).group, static_cast<uint64_t>(context.tag),
                                 uint64_t{counted}, number, length}) {
      hash = mix(hash, value);
    }
    return hash;
  }

  static constexpr uint64_t kSign = 0x8f3a'61d7'c25e'94b0;  // arbitrary

  uint64_t seal = 0;
  uint64_t length = 0;
  uint64_t number = 0;
  uint32_t from = 0;  // a world rank
  uint32_t counted = 0;
  uint64_t sign = kSign;
  std::array<char, 168> padding{};
};

static_assert(sizeof(Marker) == 208);

}  // namespace dpuo::mpi
