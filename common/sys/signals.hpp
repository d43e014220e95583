#pragma once

#include <csignal>
#include <initializer_list>

#include "common/sys/fd.hpp"

namespace dpuo {

// A signalfd that gets these signals in place of their usual action. For the main thread only.
Fd catch_signals(std::initializer_list<int> numbers);

// A thread that starts while one of these lives takes no signal that is meant for the process.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

}  // namespace dpuo
