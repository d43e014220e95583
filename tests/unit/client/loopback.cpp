#include "tests/unit/client/loopback.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#include <barrier>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>

#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/socket.hpp"

namespace dpuo::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxLogBytes = 1 << 20;

ucs_log_func_rc_t fail_on_warning(const char* file, unsigned line, const char* /*function*/,
                                  ucs_log_level_t level,
                                  const ucs_log_component_config_t* /*component*/,
                                  const char* format, va_list /*arguments*/) {
  if (level <= UCS_LOG_LEVEL_WARN)
    ADD_FAILURE_AT(file, static_cast<int>(line)) << "UCX: " << format;
  return UCS_LOG_FUNC_RC_CONTINUE;
}

pid_t spawn_daemon(std::vector<std::string> words, const std::string& name,
                   const std::string& log) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // setpriv keeps a test that crashes from leaving daemons behind.
  words.insert(words.begin(), {"setpriv", "--pdeathsig=KILL"});
  words.insert(words.end(), {"--pool=8M", "--dpu", name});
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  pid_t pid = 0;
  errno = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  if (errno != 0) fail_errno("cannot start a daemon");
  posix_spawn_file_actions_destroy(&actions);
  return pid;
}

uint16_t await_port(const std::string& log) {
  const std::string ready = "is ready at 127.0.0.1:";
  for (const Deadline deadline(30s); !deadline.passed(); std::this_thread::sleep_for(2ms)) {
    const std::string text = read_file(log, kMaxLogBytes);
    if (contains(text, ready)) return std::stoi(text.substr(text.find(ready) + ready.size()));
  }
  fail(Errc::timeout, "a daemon did not start: {}", read_file(log, kMaxLogBytes));
}

struct Meeting {
  explicit Meeting(uint32_t size) : barrier(size), records(size) {}
  std::barrier<> barrier;
  std::vector<const void*> records;
};

struct Seat {
  Meeting* meeting;
  uint32_t rank;
};

int allgather(const void* send, void* recv, size_t bytes, void* arg) {
  const Seat& seat = *static_cast<Seat*>(arg);
  seat.meeting->records[seat.rank] = send;
  seat.meeting->barrier.arrive_and_wait();
  for (size_t rank = 0; rank < seat.meeting->records.size(); ++rank) {
    std::memcpy(static_cast<char*>(recv) + rank * bytes, seat.meeting->records[rank], bytes);
  }
  seat.meeting->barrier.arrive_and_wait();
  return 0;
}

}  // namespace

Loopback::Loopback() : folder_(testing::TempDir() + "dpuo-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) fail_errno("mkdtemp");
  create_file(folder_ + "/key", "a key for nothing but this test", 0600);
  setenv("DPU_OFFLOAD_KEY_FILE", (folder_ + "/key").c_str(), 1);
  setenv("DPU_OFFLOAD_SERVER_ADDR", "127.0.0.1", 1);
  setenv("DPU_OFFLOAD_SERVER_PORT", "0", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  unsetenv("OFFLOAD_CONFIG_FILE_PATH");
  // Never popped: that would take off the library's own handler, which lies above ours.
  static std::once_flag once;
  std::call_once(once, ucs_log_push_handler, fail_on_warning);
}

Loopback::~Loopback() {
  for (const Daemon& daemon : daemons_) {
    if (daemon.pid == 0) continue;
    // In this order: a late SIGCONT would cancel the stop that the leak check at exit waits for.
    kill(daemon.pid, SIGCONT);
    kill(daemon.pid, SIGTERM);
    int status = -1;
    waitpid(daemon.pid, &status, 0);
    const std::string log = read_file(daemon.log, kMaxLogBytes);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(!contains(log, "UCX  WARN") && !contains(log, "UCX  ERROR"));
    if (HasFailure()) std::fputs(log.c_str(), stderr);
  }
  remove_tree(folder_);
}

void Loopback::start(size_t count, const std::vector<std::string>& command) {
  std::string file = "# Format version: 1\n" + host_name();
  for (size_t index = 0; index < count; ++index) {
    const std::string name = sformat("bf{}", index);
    Daemon& daemon = daemons_.emplace_back(Daemon{.log = folder_ + "/" + name});
    create_file(daemon.log, "", 0600);
    daemon.pid = spawn_daemon(command, name, daemon.log);
    daemon.port = await_port(daemon.log);
    file += sformat(",{0}:127.0.0.1:{1}:{1}", name, daemon.port);
  }
  create_file(folder_ + "/endpoints", file + "\n", 0600);
  setenv("OFFLOAD_CONFIG_FILE_PATH", (folder_ + "/endpoints").c_str(), 1);
}

void Loopback::spawn(uint32_t size, const std::function<void(const dpuo_bootstrap&)>& rank) {
  Meeting meeting(size);
  std::vector<std::thread> threads;
  threads.reserve(size);
  for (uint32_t index = 0; index < size; ++index) {
    threads.emplace_back([&, index] {
      Seat seat{&meeting, index};
      EXPECT_EQ(error_of([&] { rank({index, size, index, allgather, &seat}); }), "") << index;
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void Loopback::run(uint32_t size, const std::function<void(const Context&, const Group&)>& rank) {
  spawn(size, [&](const dpuo_bootstrap& bootstrap) {
    const Context context(&bootstrap);
    rank(context, context.world());
  });
}

int Loopback::signal(size_t daemon, int number) {
  const pid_t pid = daemons_[daemon].pid;
  kill(pid, number);
  if (number == SIGCONT) return 0;
  int status = 0;
  waitpid(pid, &status, WUNTRACED);
  if (!WIFSTOPPED(status)) daemons_[daemon].pid = 0;
  return status;
}

uint64_t Loopback::memory_of(size_t daemon, const std::string& field) const {
  const std::string text = read_file(sformat("/proc/{}/status", daemons_[daemon].pid), 1 << 16);
  return std::stoull(text.substr(text.find(field + ":") + field.size() + 1)) << 10;
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
    return "";
  } catch (const dpu_offload::Error& error) {
    return sformat("{}: {}", static_cast<int>(error.status()), error.what());
  }
}

}  // namespace dpuo::test

#ifdef __SANITIZE_THREAD__
// OpenSSL guards its tables with atomics, which the sanitizer cannot see in a library built without
// it.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "called_from_lib:libcrypto.so\n";
}
#endif

#ifdef __SANITIZE_ADDRESS__
// ASan checks a send's buffer only after the call, when the operation may rightly be over.
extern "C" __attribute__((visibility("default"))) const char* __asan_default_options() {
  return "intercept_send=0";
}
#endif
