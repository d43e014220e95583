#include <openssl/hmac.h>
#include "common/protocol/daemon_link.hpp"

#include "common/sys/crypto.hpp"
#include "common/sys/log.hpp"
#include "common/text/text.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

TEST(Wire, FramesHaveTheDocumentedBytes) {
  EXPECT_EQ(to_hex(frame_bytes(to_frame(DaemonReady{0x1234, 0x5678}))),
            "4450554f"
            "0100"
            "2e01"
            "04000000"
            "3412"
            "7856");
}

TEST(Wire, EveryKindOfFieldComesBack) {
  const DaemonSetup sent{.dpu = std::string("a\0b", 3),
                         .rank_port = 65535,
                         .pool_bytes = UINT64_MAX,
                         .ucx = {{"A", ""}, {"", "b"}}};
  const auto got = wire::decode<DaemonSetup>(wire::encode(sent));
  EXPECT_EQ(got.dpu, sent.dpu);
  EXPECT_EQ(got.rank_port, 65535);
  EXPECT_EQ(got.pool_bytes, UINT64_MAX);
  EXPECT_EQ(got.ucx, sent.ucx);
  EXPECT_EQ(wire::decode<int32_t>(wire::encode(int32_t{-2})), -2);
}

TEST(Wire, EveryTruncationIsRefusedAndAppendedFieldsAreSkipped) {
  const std::string bytes = wire::encode(DaemonSetup{.dpu = "dpu", .ucx = {{"A", "b"}}});
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(wire::decode<DaemonSetup>(bytes.substr(0, size)), Error) << size;
  }
  EXPECT_EQ(wire::decode<DaemonSetup>(bytes + "later").dpu, "dpu");
}

TEST(Wire, AHugeCountAllocatesNothing) {
  EXPECT_TRUE(
      fails_with("announces 4294967295", [] { wire::decode<Settings>("\xff\xff\xff\xff"); }));
}

TEST(FrameBuffer, CutsFramesFromSingleBytes) {
  const std::string bytes = frame_bytes({7, "one"}) + frame_bytes({8, ""});
  FrameBuffer buffer;
  std::vector<std::string> got;
  for (const char c : bytes) {
    buffer.append({&c, 1});
    if (const auto frame = buffer.next()) got.push_back(std::to_string(frame->type) + frame->body);
  }
  EXPECT_EQ(got, (std::vector<std::string>{"7one", "8"}));
}

TEST(FrameBuffer, RefusesABadHeaderBeforeItsBody) {
  const auto read_header = [](const char* hex) {
    FrameBuffer buffer;
    buffer.append(*from_hex(hex));
    buffer.next();
  };
  EXPECT_TRUE(fails_with("not speak", [&] { read_header("474554202f20485454502f31"); }));
  EXPECT_TRUE(fails_with("over the limit", [&] { read_header("4450554f01000100ffffffff"); }));
  EXPECT_TRUE(fails_with("version 9, and", [&] { read_header("4450554f0900010000000000"); }));
  EXPECT_TRUE(fails_with("speaks version 1", [&] { read_header("4450554f0900010000000000"); }));
}

TEST(Frame, AFailureIsThrownWhereAnAnswerWasExpected) {
  EXPECT_TRUE(fails_with("no room", [] {
    to_frame(Failure{Errc::busy, "no room"}).expect(Done::kType);
  }));
  EXPECT_TRUE(fails_with("got type 302", [] { to_frame(DaemonReady{}).expect(Done::kType); }));
}

TEST(Text, Sizes) {
  EXPECT_EQ(parse_size("0"), 0U);
  EXPECT_EQ(parse_size("64K"), 65536U);
  EXPECT_EQ(parse_size("2mib"), 2U << 20);
  EXPECT_EQ(parse_size("3GB"), uint64_t{3} << 30);
  EXPECT_EQ(parse_size("1.5M"), 3U << 19);
  EXPECT_EQ(parse_size("1 K"), 1024U);
  for (const char* bad : {"", "K", "-1", "+1", "1.5", "1,5M", "1Kx", "1T", "99999999999999G"}) {
    EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
}

TEST(Text, QuotingDefusesControlBytesAndShortens) {
  EXPECT_EQ(in_quotes("a\n\x1b%s{}"), "\"a\\x0a\\x1b%s{}\"");
  EXPECT_EQ(in_quotes(std::string(999, 'x')), "\"" + std::string(80, 'x') + "...\"");
}

TEST(Crypto, HmacMatchesOpenSslAcrossBlockBoundaries) {
  std::string bytes;
  for (int i = 0; i < 300; ++i) bytes += static_cast<char>(i * 167 + 13);
  for (const int key_size : {1, 32, 63, 64, 65, 119, 120, 200}) {
    for (size_t size = 0; size <= 200; ++size) {
      const std::string message = bytes.substr(100, size);
      unsigned char expected[32];
      HMAC(EVP_sha256(), bytes.data(), key_size,
           reinterpret_cast<const unsigned char*>(message.data()), size, expected, nullptr);
      ASSERT_EQ(hmac_sha256(bytes.substr(0, key_size), message),
                std::string(std::begin(expected), std::end(expected)));
    }
  }
}

TEST(Crypto, HmacMatchesRfc4231) {
  EXPECT_EQ(to_hex(hmac_sha256("Jefe", "what do ya want for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_TRUE(secrets_equal("ab", "ab"));
  EXPECT_FALSE(secrets_equal("ab", "abc"));
  EXPECT_NE(random_bytes(16), random_bytes(16));
}

TEST(Log, ACategoryHasItsOwnLevel) {
  set_log_levels("warning,peer=debug");
  EXPECT_FALSE(log_enabled(LogLevel::info, "job"));
  EXPECT_TRUE(log_enabled(LogLevel::warning, "job"));
  EXPECT_TRUE(log_enabled(LogLevel::debug, "peer"));
  EXPECT_TRUE(fails_with("\"loud\" is not a log level", [] { set_log_levels("peer=loud"); }));
}

}  // namespace
}  // namespace dpuo
