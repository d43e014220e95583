#include "launcher/host/job.hpp"

#include "common/sys/file.hpp"
#include "common/text/text.hpp"
#include "launcher/host/read_grant.hpp"

namespace dpuo::launcher {
namespace {

void save(const std::string& path, const auto& message, mode_t mode) {
  replace_file(path, frame_bytes(to_frame(message)), mode);
}

}  // namespace

std::string instance_folder(const Job& job, const std::string& name) {
  return job_folder(job.id) + "/" + name;
}

std::shared_ptr<HeldInstance> find_instance(const Job& job, const std::string& folder) {
  for (const auto& entry : job.instances) {
    if (instance_folder(job, entry.first) == folder) return entry.second;
  }
  return nullptr;
}

void save_job(const Job& job) {
  make_folders(job_folder(job.id), 0755);
  const std::string release = job_folder(job.id) + kReleaseName;
  if (!file_exists(release)) replace_file(release, job.release, 0644);
  save(job_folder(job.id) + kRecordName, job, 0600);
}

void save_instance(const Job& job, const HeldInstance& instance) {
  const std::string folder = instance_folder(job, instance.name);
  make_folders(folder, 0755);
  save(folder + kRecordName, instance, 0600);
  if (instance.node.dpus.empty()) return;
  const std::string secret = folder + "/" + kSecretFileName;
  if (!file_exists(secret)) replace_file(secret, instance.secret, 0600);
  grant_reading(secret, job.uid);
  replace_file(folder + "/" + kEndpointFileName, instance.endpoint_file, 0644);
  save(folder + "/" + kNodeFileName, instance.node, 0644);
}

void save_profile(const Job& job, const Profile& profile) {
  const std::string path = job_folder(job.id) + "/" + kProfileFileName;
  // Emptied, never removed: a rank of an earlier step may be about to open it.
  if (!profile.rows.empty() || file_exists(path)) save(path, profile, 0644);
}

void save_deferred(const Job& job, const std::string& name, const Step& step) {
  make_folders(instance_folder(job, name), 0755);
  save(instance_folder(job, name) + "/" + kDeferredFileName, BeginStep{step}, 0600);
}

std::shared_ptr<Job> load_job(uint32_t id) {
  auto job = std::make_shared<Job>(read_frame_file(job_folder(id) + kRecordName).as<Job>());
  job->release = release_of_job(id).value_or("");
  for (const std::string& name : list_folder(job_folder(id))) {
    const std::string deferred = instance_folder(*job, name) + "/" + kDeferredFileName;
    if (file_exists(deferred)) job->deferred[name] = read_frame_file(deferred).as<BeginStep>().step;
    const std::string path = instance_folder(*job, name) + kRecordName;
    if (!file_exists(path)) continue;
    job->instances[name] = std::make_shared<HeldInstance>(read_frame_file(path).as<HeldInstance>());
  }
  return job;
}

}  // namespace dpuo::launcher
