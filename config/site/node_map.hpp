#pragma once

#include <string>
#include <vector>

#include "common/text/name_index.hpp"

namespace dpuo {

class TomlTable;

struct SiteDpu {
  std::string name;
  std::string control;  // from the host to its agent
  std::string fabric;   // from ranks and peers to its daemons
  std::string pci;      // as the host sees it; may be empty
  friend bool operator==(const SiteDpu&, const SiteDpu&) = default;
};

struct SiteNode {
  std::string host;
  std::vector<SiteDpu> dpus;
  friend bool operator==(const SiteNode&, const SiteNode&) = default;
};

// As "0000:3b:00.0", where the domain may be left out. Throws Errc::invalid.
std::string full_pci_address(const std::string& text);

// Which host has which DPUs: the [[nodes]] tables of the site config.
class NodeMap {
 public:
  static NodeMap read(const TomlTable& top);

  [[nodiscard]] const std::vector<SiteNode>& nodes() const { return nodes_; }
  // Null if no table lists the host.
  [[nodiscard]] const SiteNode* find(std::string_view host) const;
  [[nodiscard]] bool is_dpu(std::string_view name) const { return dpus_.find(name).has_value(); }
  [[nodiscard]] size_t dpu_count() const { return dpu_count_; }

 private:
  void add(const TomlTable& table);

  std::vector<SiteNode> nodes_;
  NameIndex hosts_;  // to the position in nodes_
  NameIndex dpus_;   // to its host's position
  std::vector<size_t> lines_;
  size_t dpu_count_ = 0;
};

}  // namespace dpuo
