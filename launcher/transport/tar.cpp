#include "launcher/transport/tar.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/sys/fd.hpp"
#include "common/sys/process.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {

namespace {

// Not with --directory, which reads backslashes in the folder's name.
std::optional<std::string> run_tar(const std::vector<std::string>& arguments,
                                   const std::string& folder, int input, int output) {
  constexpr size_t kShownLines = 3;
  constexpr int kFileChanged = 1;  // as it was read, which is no reason to lose the others
  Command command{.argv = {"tar", "--file=-", "--blocking-factor=128"},
                  .fds = {input, output, -1, -1},
                  .prepare = [&] { return chdir(folder.c_str()) == 0; },
                  .program = find_program("tar", kSystemPath)};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  const CommandResult result = run_command(command, Deadline::never(), 4096);
  const int status = result.status.value_or(0);
  if (WIFEXITED(status) && WEXITSTATUS(status) <= kFileChanged) return std::nullopt;
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(result.output), '\n')) {
    if (line.empty() || line.starts_with("tar: Exiting") || lines.size() == kShownLines) continue;
    lines.emplace_back(line);
  }
  return lines.empty() ? "tar " + describe_status(status) : join(lines, "; ");
}

}  // namespace

std::optional<std::string> pack(const Packing& packing, int archive) {
  std::string names;
  for (const std::string& path : packing.paths) names += path + '\0';
  const Fd list = checked_fd(memfd_create("list", MFD_CLOEXEC), "memfd_create");
  write_all(list.get(), names, Deadline::never());
  lseek(list.get(), 0, SEEK_SET);
  std::vector<std::string> arguments{"--create", "--format=posix", "--sparse", "--mode=u+rwX,ug-s"};
  if (packing.follow_links) arguments.emplace_back("--dereference");
  if (packing.may_vanish) arguments.emplace_back("--ignore-failed-read");
  arguments.insert(arguments.end(), {"--no-recursion", "--null", "--files-from=-"});
  return run_tar(arguments, packing.folder, list.get(), archive);
}

std::optional<std::string> unpack_into(const std::string& folder, int archive, bool keep_times) {
  std::vector<std::string> arguments{"--extract", "--no-same-owner", "--no-same-permissions",
                                     "--warning=no-timestamp"};
  if (!keep_times) arguments.emplace_back("--touch");
  return run_tar(arguments, folder, archive, -1);
}

}  // namespace dpuo::launcher
