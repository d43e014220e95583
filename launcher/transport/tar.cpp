#include "launcher/transport/tar.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "common/text/text.hpp"

namespace dpuo::launcher {

std::optional<std::string> run_tar(const std::vector<std::string>& arguments, int input, int output,
                                   std::function<bool()> prepare) {
  constexpr size_t kShownLines = 3;
  constexpr int kFileChanged = 1;  // as it was read, which is no reason to lose the others
  Command command{.argv = {"tar", "--file=-", "--blocking-factor=128"},
                  .fds = {input, output, -1, -1},
                  .prepare = std::move(prepare),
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

std::optional<std::string> unpack_into(const std::string& folder, int archive, bool keep_times) {
  std::vector<std::string> arguments{"--extract", "--no-same-owner", "--no-same-permissions",
                                     "--warning=no-timestamp"};
  if (!keep_times) arguments.emplace_back("--touch");
  // Not --directory, which reads backslashes in the name.
  return run_tar(arguments, archive, -1, [&] { return chdir(folder.c_str()) == 0; });
}

}  // namespace dpuo::launcher
