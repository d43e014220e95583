#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/wire/message.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

using namespace std::chrono_literals;

TEST(File, ReadingHasALimitAndNeverWaits) {
  const TemporaryFolder folder;
  const std::string path = folder.write("five", "12345");
  EXPECT_EQ(read_file(path, 5), "12345");
  EXPECT_TRUE(fails_with("limit of 4", [&] { read_file(path, 4); }));
  ASSERT_EQ(mkfifo((folder.path() + "/fifo").c_str(), 0600), 0);
  EXPECT_TRUE(fails_with("not a regular file", [&] { read_file(folder.path() + "/fifo", 9); }));
}

TEST(File, LinesAreAppendedWholeOrNotAtAll) {
  const TemporaryFolder folder;
  const std::string path = folder.write("log", "one\nhal");
  const Fd file(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  append_lines(file.get(), "two\n");
  EXPECT_EQ(read_file(path, 99), "one\nhal\ntwo\n");

  // A limit on the size cuts a write short as a full disk does.
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{15, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  const auto refused = fails_with("cannot write", [&] { append_lines(file.get(), "three\n"); });
  setrlimit(RLIMIT_FSIZE, &usual);
  (void)signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  append_lines(file.get(), "four\n");
  EXPECT_EQ(read_file(path, 99), "one\nhal\ntwo\nfour\n");
}

TEST(File, APrivateFileMayNotBeOpenToOthers) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_private_file(folder.write("key", "k", 0400), 9), "k");
  for (const mode_t mode : {0640, 0604, 0620}) {
    EXPECT_TRUE(
        fails_with("chmod 600", [&] { read_private_file(folder.write("key", "k", mode), 9); }));
  }
}

TEST(File, CreatingNeverOverwritesAndRemovingFollowsNoLink) {
  const TemporaryFolder folder;
  const std::string kept = folder.write("kept/file", "old");
  EXPECT_TRUE(fails_with("file exists", [&] { create_file(kept, "new", 0600); }));
  folder.write("doomed/file", "");
  ASSERT_EQ(symlink("../kept", (folder.path() + "/doomed/link").c_str()), 0);
  remove_tree(folder.path() + "/doomed");
  EXPECT_EQ(list_folder(folder.path()), std::vector<std::string>{"kept"});
  EXPECT_EQ(read_file(kept, 9), "old");
}

TEST(Socket, WaitsEndAtTheDeadlineOrWithThePeer) {
  std::pair<Fd, Fd> ends = socket_pair();
  EXPECT_TRUE(fails_with("no answer", [&] { receive_frame(ends.first.get(), 10ms); }));
  EXPECT_TRUE(fails_with("timed out",
                         [&] { write_all(ends.second.get(), std::string(8 << 20, 0), 10ms); }));
  ends.first.reset();
  EXPECT_THROW(receive_frame(ends.second.get(), Deadline::never()), Error);
  EXPECT_THROW(write_all(ends.second.get(), "no SIGPIPE", Deadline::never()), Error);
}

TEST(Socket, ABusyPortAndAClosedOneAreNamed) {
  Fd listener = tcp_listen("127.0.0.1", 0);
  const uint16_t port = local_port(listener.get());
  EXPECT_TRUE(fails_with("already in use", [&] { tcp_listen("127.0.0.1", port); }));
  EXPECT_EQ(peer_address(tcp_connect("127.0.0.1", port, 30s).get()), "127.0.0.1");
  listener.reset();
  EXPECT_TRUE(fails_with("connection refused", [&] { tcp_connect("127.0.0.1", port, 30s); }));
  EXPECT_EQ(host_port("fd00::1", 7), "[fd00::1]:7");
}

TEST(Process, AChildGetsOnlyWhatItIsGiven) {
  const Fd leaky(fcntl(STDERR_FILENO, F_DUPFD, 40));
  const CommandResult result =
      run_command({.argv = {"/bin/sh", "-c", "echo $A-$HOME; test ! -e /proc/$$/fd/40"},
                   .environment = {{"A", "a"}}},
                  30s);
  EXPECT_EQ(result.output, "a-\n");
  EXPECT_TRUE(result.succeeded());
}

TEST(Process, FailuresAreTold) {
  EXPECT_TRUE(
      fails_with("cannot run /no/such: no such file", [] { spawn({.argv = {"/no/such"}}); }));
  EXPECT_TRUE(fails_with("did not finish", [] {
    run_command({.argv = {"/bin/sleep", "600"}}, 20ms);
  }));
  EXPECT_EQ(describe_status(*run_command({.argv = {"/bin/sh", "-c", "exit 3"}}, 30s).status),
            "exited with status 3");
}

TEST(Process, ShellWordsStayText) {
  const std::string line = shell_words({"printf", "[%s]", "a b", "'; echo $(id) `id`", ""});
  EXPECT_EQ(run_command({.argv = {"/bin/sh", "-c", line}}, 30s).output,
            "[a b]['; echo $(id) `id`][]");
}

}  // namespace
}  // namespace dpuo
