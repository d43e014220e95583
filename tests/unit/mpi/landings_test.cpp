#include "client/mpi/policy/landings.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace dpuo::mpi {
namespace {

class Landed : public testing::Test {
 public:
  static constexpr size_t kBytes = 1000;
  static constexpr Marker::Context kContext{1, 2, 3, 4};

  std::span<char> at(size_t offset) { return std::span(memory).subspan(offset, kBytes); }
  void deliver_marker(size_t offset) {
    const Marker marker = Marker::make(kContext, 5, kBytes, true, 6);
    std::memcpy(at(offset).data(), &marker, sizeof marker);
  }
  static bool has_its_marker(Landings::Claim& claim) {
    Landings::Head head{};
    claim.end_exposure(&head);
    return Marker::read(kContext, head.data()).has_value();
  }

  std::vector<char> memory = std::vector<char>(4 * kBytes);
  Landings landings{false};
};

TEST_F(Landed, BuffersThatTouchOrTakeTurnsKeepTheirLanding) {
  std::optional<Landings::Claim> middle;
  middle.emplace(landings, at(kBytes), Landing::buffer);
  const Landings::Claim before(landings, at(0), Landing::buffer);
  const Landings::Claim after(landings, at(2 * kBytes), Landing::buffer);
  EXPECT_FALSE(landings.may_expose(at(kBytes)));
  EXPECT_EQ(middle.emplace(landings, at(kBytes), Landing::buffer).landing(), Landing::buffer);
  EXPECT_EQ(before.landing(), Landing::buffer);
  EXPECT_EQ(after.landing(), Landing::buffer);
  EXPECT_TRUE(landings.may_expose(at(3 * kBytes)));
}

TEST_F(Landed, AfterOneOverlapNoMarkerLandsInAnyBuffer) {
  const Landings::Claim first(landings, at(0), Landing::head);
  Landings::Claim second(landings, at(kBytes - 1), Landing::buffer);
  EXPECT_EQ(second.landing(), Landing::head);
  EXPECT_TRUE(second.is_clear());
  EXPECT_EQ(Landings::Claim(landings, at(3 * kBytes), Landing::buffer).landing(), Landing::head);
  EXPECT_FALSE(landings.may_expose(at(3 * kBytes)));
}

TEST_F(Landed, NeitherHostNorDpuWritesWhereAMarkerIsDue) {
  Landings::Claim first(landings, at(kBytes), Landing::buffer);
  Landings::Claim same(landings, at(kBytes), Landing::buffer);
  EXPECT_EQ(same.landing(), Landing::head);
  EXPECT_FALSE(same.is_clear());
  EXPECT_EQ(Landings::Claim(landings, at(1), Landing::buffer).landing(), Landing::copy);
  EXPECT_TRUE(Landings::Claim(landings, at(kBytes + sizeof(Marker)), Landing::head).is_clear());
  first.end_exposure(nullptr);
  EXPECT_TRUE(same.is_clear());
}

TEST_F(Landed, AMarkerThatHasComeIsSavedBeforeTheDpuWrites) {
  Landings::Claim first(landings, at(0), Landing::buffer);
  Landings::Claim second(landings, at(0), Landing::buffer);
  deliver_marker(0);
  EXPECT_TRUE(second.is_clear());
  memory.assign(memory.size(), 'x');
  EXPECT_TRUE(has_its_marker(first));
}

TEST_F(Landed, AWriteIsWholeAndLosesNoMarker) {
  Landings::Claim first(landings, at(0), Landing::buffer);
  Landings::Claim second(landings, at(kBytes), Landing::buffer);
  Landings::Claim across(landings, at(100), Landing::buffer);
  deliver_marker(0);
  deliver_marker(kBytes);
  std::vector<char> data(kBytes);
  for (size_t i = 0; i < kBytes; ++i) data[i] = static_cast<char>(i % 101 + 1);
  across.write(data);
  EXPECT_EQ(std::vector<char>(at(100).begin(), at(100).end()), data);
  EXPECT_EQ(memory[100 + kBytes], 0);
  EXPECT_TRUE(has_its_marker(first));
  EXPECT_TRUE(has_its_marker(second));
}

}  // namespace
}  // namespace dpuo::mpi
