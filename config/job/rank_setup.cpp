#include "config/job/rank_setup.hpp"

#include "common/sys/file.hpp"
#include "common/sys/headroom.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "common/wire/message.hpp"
#include "config/job/launcher_call.hpp"
#include "config/job/node_setup.hpp"

namespace dpuo {
namespace {

constexpr size_t kMinKeyBytes = 16;
constexpr size_t kMaxKeyBytes = 4096;

bool is_from_launcher(const std::string& endpoint_file) {
  return endpoint_file.starts_with(std::string(kJobsFolder) + "/");
}

std::optional<std::string> own_job_folder() {
  const auto endpoints = endpoint_file_from_environment();
  if (endpoints && is_from_launcher(*endpoints)) return parent_folder(parent_folder(*endpoints));
  // Under advise there are no daemons, and so no endpoint file.
  const auto options = rank_options();
  const auto job = parse_number(get_variable("SLURM_JOB_ID").value_or(""));
  if (!options || !options->advise || !job) return std::nullopt;
  return sformat("{}/{}", kJobsFolder, *job);
}

void start_if_deferred(const std::string& folder) {
  // The launcher gives up first, whatever the site's timeout is.
  constexpr std::chrono::seconds kAnswerTime{330};
  if (!file_exists(folder + "/" + kDeferredFileName)) return;
  try {
    call_launcher(kStartSocket, to_frame(StartDeferred{folder}), kAnswerTime).expect(Done::kType);
  } catch (const Error& error) {
    fail(Errc::unreachable, "{}: {}", host_name(), error.what());
  }
}

// A job that requires the DPU may as well try.
void check_room_if_preferred() {
  const std::optional<Options> options = rank_options();
  if (!options || options->mode != Mode::prefer) return;
  try {
    check_headroom();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", host_name(), error.what());
  }
}

NodeSetup read_node_file(const std::string& folder) {
  const std::string path = folder + "/" + kNodeFileName;
  if (!file_exists(path)) {
    fail(Errc::not_found,
         "{}: no daemons were started for this node ({} is missing). Ask an administrator to run "
         "`dpu-offload doctor` there; in a container, mount what `dpu-offload container-mounts` "
         "prints",
         host_name(), path);
  }
  return read_frame_file(path).as<NodeSetup>();
}

NodeSetup node_from_file(const std::string& path) {
  NodeSetup node{.host = host_name()};
  const EndpointFile file = EndpointFile::load(path);
  const HostEndpoints* own = file.find_host(node.host);
  if (own == nullptr) fail(Errc::not_found, "{} lists no DPU for host {}", path, node.host);
  for (const DpuEndpoint& dpu : own->dpus) node.dpus.push_back({dpu});
  return node;
}

NodeSetup node_from_variables() {
  const auto address = get_variable(kAddressVariable);
  const auto port_text = get_variable(kPortVariable);
  if (!address || !port_text) {
    fail(Errc::not_found,
         "{}: no DPU is configured. Start the job with --dpu-offload, or set {}, or {} and {}",
         host_name(), kFileVariable, kAddressVariable, kPortVariable);
  }
  const uint64_t number = parse_number(*port_text).value_or(0);
  if (number < 1 || number > UINT16_MAX) {
    fail(Errc::invalid, "{}={} is not a port", kPortVariable, in_quotes(*port_text));
  }
  const auto port = static_cast<uint16_t>(number);
  return {.host = host_name(), .dpus = {{{*address, *address, {port}, {port}}}}};
}

RankEndpoint endpoint_on(const NodeSetup& node, uint32_t local_rank, std::string secret,
                         std::string_view cards = {}) {
  const ServiceProcess process = choose_process(node, local_rank, own_cpus());
  ucx::OwnDpu card{.count = static_cast<uint32_t>(node.dpus.size())};
  while (&node.dpus[card.index].endpoint != process.dpu) ++card.index;
  if (const auto keys = split(cards, '\n'); card.index < keys.size()) card.pci = keys[card.index];
  return {.host = node.host,
          .dpu = process.dpu->name,
          .address = process.dpu->address,
          .port = process.dpu->rank_ports[process.index],
          .process = process.index,
          .secret = std::move(secret),
          .ucx = node.ucx,
          .card = card};
}

}  // namespace

std::optional<Options> rank_options() {
  const auto text = get_variable(kOptionsVariable);
  if (!text) return std::nullopt;
  Options options = parse_options(*text);
  if (options.off) return std::nullopt;
  options.mode = options.advise ? Mode::prefer : options.mode.value_or(Mode::require);
  options.min_size_is_builtin = !options.min_size || (get_variable(kBuiltinMinSizeVariable) &&
                                                      options.min_size == kDefaultMinSize);
  options.min_size = options.min_size.value_or(kDefaultMinSize);
  return options;
}

Profile rank_profile() {
  const std::optional<std::string> folder = own_job_folder();
  if (!folder) return {};
  const std::string path = *folder + "/" + kProfileFileName;
  return file_exists(path) ? read_frame_file(path).as<Profile>() : Profile{};
}

RankEndpoint find_rank_endpoint(uint32_t local_rank) {
  if (const auto reason = get_variable(kUnavailableVariable)) {
    throw Error(Errc::unreachable, *reason);
  }
  check_room_if_preferred();
  // The files win over the address variables, which mpirun may have copied from another node.
  const auto path = endpoint_file_from_environment();
  if (!path || !is_from_launcher(*path)) {
    const NodeSetup node = path ? node_from_file(*path) : node_from_variables();
    return endpoint_on(node, local_rank, read_user_key());
  }
  const std::string folder = parent_folder(*path);
  start_if_deferred(folder);
  const NodeSetup node = read_node_file(folder);
  if (!node.service.empty()) {
    fail(Errc::invalid, "{}: this step runs the site's service {}, which this library cannot use",
         node.host, node.service);
  }
  const std::string cards = folder + "/" + kCardsFileName;
  return endpoint_on(node, local_rank, read_file(folder + "/" + kSecretFileName, kMaxKeyBytes),
                     file_exists(cards) ? read_file(cards, kMaxKeyBytes) : "");
}

std::optional<uint32_t> local_rank_from_environment() {
  // mpirun's first: its ranks also inherit the SLURM_LOCALID of the step that holds them.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    const auto number = parse_number(get_variable(name).value_or(""));
    if (number && *number <= UINT32_MAX) return static_cast<uint32_t>(*number);
  }
  return std::nullopt;
}

std::optional<std::string> endpoint_file_from_environment() {
  auto first = get_variable(kFileVariable);
  auto second = get_variable(kSecondFileVariable);
  // Beside a site's service, the launcher leaves the first to that service's own library.
  return !first || (second && is_from_launcher(*first) && is_from_launcher(*second)) ? second
                                                                                     : first;
}

std::string user_key_path() {
  if (const auto path = get_variable(kKeyFileVariable)) return *path;
  const auto home = get_variable("HOME");
  if (!home) fail(Errc::not_found, "set {} or HOME to say where your key is", kKeyFileVariable);
  return *home + "/.config/dpu-offload/key";
}

std::string read_user_key() {
  const std::string path = user_key_path();
  if (!file_exists(path)) {
    fail(Errc::not_found, "{}: there is no key at {}; make one with `dpu-offload key new {}`",
         host_name(), path, path);
  }
  std::string key(trim(read_private_file(path, kMaxKeyBytes)));
  if (key.size() < kMinKeyBytes) {
    fail(Errc::invalid, "the key in {} is shorter than {} bytes", path, kMinKeyBytes);
  }
  return key;
}

}  // namespace dpuo
