#include "launcher/protocol/plugin_arguments.hpp"

#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {

PluginArguments parse_plugin_arguments(const std::vector<std::string>& words) {
  constexpr std::string_view kConfig = "config=";
  PluginArguments parsed;
  for (const std::string_view word : words) {
    if (word.starts_with("config=/")) {
      parsed.config_path = word.substr(kConfig.size());
    } else if (word == "default=on" || word == "default=off" || word == "default=advise") {
      parsed.default_on = word != "default=off";
      parsed.default_options = word == "default=advise" ? "advise" : "";
    } else {
      parsed.error =
          sformat("plugstack.conf gives the plugin {}; valid: config=/PATH, default=on|off|advise",
                  in_quotes(word));
    }
  }
  return parsed;
}

}  // namespace dpuo::launcher
