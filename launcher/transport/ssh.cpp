#include "launcher/transport/ssh.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "common/sys/error.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> ssh_arguments(const std::string& host, const LinkSettings& link,
                                       Traffic traffic) {
  const SshSettings& ssh = link.ssh;
  std::vector<std::string> argv{find_program("ssh", kSystemPath), "-T", "-a", "-x"};
  const auto option = [&](const std::string& text) { argv.push_back("-o" + text); };
  for (const char* fixed :
       {"BatchMode=yes", "StrictHostKeyChecking=yes", "ControlPath=none", "ClearAllForwardings=yes",
        "ServerAliveInterval=20", "LogLevel=ERROR"}) {
    option(fixed);
  }
  // Both processors have instructions for AES, and none for ssh's first choice.
  if (traffic == Traffic::bulk) {
    option("Ciphers=aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes256-ctr");
  }
  option(sformat("ConnectTimeout={}", link.timeout_s));
  if (!ssh.known_hosts.empty()) option(sformat("UserKnownHostsFile=\"{}\"", ssh.known_hosts));
  if (!ssh.identity_file.empty()) {
    argv.insert(argv.end(), {"-oIdentitiesOnly=yes", "-i", ssh.identity_file});
  }
  argv.insert(argv.end(), {"-l", ssh.user, "-p", std::to_string(ssh.port), "--", host,
                           shell_words(ssh.command)});
  return argv;
}

class SshStream : public Stream {
 public:
  SshStream(Fd socket, Fd errors, pid_t pid)
      : Stream(std::move(socket)), errors_(std::move(errors)), pid_(pid) {}
  ~SshStream() override {
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  size_t read(std::span<char> into) override {
    return explained([&] { return Stream::read(into); });
  }
  size_t write(std::string_view bytes) override {
    return explained([&] { return Stream::write(bytes); });
  }

 private:
  size_t explained(const std::function<size_t()>& transfer) {
    try {
      return transfer();
    } catch (const Error&) {
      wait_for(errors_.get(), POLLRDHUP, 200ms);  // for ssh's last words
      std::string said(4096, '\0');
      const ssize_t got = recv(errors_.get(), said.data(), said.size(), MSG_DONTWAIT);
      if (got <= 0) throw;
      said.resize(static_cast<size_t>(got));
      std::erase_if(said, [](char c) { return c == '\r'; });
      std::replace(said.begin(), said.end(), '\n', ' ');
      throw Error(Errc::closed, std::string(trim(said)));
    }
  }

  Fd errors_;
  pid_t pid_;
};

}  // namespace

std::unique_ptr<Stream> ssh_connect(const std::string& host, const LinkSettings& link,
                                    Traffic traffic) {
  std::pair<Fd, Fd> data = socket_pair();
  std::pair<Fd, Fd> errors = socket_pair();
  const pid_t pid = spawn({.argv = ssh_arguments(host, link, traffic),
                           .environment = {{"PATH", kSystemPath}},
                           .fds = {data.second.get(), data.second.get(), errors.second.get(), -1}});
  return std::make_unique<SshStream>(std::move(data.first), std::move(errors.first), pid);
}

}  // namespace dpuo::launcher
