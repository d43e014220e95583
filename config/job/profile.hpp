#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What a site has measured of both routes, on full nodes.
namespace dpuo {

struct Profile {
  static constexpr uint16_t kType = 117;

  // Times are in nanoseconds, from a post to the end of its wait.
  struct Row {
    std::string kind;    // as in Traits::name; "send" for an exchange of messages
    uint64_t bytes = 0;  // of the message, or of one block
    uint64_t host_alone = 0;
    uint64_t dpu_alone = 0;
    // With computation between the two that takes as long as `host_alone`.
    uint64_t host_beside = 0;
    uint64_t dpu_beside = 0;
    void fields(auto& io) { io(kind, bytes, host_alone, dpu_alone, host_beside, dpu_beside); }
    bool operator==(const Row&) const = default;
  };

  std::vector<Row> rows;
  void fields(auto& io) { io(rows); }
};

}  // namespace dpuo
