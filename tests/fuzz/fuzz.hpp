#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "common/wire/message.hpp"

namespace dpuo::fuzz {

// Each target defines this. An Error is a refusal, and so a right answer; any other exception, a
// failed require(), a sanitizer's report or a run over the time or memory limit is a finding.
void run(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

// For what must not be refused.
template <class Body>
void must_succeed(Body body) noexcept {
  body();
}

// Whatever decodes must encode to something that decodes to the same.
template <class Message>
void check_codec(std::string_view body) {
  const std::string once = wire::encode(wire::decode<Message>(body));
  must_succeed([&] { require(wire::encode(wire::decode<Message>(once)) == once); });
}

template <class... Messages>
void check_codec_of(const Frame& frame) {
  ((frame.type == Messages::kType ? check_codec<Messages>(frame.body) : void()), ...);
}

}  // namespace dpuo::fuzz
