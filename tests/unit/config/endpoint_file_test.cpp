#include "config/v1/endpoint_file.hpp"

#include "config/site/site_config.hpp"
#include "config/site/site_writer.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

constexpr const char* kClean =
    "# Format version: 1\n"
    "c12,c12-dpu:10.9.0.12:700&701:900&901\n"
    "c1.hpc.test,c1-left:10.9.0.1:700:900,c1-right:[fd00::1]:700:900\n";

EndpointFile parse(std::string_view text) {
  return EndpointFile::parse(text, "f");
}

TEST(EndpointFile, ReadsAndWritesEveryField) {
  const EndpointFile file = parse(kClean);
  EXPECT_EQ(file.hosts().at(0),
            (HostEndpoints{"c12", {{"c12-dpu", "10.9.0.12", {700, 701}, {900, 901}}}}));
  EXPECT_EQ(file.hosts().at(1).dpus.at(1).address, "fd00::1");
  EXPECT_EQ(format_endpoint_file(file.hosts()), kClean);
}

TEST(EndpointFile, NamesMatchWholeInAnyCaseAndForm) {
  const EndpointFile file = parse(kClean);
  for (const char* name : {"c1", "C1", "c1.HPC.test", "c1.hpc.test."}) {
    EXPECT_EQ(file.find_host(name), &file.hosts()[1]) << name;
  }
  EXPECT_EQ(file.find_host("c12.any.domain"), file.hosts().data());
  for (const char* name : {"c", "c123", "c1.other.test", ""})
    EXPECT_EQ(file.find_host(name), nullptr) << name;
  EXPECT_EQ(file.find_dpu("C1-RIGHT")->address, "fd00::1");
}

TEST(EndpointFile, AShortNameInTwoDomainsIsAmbiguous) {
  const EndpointFile file = parse("a.x,d1:h:1:2\na.y,d2:h:1:2\n");
  EXPECT_EQ(file.find_host("a.y")->dpus[0].name, "d2");
  EXPECT_TRUE(fails_with("several domains", [&] { (void)file.find_host("a"); }));
}

TEST(EndpointFile, EditorsLeaveTheResultAlone) {
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string_view(kClean)) utf16 += {c, '\0'};
  const std::vector<std::string> variants{
      utf16,
      "\xef\xbb\xbf#format version:1\r\n\r\n\tc12 , c12-dpu : 10.9.0.12 : 700 & 701 : 900&901, # "
      "spare\r\n"
      "c1.hpc.test,c1-left:10.9.0.1:0700:900,c1-right:fd00::1:700:900",
      "c12,c12-dpu:10.9.0.12:700&701:900&901\rc1.hpc.test,c1-left:10.9.0.1:700:900,c1-right:[fd00::"
      "1]:700:900\r"};
  for (const std::string& text : variants) {
    EXPECT_TRUE(looks_like_endpoint_file(text));
    EXPECT_EQ(parse(text).hosts(), parse(kClean).hosts());
  }
  EXPECT_FALSE(looks_like_endpoint_file("# Format version: 1\nversion = 1\n"));
}

TEST(EndpointFile, ErrorsGiveFileLineAndCause) {
  const Settings cases{
      {"a,d:h:1:2\n\nA.dom,e:h:1:2", "f:3: host A.dom is listed twice, first on line 1"},
      {"a,d:h:1:2\nb,d:h:1:2", "f:2: DPU d is listed twice"},
      {"a,d:h:1&3:2", "f:1: d has 2 peer ports but 1 rank ports"},
      {"a,d:h:1:65536", "f:1: \"65536\" is not a port"},
      {"a,d:h:0:2", "f:1: \"0\" is not a port"},
      {"a,d:h:1&2:3&1", "f:1: two processes of d have port 1"},
      {"a,d:h:1", "f:1: \"d:h:1\" is not DPU:ADDRESS"},
      {"a,d::1:2", "f:1: \"\" is not a host name"},
      {"#\na", "f:2: a has no DPU"},
      {"# Format version: 2\na,d:h:1:2", "f:1: format version \"2\" is unknown"},
      {"# nothing\n", "f:1: the file lists no host"}};
  for (const auto& one : cases) EXPECT_TRUE(fails_with(one.second, [&] { parse(one.first); }));
}

TEST(EndpointFile, ImportKeepsNamesAddressesAndProcesses) {
  const SiteConfig site = SiteConfig::parse(import_site_config(parse(kClean)), "imported");
  EXPECT_EQ(site.procs, 2U);
  EXPECT_EQ(*site.map.find("c1"),
            (SiteNode{"c1.hpc.test",
                      {{"c1-left", "10.9.0.1", "10.9.0.1"}, {"c1-right", "fd00::1", "fd00::1"}}}));
  EXPECT_EQ(site.map.find("c12")->dpus.at(0).fabric, "10.9.0.12");
}

}  // namespace
}  // namespace dpuo
