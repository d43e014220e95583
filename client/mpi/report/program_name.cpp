#include "client/mpi/report/program_name.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/sys/fd.hpp"
#include "common/sys/file.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxCommandLineBytes = 8192;

// The lists have spaces between their options.
struct Interpreter {
  std::string_view name;
  std::string_view with_value;  // the next word is no script
  std::string_view with_code;   // there is no script, and the words after it are not ours to record
};

constexpr Interpreter kInterpreters[] = {
    {"python", "-W -X -rc -mpe -vt -prof -profile", "-c"},
    {"pypy", "-W -X --jit", "-c"},
    {"julia", "-t --threads -p --procs -J --sysimage -L --load -C --cpu-target", "-e -E"},
    {"R", "-g --encoding", "-e"},
    {"perl", "-I", "-e -E"},
    {"ruby", "-I -r -C", "-e"},
    {"lua", "-l", "-e"},
    {"tclsh", "-encoding", ""},
    {"octave-cli", "-p --path", ""},
    {"java", "-cp -classpath --class-path -p --module-path", ""},
};

// As "python3.12" or "python3.13t".
bool is_release_of(std::string_view program, std::string_view name) {
  return program == name ||
         (program.starts_with(name) && program[name.size()] >= '0' && program[name.size()] <= '9');
}

// Also at the end of a cluster, as in "-uc".
bool is_among(std::string_view option, std::string_view list) {
  return std::ranges::any_of(split(list, ' '), [&](std::string_view listed) {
    return option == listed ||
           (listed.size() == 2 && option.size() == 3 && option[1] != '-' && option[2] == listed[1]);
  });
}

std::string_view script_of(const Interpreter& interpreter,
                           const std::vector<std::string_view>& words) {
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word.starts_with("--file=")) return file_name(word.substr(word.find('=') + 1));
    // These modules only run the script that follows.
    if (word == "mpi4py" || word.starts_with("mpi4py.") || word == "cProfile") continue;
    if (!word.starts_with('-')) return file_name(word);
    if (word == "-" || word == "--eval" || word == "--args" ||
        is_among(word, interpreter.with_code) ||
        is_among(word.substr(0, 2), interpreter.with_code)) {
      break;
    }
    if (is_among(word, interpreter.with_value)) ++i;
  }
  return {};
}

}  // namespace

std::string program_name(const std::vector<std::string_view>& words) {
  const std::string_view program = words.empty() ? "" : file_name(words.front());
  for (const Interpreter& interpreter : kInterpreters) {
    if (!is_release_of(program, interpreter.name)) continue;
    const std::string_view script = script_of(interpreter, words);
    if (!script.empty()) return std::string(script);
  }
  return std::string(program);
}

std::string own_program_name() {
  std::array<char, kMaxCommandLineBytes> line{};
  const Fd file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  const ssize_t length = file ? read(file.get(), line.data(), line.size()) : 0;
  std::vector<std::string_view> words =
      split({line.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))}, '\0');
  words.front() = program_invocation_short_name;
  return program_name(words);
}

}  // namespace dpuo::mpi
