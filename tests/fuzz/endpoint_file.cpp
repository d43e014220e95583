#include "config/v1/endpoint_file.hpp"

#include "config/site/site_config.hpp"
#include "config/site/site_writer.hpp"
#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  looks_like_endpoint_file(input);
  const EndpointFile file = EndpointFile::parse(input, "input");
  must_succeed([&] {
    require(EndpointFile::parse(format_endpoint_file(file.hosts()), "again").hosts() ==
            file.hosts());
    for (const HostEndpoints& host : file.hosts()) require(file.find_host(host.host) == &host);
  });
  const std::string imported = import_site_config(file);
  must_succeed([&] { SiteConfig::parse(imported, "imported"); });
}
