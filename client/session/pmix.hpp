#pragma once

#include <dpu_offload.h>

#include <memory>

namespace dpuo::client {

// This process as a client of PMIx, from construction to destruction.
class Pmix {
 public:
  Pmix();
  ~Pmix();
  Pmix(const Pmix&) = delete;
  Pmix& operator=(const Pmix&) = delete;

  // Valid as long as this object.
  [[nodiscard]] dpuo_bootstrap bootstrap() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dpuo::client
