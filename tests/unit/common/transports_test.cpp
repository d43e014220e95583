#include "common/ucx/transports.hpp"

#include "tests/unit/support.hpp"

namespace dpuo::ucx {
namespace {

struct End {
  const char* job_tls = "all";
  const char* site_tls = "all";
  const char* devices = "all";
  bool has_rdma = true;
};

Means means(const End& end) {
  const Limits limits{{{"UCX_TLS", end.job_tls}, {"TLS under [ucx]", end.site_tls}},
                      {{"UCX_NET_DEVICES", end.devices}}};
  std::vector<Port> ports;
  if (end.has_rdma) ports.push_back({"mlx5_0:1"});
  return means_of(limits, ports, {"eth0"});
}

// The value of TLS, or the refusal.
std::string opened(const End& rank, const End& daemon = {}, bool crowded = false) {
  try {
    return tls_value(choose_transports(in_common(means(rank), means(daemon)), crowded));
  } catch (const Error& error) {
    return error.what();
  }
}

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(Transports, NoTcpWhereRdmaServes) {
  EXPECT_EQ(opened({}), "rc_v,rc_x");
  EXPECT_EQ(opened({.job_tls = "rc,tcp", .devices = "mlx5_0:1,eth0"}), "rc_v,rc_x");
  EXPECT_EQ(opened({.job_tls = "ud,tcp"}), "ud_v,ud_x");
}

TEST(Transports, NeverMoreThanTheJobAndTheSiteAllow) {
  EXPECT_EQ(opened({.job_tls = "rc_x,sm,self"}), "rc_x");
  EXPECT_EQ(opened({.job_tls = "ib", .site_tls = "^rc"}), "dc_x");
  EXPECT_EQ(opened({}, {.site_tls = " rc_verbs , self"}), "rc_v");
  EXPECT_EQ(opened({.job_tls = "rc"}, {}, /*crowded=*/true), "rc_v,rc_x");
  EXPECT_PRED2(mentions, (opened({.job_tls = "rc"}, {.site_tls = "tcp"})), "UCX_TLS is \"rc\"");
  EXPECT_PRED2(mentions, (opened({.job_tls = "sm,self"})), "no UCX transport is allowed");
  EXPECT_PRED2(mentions, (opened({.devices = "eth1"})), "TCP would use eth0");
}

TEST(Transports, TcpOnlyIfSomebodyHasNamedItOrItsInterface) {
  EXPECT_EQ(opened({.job_tls = "tcp,self"}), "tcp");
  EXPECT_EQ(opened({.devices = "eth0"}), "tcp");
  EXPECT_EQ(opened({.has_rdma = false}, {.site_tls = "rc,tcp"}), "tcp");
  for (const End& rank :
       {End{.has_rdma = false}, End{.job_tls = "^ib"}, End{.devices = "^mlx5_0:1"}}) {
    EXPECT_PRED2(mentions, (opened(rank)), "Set TLS = \"tcp\" under [ucx]");
    EXPECT_PRED2(mentions, (opened(rank)), "can write to its memory");
  }
}

TEST(Transports, ACrowdTakesDcWhereItMay) {
  EXPECT_EQ(opened({}, {}, /*crowded=*/true), "rc_v,rc_x,dc_x");
  EXPECT_EQ(opened({}, {.site_tls = "^dc"}, /*crowded=*/true), "rc_v,rc_x");
}

}  // namespace
}  // namespace dpuo::ucx
