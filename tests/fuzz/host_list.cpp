#include "common/text/host_list.hpp"

#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  constexpr size_t kLimit = 2000;
  const std::vector<std::string> hosts = expand_host_list(input, kLimit);
  require(hosts.size() <= kLimit);
  for (const std::string& host : hosts) must_succeed([&] { check_host_name(host); });
}
