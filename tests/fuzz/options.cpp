#include "config/job/options.hpp"

#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  const Options options = parse_options(input);
  must_succeed([&] { require(parse_options(to_string(options)) == options); });
}
