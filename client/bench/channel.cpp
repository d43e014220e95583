// dpu-offload-bench channel: notifications between one rank and its daemon.
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "client/bench/settings.hpp"
#include "client/bench/solo.hpp"
#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/sys/log.hpp"
#include "common/text/text.hpp"

namespace dpuo::bench {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

constexpr size_t kWarmUp = 10;
constexpr size_t kMinSamples = 20;
constexpr size_t kBurst = 32;  // messages in one sample of streaming

class Channel {
 public:
  Channel() { context_.on(DPUO_NOTIFY_ECHO, *this); }

  void operator()(uint32_t /*source*/, const void* data, size_t bytes) {
    if (checking_ && std::string_view(static_cast<const char*>(data), bytes) != message_) {
      fail(Errc::system, "the daemon echoed wrong data");
    }
    ++echoes_;
  }

  // Sorted microseconds per message.
  std::vector<double> measure(bool streaming, bool polling, size_t bytes, double seconds) {
    message_.resize(bytes);
    for (size_t i = 0; i < bytes; ++i) message_[i] = static_cast<char>(i % 251);
    const uint64_t counted = context_.counters().notifications;
    const size_t per_sample = streaming ? kBurst : 1;
    std::vector<double> samples;
    const Deadline end(Microseconds(seconds * 1e6));
    // As in ucx_perftest, each sample starts where the last one ended, so no work goes uncounted.
    for (auto start = Clock::now(); samples.size() < kWarmUp + kMinSamples || start < end.at();) {
      checking_ = samples.size() < kWarmUp;
      streaming ? stream(polling) : round_trip(polling);
      const Clock::time_point now = Clock::now();
      samples.push_back(Microseconds(now - std::exchange(start, now)).count() / per_sample);
    }
    last_ = {};
    if (context_.counters().notifications - counted != samples.size() * per_sample) {
      fail(Errc::system, "the daemon did not count every message");
    }
    samples.erase(samples.begin(), samples.begin() + kWarmUp);
    std::sort(samples.begin(), samples.end());
    return samples;
  }

  [[nodiscard]] const char* dpu() const { return context_.service(0).dpu; }

 private:
  dpu_offload::Request send(uint32_t type) {
    return world_.post(dpuo_notify, DPUO_DAEMON, type, message_.data(), message_.size());
  }

  void await(bool polling, dpu_offload::Request& request) {
    while (!request.test()) {
      if (polling || !context_.arm()) continue;
      pollfd entry{context_.fd(), POLLIN, 0};
      poll(&entry, 1, -1);
    }
  }

  void round_trip(bool polling) {
    const uint64_t expected = echoes_ + 1;
    last_ = send(DPUO_NOTIFY_ECHO);  // frees the one before it while this one travels
    await(polling, last_);
    if (echoes_ != expected) fail(Errc::system, "the daemon did not echo");
  }

  void stream(bool polling) {
    std::array<dpu_offload::Request, kBurst> requests;
    for (auto& request : requests) request = send(0);
    await(polling, requests.back());
  }

  dpu_offload::Context context_ = attach_alone();
  dpu_offload::Group world_ = context_.world();
  std::string message_;
  dpu_offload::Request last_;
  uint64_t echoes_ = 0;
  bool checking_ = false;
};

void print_row(const Settings& settings, bool streaming, bool polling, uint64_t bytes,
               const std::vector<double>& samples) {
  const char* test = streaming ? "stream" : "round-trip";
  const char* mode = polling ? "polling" : "event";
  const double median = samples[samples.size() / 2];
  const double p99 = samples[samples.size() * 99 / 100];
  const double rate = static_cast<double>(bytes) * (streaming ? 1 : 2) / median;
  const std::string row =
      settings.csv ? sformat("{},{},{},{:.2f},{:.2f},{:.1f}", test, mode, bytes, median, p99, rate)
                   : sformat("{:<11} {:<8} {:>9} {:>11.1f} {:>11.1f} {:>9.1f}", test, mode,
                             format_bytes(bytes), median, p99, rate);
  std::puts(row.c_str());
  std::fflush(stdout);
}

void run(const Settings& settings) {
#ifndef NDEBUG
  tell_user("this is a debug build; its times mean little");
#endif
  Channel channel;
  if (settings.csv) {
    std::puts("test,mode,bytes,median_us,p99_us,mb_per_s");
  } else {
    std::printf("Between this rank and %s; times are per message.\n", channel.dpu());
    std::puts("test        mode          size   median us      p99 us      MB/s");
  }
  for (const bool streaming : {false, true}) {
    for (const bool polling : {true, false}) {
      for (const uint64_t bytes : settings.channel_sizes) {
        print_row(settings, streaming, polling, bytes,
                  channel.measure(streaming, polling, bytes, settings.channel_seconds));
      }
    }
  }
}

}  // namespace
}  // namespace dpuo::bench

int main(int argc, char** argv) {
  try {
    dpuo::bench::run(dpuo::bench::parse_settings(argc, argv));
  } catch (const std::exception& error) {
    dpuo::tell_user(error.what());
    return 1;
  }
}
