#include "config/site/agent_config.hpp"
#include "config/site/profile_file.hpp"
#include "config/site/site_config.hpp"
#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  try {
    SiteConfig::parse(input, "input");
  } catch (const Error&) {
    try {
      AgentConfig::parse(input, "input");
    } catch (const Error&) {
      parse_profile(input, "input");
    }
  }
}
