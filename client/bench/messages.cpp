// What the interposer adds to messages between rank 0 and the last rank, which must be on another
// node. Each call is timed alone, through the interposer and past it in turn, so that the network's
// noise cancels in the medians.
#include <array>
#include <cstdio>

#include "client/bench/commands.hpp"
#include "client/bench/library.hpp"
#include "client/bench/timing.hpp"
#include "common/sys/error.hpp"

namespace dpuo::bench {
namespace {

using Times = std::array<std::vector<double>, 2>;  // by Mode

constexpr int kSmallRounds = 20000;
constexpr int kLargeRounds = 300;
constexpr int kLargeBytes = 128 << 10;

void time_into(Times& times, Mode mode, const auto& call) {
  const double begin = now();
  call();
  times[static_cast<size_t>(mode)].push_back(now() - begin);
}

void in_turns(int rounds, const auto& round) {
  for (int i = 0; i < 2 * rounds; ++i) round((i + i / 2) % 2 == 0 ? Mode::host : Mode::offload);
}

void print_times(const Settings& settings, const char* name, const Times& times) {
  if (world_rank() != 0) return;
  const double host = median(times[0]);
  const double through = median(times[1]);
  std::printf(settings.csv ? "%s,%.3f,%.3f,%.3f\n" : "%-22s%12.3f%12.3f%12.3f\n", name, host,
              through, through - host);
}

void time_small(const Settings& settings, MPI_Comm comm, int other) {
  Times send;
  Times isend;
  Times recv;
  Times irecv;
  double value = 0;
  in_turns(kSmallRounds, [&](Mode mode) {
    const int tag = tag_of(mode);
    MPI_Request request = MPI_REQUEST_NULL;
    const auto send_two = [&] {
      time_into(send, mode, [&] {
        DPUO_MPI(mode, MPI_Send)(&value, 1, MPI_DOUBLE, other, tag, comm);
      });
      time_into(isend, mode, [&] {
        DPUO_MPI(mode, MPI_Isend)(&value, 1, MPI_DOUBLE, other, tag, comm, &request);
        DPUO_MPI(mode, MPI_Wait)(&request, MPI_STATUS_IGNORE);
      });
      DPUO_MPI(Mode::host, MPI_Send)(nullptr, 0, MPI_BYTE, other, 0, comm);
    };
    if (world_rank() == 0) send_two();
    // Once the third message is here, so are the two that are timed.
    DPUO_MPI(Mode::host, MPI_Recv)(nullptr, 0, MPI_BYTE, other, 0, comm, MPI_STATUS_IGNORE);
    time_into(recv, mode, [&] {
      DPUO_MPI(mode, MPI_Recv)(&value, 1, MPI_DOUBLE, other, tag, comm, MPI_STATUS_IGNORE);
    });
    time_into(irecv, mode, [&] {
      DPUO_MPI(mode, MPI_Irecv)(&value, 1, MPI_DOUBLE, other, tag, comm, &request);
      DPUO_MPI(mode, MPI_Wait)(&request, MPI_STATUS_IGNORE);
    });
    if (world_rank() != 0) send_two();
  });
  print_times(settings, "send", send);
  print_times(settings, "isend+wait", isend);
  print_times(settings, "recv", recv);
  print_times(settings, "irecv+wait", irecv);
}

// The other rank stays asleep meanwhile, in case it shares this one's core.
void time_posts(const Settings& settings, MPI_Comm comm, int other, bool persistent) {
  std::vector<char> out(kLargeBytes);
  std::vector<char> in(kLargeBytes);
  std::array<std::array<MPI_Request, 2>, 2> requests{};
  const auto make = [&](Mode mode, size_t i) {
    MPI_Request* request = &requests[static_cast<size_t>(mode)][i];
    const auto call = [&](auto function, char* buffer) {
      function(buffer, kLargeBytes, MPI_BYTE, other, tag_of(mode), comm, request);
    };
    if (i == 0) {
      call(persistent ? DPUO_MPI(mode, MPI_Recv_init) : DPUO_MPI(mode, MPI_Irecv), in.data());
    } else {
      call(persistent ? DPUO_MPI(mode, MPI_Send_init) : DPUO_MPI(mode, MPI_Isend), out.data());
    }
  };
  for (const Mode mode : {Mode::host, Mode::offload}) {
    for (size_t i = 0; persistent && i < 2; ++i) make(mode, i);
  }
  std::array<Times, 2> posts;
  in_turns(kLargeRounds, [&](Mode mode) {
    auto& pair = requests[static_cast<size_t>(mode)];
    if (world_rank() != 0) sleep_until(now() + 1000);
    for (size_t i = 0; i < pair.size(); ++i) {
      time_into(posts[i], mode, [&] {
        if (!persistent) return make(mode, i);
        DPUO_MPI(mode, MPI_Start)(&pair[i]);
      });
    }
    for (MPI_Request& request : pair) DPUO_MPI(mode, MPI_Wait)(&request, MPI_STATUS_IGNORE);
  });
  for (const Mode mode : {Mode::host, Mode::offload}) {
    for (MPI_Request& request : requests[static_cast<size_t>(mode)]) {
      if (persistent) DPUO_MPI(mode, MPI_Request_free)(&request);
    }
  }
  print_times(settings, persistent ? "start of recv_init" : "post of irecv", posts[0]);
  print_times(settings, persistent ? "start of send_init" : "post of isend", posts[1]);
}

}  // namespace

void messages(const Settings& settings) {
  if (world_size() < 2) fail(Errc::invalid, "messages needs two ranks, on two nodes");
  const int last = world_size() - 1;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);  // a little slower to look up than the world
  if (world_rank() == 0) {
    std::printf(settings.csv ? "%s,%s,%s,%s\n" : "%-22s%12s%12s%12s\n", "operation", "host_us",
                "through_us", "added_us");
  }
  if (world_rank() == 0 || world_rank() == last) {
    time_small(settings, comm, last - world_rank());
    for (const bool persistent : {false, true}) {
      time_posts(settings, comm, last - world_rank(), persistent);
    }
  }
  MPI_Comm_free(&comm);
}

}  // namespace dpuo::bench
