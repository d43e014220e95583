#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "common/sys/socket.hpp"
#include "launcher/exec/copy.hpp"
#include "launcher/exec/job_output.hpp"
#include "launcher/host/programs/calls.hpp"
#include "launcher/transport/lanes.hpp"
#include "launcher/transport/tar.hpp"
#include "tests/unit/support.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

enum End { kControlEnd, kInputEnd, kOutputEnd };

struct BothEnds {
  std::vector<Fd> host;
  std::vector<Fd> dpu;
};

class LanesTest : public testing::Test {
 protected:
  LanesTest() {
    (void)signal(SIGPIPE, SIG_IGN);
    std::pair<Fd, Fd> ends = socket_pair();
    const auto count = [this](const Envelope&) { ++messages_; };
    host_.emplace(std::make_unique<Stream>(std::move(ends.first)), Lanes::Side::host, 1s, count);
    dpu_.emplace(std::make_unique<Stream>(std::move(ends.second)), Lanes::Side::dpu, 1s, count);
  }

  BothEnds add(uint64_t call, const std::shared_ptr<int>& held = nullptr) {
    BothEnds ends{host_->add_call(call), dpu_->add_call(call, held)};
    for (const auto* side : {&ends.host, &ends.dpu}) {
      for (const Fd& fd : *side) set_nonblocking(fd.get());
    }
    return ends;
  }

  void turn(int times = 1) {
    for (; times > 0; --times) {
      for (auto* lanes : {&host_, &dpu_}) {
        Poller poller;
        (*lanes)->watch(poller);
        poller.wake_by(0s);
        poller.run();
        (*lanes)->check();
      }
    }
  }

  // Returns how much fits while nobody reads.
  size_t fill(const Fd& fd) {
    const std::string chunk(65536, 'x');
    size_t total = 0;
    for (int idle = 0; idle < 20; turn()) {
      const ssize_t sent = write(fd.get(), chunk.data(), chunk.size());
      total += std::max<ssize_t>(sent, 0);
      idle = sent > 0 ? 0 : idle + 1;
    }
    return total;
  }

  std::string read_to_end(const Fd& fd) {
    std::string bytes;
    std::array<char, 50000> chunk{};
    for (const Deadline deadline = 60s; !deadline.passed(); turn()) {
      const ssize_t got = read(fd.get(), chunk.data(), chunk.size());
      if (got == 0) return bytes;
      if (got > 0) bytes.append(chunk.data(), got);
    }
    fail(Errc::timeout, "no end");
  }

  std::optional<Lanes> host_;
  std::optional<Lanes> dpu_;
  int messages_ = 0;
};

TEST_F(LanesTest, AStalledReaderCostsBoundedMemoryAndHoldsUpNothingElse) {
  BothEnds stalled = add(1);
  BothEnds other = add(2);
  const size_t held = fill(stalled.dpu[kOutputEnd]);
  EXPECT_LE(held, Lanes::kWindowBytes + (size_t{512} << 10));

  write_all(other.dpu[kOutputEnd].get(), "free", 1s);
  other.dpu[kOutputEnd].reset();
  EXPECT_EQ(read_to_end(other.host[kOutputEnd]), "free");
  write_all(stalled.dpu[kControlEnd].get(), "exit", 1s);
  stalled.dpu.clear();
  dpu_->send({});
  EXPECT_EQ(read_to_end(stalled.host[kControlEnd]), "exit");
  EXPECT_EQ(messages_, 1);
  EXPECT_EQ(read_to_end(stalled.host[kOutputEnd]), std::string(held, 'x'));
}

TEST_F(LanesTest, AReaderThatLeavesBreaksThePipeAndAnEndedCallIsForgotten) {
  const auto held = std::make_shared<int>();
  BothEnds call = add(1, held);
  call.dpu[kInputEnd].reset();
  turn(5);
  EXPECT_EQ(write(call.host[kInputEnd].get(), "x", 1), -1);
  EXPECT_EQ(errno, EPIPE);
  EXPECT_GT(held.use_count(), 1);
  call.host.clear();
  turn(5);
  EXPECT_TRUE(host_->idle() && dpu_->idle());
  EXPECT_EQ(held.use_count(), 1);
}

TEST_F(LanesTest, ASilentPeerIsGivenUpButAnIdleOneIsNot) {
  const std::vector<Fd> ends = host_->add_call(1);
  for (const Deadline over_patience = 2500ms; !over_patience.passed(); usleep(10'000)) turn();
  EXPECT_TRUE(fails_with("nothing has come for 1 s", [&] {
    for (const Deadline deadline = 60s; !deadline.passed(); usleep(10'000)) host_->check();
  }));
}

TEST(Archives, NoMemberLandsOutsideItsFolder) {
  const TemporaryFolder folder;
  const std::string script = folder.write("make.py", R"(
import io, sys, tarfile
top = sys.argv[1]
with tarfile.open(top + "/archive", "w") as archive:
    def add(name, kind=tarfile.REGTYPE, target=""):
        member = tarfile.TarInfo(name)
        member.type, member.linkname, member.size = kind, target, int(not target)
        archive.addfile(member, io.BytesIO(b"x"))
    add("../outside/dots"), add(top + "/outside/absolute")
    add("up", tarfile.SYMTYPE, "../outside"), add("up/relative-link")
    add("root", tarfile.SYMTYPE, top + "/outside"), add("root/absolute-link")
    add("here", tarfile.SYMTYPE, "."), add("here/again", tarfile.SYMTYPE, ".."), add("again/outside/chain")
    add("hard", tarfile.LNKTYPE, "../outside/old"), add("hard")
    add("good")
)");
  const std::string top = parent_folder(script);
  make_folders(top + "/outside", 0755);
  make_folders(top + "/results", 0755);
  create_file(top + "/outside/old", "old", 0644);
  ASSERT_TRUE(run_command({{"/usr/bin/python3", script, top}}, 60s).succeeded());
  const Fd archive(open((top + "/archive").c_str(), O_RDONLY | O_CLOEXEC));
  EXPECT_TRUE(unpack_into(top + "/results", archive.get(), false).has_value());
  EXPECT_EQ(list_folder(top + "/outside"), std::vector<std::string>{"old"});
  EXPECT_EQ(read_file(top + "/outside/old", 9), "old");
  EXPECT_TRUE(file_exists(top + "/results/good"));
}

TEST(Copies, LandAtTheirOwnPathOrUnderTheirLastName) {
  EXPECT_EQ(landing_path("./bin/server"), "./bin/server");
  EXPECT_EQ(landing_path("../build/server"), "./server");
  EXPECT_EQ(landing_path("a/../../server"), "./server");
  EXPECT_EQ(landing_path(own_place().path + "/bin/server"), "./bin/server");
  EXPECT_EQ(landing_path("/opt/data/"), "./data");
}

TEST(JobOutput, WhatNoStepTakesReachesTheFileWholeAndInOrder) {
  const TemporaryFolder folder;
  const std::string file = folder.write("out", "");
  std::string all;
  {
    JobOutput output(-1);
    output.set_files(file, "");
    for (int i = 0; i < 300'000; ++i) {
      all += sformat("line {}\n", i);
      output.write(i % 2 == 0, sformat("line {}\n", i));
    }
  }
  EXPECT_TRUE(read_file(file, all.size()) == all);
}

TEST(Pairs, AreNumberedByTheDpusOfEarlierNodes) {
  const NodeMap map =
      SiteConfig::parse(
          "version = 1\n[[nodes]]\nhosts = 'a[1-2]'\ndpus = ['{host}-x', '{host}-y']\n"
          "[[nodes]]\nhosts = 'b1'\ndpus = '{host}-x'",
          "f")
          .map;
  EXPECT_EQ(dpus_before(map, "b1,a[1-2]", "a2", 2), 3U);
  EXPECT_EQ(dpus_before(map, "alias[1-3]", "alias3", 2), 4U);
}

}  // namespace
}  // namespace dpuo::launcher
