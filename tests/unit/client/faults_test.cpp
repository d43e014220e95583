#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <latch>

#include "common/protocol/messages.hpp"
#include "common/sys/crypto.hpp"
#include "common/sys/file.hpp"
#include "common/sys/socket.hpp"
#include "tests/unit/client/loopback.hpp"
#include "tests/unit/data/post.hpp"

namespace {
thread_local bool out_of_timers = false;
}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" __attribute__((visibility("default"))) int timerfd_create(int clock,
                                                                     int flags) noexcept {
  if (!out_of_timers) return static_cast<int>(syscall(SYS_timerfd_create, clock, flags));
  errno = EMFILE;
  return -1;
}

namespace dpuo::test {
namespace {

using namespace std::chrono_literals;

class Faults : public Loopback {
 protected:
  static void expect_working(uint32_t size) {
    Scenario scenario(Kind::alltoall, size, 300000, false, 1);
    run(size, [&](const Context& context, const Group& world) {
      post(world, scenario).wait();
      EXPECT_TRUE(scenario.is_right(world.rank()));
      EXPECT_EQ(context.counters().operations, 1U);
    });
  }

  // Every rank of three must get an error that names bf2, which is sent `number` in mid-transfer.
  void expect_loss(int number) {
    start(3);
    Scenario scenario(Kind::alltoall, 3, 8 << 20, false, 1);
    std::latch warm(3);
    run(3, [&](const Context& /*context*/, const Group& world) {
      post(world, scenario).wait();
      warm.arrive_and_wait();
      const std::string error = error_of([&] {
        for (bool first = true;; first = false) {
          Request request = post(world, scenario);
          if (first && world.rank() == 0) signal(2, number);
          request.wait();
        }
      });
      EXPECT_TRUE(error.starts_with("-6: ") && contains(error, "daemon on bf2")) << error;
      EXPECT_EQ(error_of([&] { post(world, scenario).wait(); }), error);
    });
    expect_working(2);
  }

  static void expect_refusal(uint32_t size, const std::string& start, const std::string& part) {
    spawn(size, [&](const dpuo_bootstrap& bootstrap) {
      const std::string error = error_of([&] { const Context context(&bootstrap); });
      EXPECT_TRUE(error.starts_with(start) && contains(error, part)) << error;
    });
  }

  [[nodiscard]] Fd connect() const { return tcp_connect("127.0.0.1", daemons_[0].port, 30s); }
};

std::string refusal(const Fd& socket) {
  return receive_frame(socket.get(), 30s).as<Failure>().message;
}

TEST_F(Faults, ACrashedDaemonIsNamedOnEveryRank) {
  expect_loss(SIGKILL);
}

TEST_F(Faults, AStoppedDaemonIsNamedOnEveryRank) {
  expect_loss(SIGTERM);
}

TEST_F(Faults, AFrozenDaemonIsNamedOnEveryRank) {
  // Under cross-memory attach the rank would end instead, and the test with it.
  setenv("DPU_OFFLOAD_MEMORY_PATH", "thread", 1);
  expect_loss(SIGSTOP);
  unsetenv("DPU_OFFLOAD_MEMORY_PATH");
}

TEST_F(Faults, AllRanksLearnOfTheOneWithoutADaemon) {
  start(2);
  signal(1, SIGKILL);
  expect_refusal(3, "-2: ", "cannot attach to the daemon on bf1");
  expect_working(1);
}

TEST_F(Faults, AllRanksLearnOfTheOneWithoutDescriptors) {
  start(1);
  spawn(3, [&](const dpuo_bootstrap& bootstrap) {
    out_of_timers = bootstrap.rank == 2;
    const std::string error = error_of([&] { const Context context(&bootstrap); });
    EXPECT_TRUE(contains(error, "timerfd: too many open files")) << error;
  });
  expect_working(2);
}

TEST_F(Faults, AWrongSecretIsRefused) {
  start(1);
  replace_file(folder_ + "/key", "the key of somebody else", 0600);
  expect_refusal(2, "-3: ", "wrong secret");
}

TEST_F(Faults, RanksThatDisagreeGetAnError) {
  start(2);
  run(2, [&](const Context& /*context*/, const Group& world) {
    std::vector<char> buffer(200);
    const std::string error = error_of([&] {
      for (;;) world.post(dpuo_ibcast, buffer.data(), 100 + world.rank(), 0).wait();
    });
    EXPECT_TRUE(contains(error, "the ranks disagree")) << error;
  });
  expect_working(2);
}

TEST_F(Faults, FinalizingWithAPendingCollectiveFailsTheOthers) {
  start(2);
  std::latch posted(1);
  run(3, [&](const Context& /*context*/, const Group& world) {
    static std::array<uint32_t, 3> values;
    dpuo_request* request = nullptr;
    uint32_t* value = &values.at(world.rank());
    if (world.rank() == 2) return posted.wait();
    dpuo_iallreduce(world.get(), DPUO_IN_PLACE, value, 1, DPUO_UINT32, DPUO_SUM, &request);
    if (world.rank() == 0) return;
    if (request != nullptr) dpuo_wait(request, -1);
    EXPECT_TRUE(contains(dpuo_last_error(), "bf0 lost rank 0: it was finalized"))
        << dpuo_last_error();
    posted.count_down();
  });
}

TEST_F(Faults, JunkAndIdleConnectionsDisturbNothing) {
  start(2);
  std::vector<Fd> idle(300);
  for (Fd& socket : idle) socket = connect();
  const std::string hello = frame_bytes(to_frame(Hello{Versions::ours(), "nonce"}));
  for (const std::string& junk :
       {std::string("GET / HTTP/1.0\r\n\r\n"), random_bytes(5000), hello.substr(0, 20),
        hello + hello, hello.substr(0, 8) + "\xff\xff\xff\xff", frame_bytes(to_frame(Join{}))}) {
    idle.push_back(connect());
    write_all(idle.back().get(), junk, 30s);
  }
  expect_working(2);
}

TEST_F(Faults, SigtermEndsADaemonCleanlyBesideAThreadThatUcxStartedFirst) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer holds a signal's handler back while its thread is in read()";
#endif
  // The thread of UCX's monitoring file system stays only if it can watch its socket's folder.
  setenv("UCX_VFS_SOCK_PATH", (folder_ + "/vfs.sock").c_str(), 1);
  start(1);
  unsetenv("UCX_VFS_SOCK_PATH");
  const pid_t pid = daemons_[0].pid;
  if (!contains(read_file(sformat("/proc/{}/maps", pid), 1 << 20), "libucs_fuse")) {
    GTEST_SKIP() << "this UCX has no monitoring file system";
  }
  // A new thread blocks all signals until it first runs.
  const auto takes_signals = [&](const std::string& thread) {
    return contains(read_file(sformat("/proc/{}/task/{}/status", pid, thread), 1 << 16),
                    "SigBlk:\t0000000000000000");
  };
  const Deadline deadline(30s);
  while (std::ranges::none_of(list_folder(sformat("/proc/{}/task", pid)), takes_signals)) {
    ASSERT_FALSE(deadline.passed());
  }
  EXPECT_EQ(signal(0, SIGTERM), 0);
}

TEST_F(Faults, APeerWithoutTheSessionsKeyIsRefused) {
  start(1);
  const Fd socket = connect();
  send_message(socket.get(), Hello{Versions::ours(), "nonce", 12345, 1}, 30s);
  EXPECT_TRUE(contains(refusal(socket), "does not serve these ranks"));
}

TEST_F(Faults, AProofIsGoodForOneConnectionOnly) {
  start(1);
  const Hello hello{Versions::ours(), "nonce"};
  const Fd first = connect();
  const Fd second = connect();
  for (const Fd* socket : {&first, &second}) send_message(socket->get(), hello, 30s);
  const Digests digests(read_file(folder_ + "/key", 100), hello,
                        receive_message<Challenge>(first.get(), 30s));
  receive_message<Challenge>(second.get(), 30s);
  for (const Fd* socket : {&first, &second})
    send_message(socket->get(), Proof{digests.caller}, 30s);
  EXPECT_EQ(receive_message<Welcome>(first.get(), 30s).digest, digests.daemon);
  EXPECT_TRUE(contains(refusal(second), "wrong secret"));
}

TEST_F(Faults, OtherVersionsAreRefusedWithBothNamed) {
  start(1);
  Fd socket = connect();
  const Hello hello{{"0.9.0", 1, 11, kDataProtocol}, "nonce"};
  std::string bytes = frame_bytes(to_frame(hello));
  bytes[4] = 9;
  write_all(socket.get(), bytes, 30s);
  std::string message = refusal(socket);
  EXPECT_TRUE(contains(message, "protocol version 9") && contains(message, "speaks version 1"));

  socket = connect();
  send_message(socket.get(), hello, 30s);
  const Digests digests(read_file(folder_ + "/key", 100), hello,
                        receive_message<Challenge>(socket.get(), 30s));
  send_message(socket.get(), Proof{digests.caller}, 30s);
  message = refusal(socket);
  EXPECT_TRUE(contains(message, "0.9.0 with UCX 1.11") &&
              contains(message, Versions::ours().text()))
      << message;
}

TEST_F(Faults, AnEarlierDataProtocolIsRefusedWithBothNamed) {
  start(1);
  const Fd socket = connect();
  Hello hello{Versions::ours(), "nonce"};
  hello.versions.release = "1.1.0";
  hello.versions.protocol = 2;
  send_message(socket.get(), hello, 30s);
  const Digests digests(read_file(folder_ + "/key", 100), hello,
                        receive_message<Challenge>(socket.get(), 30s));
  send_message(socket.get(), Proof{digests.caller}, 30s);
  const std::string message = refusal(socket);
  EXPECT_TRUE(
      contains(message, sformat("(data protocol {}) and 1.1.0 (data protocol 2)", kDataProtocol)))
      << message;
}

TEST(Versions, OnlyKnownBadPairsOfUcxAreRefused) {
  EXPECT_NO_THROW(check_versions({"1.0.0", 1, 13}, {"1.1.0", 1, 18}));
  EXPECT_THROW(check_versions({"1.0.0", 1, 22}, {"1.0.0", 1, 18}), Error);
  EXPECT_THROW(check_versions({"1.0.0", 1, 13}, {"1.0.0", 1, 22}), Error);
  EXPECT_THROW(check_versions({"1.0.0", 1, 20}, {"1.0.0", 2, 20}), Error);
}

TEST(Versions, AGreetingOfReleaseOneIsReadAndRefusedWithBothNamed) {
  const std::string release_one = wire::encode(std::string("1.0.0"), 1U, 18U, std::string(32, 'n'));
  for (const Versions& theirs :
       {wire::decode<Challenge>(release_one).versions,
        wire::decode<Hello>(release_one + wire::encode(uint64_t{0}, 0U)).versions}) {
    try {
      check_versions(Versions::ours(), theirs);
      ADD_FAILURE() << "it was accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::version);
      EXPECT_TRUE(contains(
          error.what(), sformat("(data protocol {}) and 1.0.0 (data protocol 1)", kDataProtocol)));
    }
  }
  // Release 1.0.0 reads the start of ours, and skips the rest.
  EXPECT_TRUE(
      wire::encode(Challenge{{"1.0.0", 1, 18, 2}, std::string(32, 'n')}).starts_with(release_one));
}

}  // namespace
}  // namespace dpuo::test
