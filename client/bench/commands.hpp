#pragma once

#include "client/bench/settings.hpp"

// Each is collective over MPI_COMM_WORLD, and throws an Error if a result is wrong.
namespace dpuo::bench {

void overlap(const Settings& settings);
void series(const Settings& settings);
void uneven(const Settings& settings);
void pending(const Settings& settings);
void fft(const Settings& settings);
void calls(const Settings& settings);
void messages(const Settings& settings);

}  // namespace dpuo::bench
