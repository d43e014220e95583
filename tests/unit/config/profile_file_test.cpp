#include "config/site/profile_file.hpp"

#include "config/site/site_config.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

std::string times(const std::string& kind, const std::string& bytes,
                  const std::string& last = "dpu_beside_ns = 4") {
  return sformat(
      "[[times]]\nkind = '{}'\nbytes = {}\nhost_alone_ns = 1\ndpu_alone_ns = 2\n"
      "host_beside_ns = 3\n{}\n",
      kind, bytes, last);
}

Profile profile_of(const std::string& text) {
  return parse_profile("version = 1\n" + text, "p");
}

TEST(ProfileFile, RowsComeSortedWithEachTimeInItsPlace) {
  const Profile profile = profile_of(times("send", "'1M'") + times("Send", "65536") +
                                     times("bcast", "7", "dpu_beside_ns = 9_000_000_000"));
  const std::vector<Profile::Row> expected{{"bcast", 7, 1, 2, 3, 9'000'000'000},
                                           {"send", 65536, 1, 2, 3, 4},
                                           {"send", 1 << 20, 1, 2, 3, 4}};
  EXPECT_EQ(profile.rows, expected);
}

TEST(ProfileFile, ErrorsGiveFileLineAndCause) {
  std::string too_many;
  for (size_t i = 1; i <= kMaxProfileRows + 1; ++i) too_many += times("send", std::to_string(i));
  const Settings cases{
      {"", "p:1: the file has no [[times]] table"},
      {times("ialltoall", "1"), "p:3: kind cannot be \"ialltoall\"; valid: alltoall, "},
      {times("recv", "1"), "p:3: kind cannot be"},
      {times("send", "0"), "p:4: bytes must be a size"},
      {times("send", "1", ""), "p:2: [[times]] needs the key dpu_beside_ns"},
      {times("send", "1", "dpu_beside_us = 4"), "p:8: unknown key \"dpu_beside_us\""},
      {times("send", "1", "dpu_beside_ns = 0"), "p:8: dpu_beside_ns must be a whole number from 1"},
      {times("send", "1", "dpu_beside_ns = 1.5"), "p:8: dpu_beside_ns must be a whole number"},
      {times("send", "1024") + times("send", "'1K'"), "p:11: send of 1024 bytes is listed twice"},
      {too_many, "a profile is limited to 1024 [[times]]"}};
  for (const auto& one : cases) EXPECT_TRUE(fails_with(one.second, [&] { profile_of(one.first); }));
  EXPECT_TRUE(fails_with("p:1: version 2 is unknown", [] { parse_profile("version = 2", "p"); }));
}

TEST(ProfileFile, TheSiteConfigNamesIt) {
  SiteConfig site;
  EXPECT_TRUE(site.load_profile().rows.empty());
  site.profile_file = DPUO_SOURCE_DIR "/config/samples/profile.toml";
  EXPECT_EQ(site.load_profile().rows.size(), 2U);
  site.profile_file = "/no/such/profile.toml";
  EXPECT_TRUE(fails_with("/no/such/profile.toml", [&] { return site.load_profile(); }));
}

}  // namespace
}  // namespace dpuo
