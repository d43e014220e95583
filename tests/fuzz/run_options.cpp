// --dpu-run and its companions, one on each line.
#include "common/sys/process.hpp"
#include "common/text/text.hpp"
#include "config/job/run_request.hpp"
#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  const std::vector<std::string_view> lines = split(input, '\n');
  const auto line = [&](size_t i) {
    return i < lines.size() ? std::optional<std::string>(lines[i]) : std::nullopt;
  };
  const RunRequest request = parse_run_options({*line(0), line(1), line(2), line(3), line(4)});
  must_succeed([&] {
    require(split_words(shell_words(request.words)) == request.words);
    for (const std::string& word : request.words) fill_fields(word, {});
  });
}
