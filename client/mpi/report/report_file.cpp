#include "client/mpi/report/report_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/sys/crypto.hpp"
#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"
#include "common/sys/file.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxFieldBytes = 128;
constexpr std::chrono::seconds kTimeToWrite{10};

// A job's name is the user's text, and must lead to no other folder.
std::string as_part_of_a_name(const std::string& value) {
  std::string part = value.empty() ? "none" : value.substr(0, kMaxFieldBytes);
  for (char& c : part) {
    if (c == '/' || static_cast<unsigned char>(c) < ' ') c = '_';
  }
  if (part.front() == '.') part.front() = '_';
  return part;
}

void write_in_place(const std::string& path, std::string_view content) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file) fail_errno("open");
  write_all(file.get(), content, kTimeToWrite);
}

// Unlike replace_file, it leaves a new file's mode to the umask and the folder.
void write_and_rename(const std::string& path, std::string_view content) {
  const std::string draft = parent_folder(path) + "/.dpu-offload-" + to_hex(random_bytes(8));
  Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) fail_errno("open");
  try {
    struct stat before {};
    if (stat(path.c_str(), &before) == 0) fchmod(file.get(), before.st_mode & ACCESSPERMS);
    write_all(file.get(), content, kTimeToWrite);
    // NFS tells of a full disk only now.
    if (close(file.release()) != 0) fail_errno("close");
    if (rename(draft.c_str(), path.c_str()) != 0) fail_errno("rename");
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

StepNames StepNames::from_environment() {
  const auto job = get_variable("SLURM_JOB_ID");
  return {job.value_or(""), get_variable("SLURM_JOB_NAME").value_or(""),
          get_variable("SLURM_STEP_ID").value_or(job ? "batch" : "")};
}

std::string fill_in_fields(std::string_view pattern, const StepNames& names) {
  std::string path;
  while (!pattern.empty()) {
    const std::string_view next = pattern.substr(0, 2);
    const std::string* value = nullptr;
    if (next == "%j") value = &names.job;
    if (next == "%x") value = &names.job_name;
    if (next == "%s") value = &names.step;
    path += value != nullptr ? as_part_of_a_name(*value) : std::string(1, next.front());
    pattern.remove_prefix(value != nullptr || next == "%%" ? 2 : 1);
  }
  return path;
}

ReportFile::ReportFile(const std::string& path) {
  std::error_code error;
  path_ = std::filesystem::absolute(path, error);
  if (error) path_ = path;
  struct stat status {};
  const bool is_new_or_ours =
      lstat(path_.c_str(), &status) != 0 ||
      (S_ISREG(status.st_mode) && status.st_uid == geteuid() && access(path_.c_str(), W_OK) == 0);
  // The program may yet make a folder that is missing.
  is_replaceable_ =
      is_new_or_ours && (access(parent_folder(path_).c_str(), W_OK) == 0 || errno == ENOENT);
}

void ReportFile::write(std::string_view content) const {
  is_replaceable_ ? write_and_rename(path_, content) : write_in_place(path_, content);
}

}  // namespace dpuo::mpi
