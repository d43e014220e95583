#pragma once

#include <string>

#include "config/v1/endpoint_file.hpp"

// Makes the text of a site config.
namespace dpuo {

// The values of one [[nodes]] table; an empty list leaves its key out.
struct NodesTable {
  std::string hosts;
  std::vector<std::string> dpus;
  std::vector<std::string> control;
  std::vector<std::string> fabric;
};

std::string write_site_config(const NodesTable& nodes);

// The same hosts, DPUs, addresses and number of processes as the v1 file has.
std::string import_site_config(const EndpointFile& file);

}  // namespace dpuo
