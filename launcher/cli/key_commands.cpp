#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "config/site/site_config.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/output.hpp"
#include "launcher/transport/keys.hpp"

namespace dpuo::launcher {
namespace {

std::string host_key_file(const std::vector<Key>& masters, const std::string& host) {
  std::vector<Key> keys;
  keys.reserve(masters.size());
  for (const Key& master : masters) keys.push_back(derive_host_key(master, host));
  return format_keys(keys);
}

}  // namespace

int make_key(const std::string& path) {
  make_folders(parent_folder(path), 0755);
  create_file(path, format_keys({new_key()}), 0600);
  return 0;
}

int derive_key(const std::string& master_path, const std::string& host) {
  print(host_key_file(load_keys(master_path), host));
  return 0;
}

int init_site(const NodesTable& nodes, const std::string& folder) {
  const std::string config_path = folder + "/site.toml";
  const std::string master_path = folder + "/master.key";
  const std::string keys_folder = folder + "/keys";
  const std::string text = write_site_config(nodes);
  SiteConfig site;
  try {
    site = SiteConfig::parse(text, "");
  } catch (const Error& error) {
    // The file and line mean nothing to somebody who gave options.
    const std::string_view message = error.what();
    throw Error(error.code(), std::string(message.substr(message.find(' ') + 1)));
  }
  if (file_exists(config_path)) {
    fail(Errc::invalid,
         "{} exists. Edit it, and give a new host its key with `dpu-offload key derive`",
         config_path);
  }

  // The config comes last, so that a run that failed can be repeated.
  if (!file_exists(master_path)) make_key(master_path);
  const std::vector<Key> masters = load_keys(master_path);
  make_folders(keys_folder, 0700);
  for (const SiteNode& node : site.map.nodes()) {
    replace_file(sformat("{}/{}.key", keys_folder, node.host), host_key_file(masters, node.host),
                 0600);
  }
  create_file(config_path, text, 0644);

  print(
      sformat("Wrote {0} for {1} hosts, and their keys.\n"
              "Next:\n"
              "  1. Copy {0} to {2} on every host.\n"
              "  2. Copy {3}/HOST.key to {4} (root's, mode 600)\n"
              "     on that host and on its DPUs.\n"
              "  3. Keep {5} and {3} away from compute nodes.\n",
              config_path, site.map.nodes().size(), kSiteConfigPath, keys_folder, kHostKeyPath,
              master_path));
  return 0;
}

}  // namespace dpuo::launcher
