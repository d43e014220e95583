#include "common/ucx/channel.hpp"

#include <gtest/gtest.h>

#include "common/protocol/messages.hpp"

namespace dpuo::ucx {
namespace {

std::string frame(uint16_t type, const std::string& body) {
  return wire::encode(Frame{type, body});
}

// The last `apart` bytes come as the active message's payload, and the others in its header.
void deliver(
    Channel& channel, uint32_t sequence, const std::string& frames, size_t apart,
    const std::function<bool(const FrameView&)>& take = [](const FrameView&) { return false; }) {
  const Envelope envelope{0, 0, sequence};
  const std::string header = wire::encode(envelope) + frames.substr(0, frames.size() - apart);
  std::string payload = frames.substr(frames.size() - apart);
  channel.accept(envelope, {header, payload.data(), payload.size(), false}, take);
}

std::string drain(Channel& channel) {
  std::string text;
  while (const auto next = channel.next()) text += sformat("{}={} ", next->type, next->body);
  return text;
}

TEST(Channel, TheLastFrameMayEndInThePayload) {
  ASSERT_EQ(wire::encode(Envelope{}).size(), Envelope::kBytes);
  const std::string frames = frame(1, "") + frame(2, "abc") + frame(3, "defg");
  for (const size_t apart : {size_t{0}, size_t{1}, size_t{4}, frames.size()}) {
    Channel channel(0, 0, 0);
    deliver(channel, 0, frames, apart);
    EXPECT_EQ(drain(channel), "1= 2=abc 3=defg ") << apart;
  }
}

TEST(Channel, BatchesComeOutInTheOrderOfSending) {
  Channel channel(0, 0, 0);
  deliver(channel, 2, frame(3, "third"), 2);
  deliver(channel, 1, frame(2, "second"), 0);
  EXPECT_EQ(drain(channel), "");
  deliver(channel, 0, frame(1, "first"), 5);
  EXPECT_EQ(drain(channel), "1=first 2=second 3=third ");
}

TEST(Channel, AFrameIsTakenInPlaceOnlyIfNoEarlierOneWaits) {
  Channel channel(0, 0, 0);
  std::string taken;
  const auto take_odd = [&](const FrameView& view) {
    if (view.type % 2 == 1) taken += sformat("{}|{} ", view.head, view.tail);
    return view.type % 2 == 1;
  };
  deliver(channel, 1, frame(3, "c") + frame(4, "d") + frame(5, "e"), 0, take_odd);
  EXPECT_EQ(taken, "");
  deliver(channel, 0, frame(1, "ab"), 1, take_odd);
  EXPECT_EQ(taken, "a|b c| ");
  EXPECT_EQ(drain(channel), "4=d 5=e ");
  deliver(channel, 2, frame(7, "f"), 0, take_odd);
  EXPECT_EQ(taken, "a|b c| f| ");
}

TEST(Channel, APayloadLiesWhollyInOnePartOfItsFrame) {
  const std::string fields = wire::encode(Fragment{});
  EXPECT_EQ(with_payload<Fragment>({Fragment::kType, fields + "ab", ""}).payload, "ab");
  EXPECT_EQ(with_payload<Fragment>({Fragment::kType, fields, "ab"}).payload, "ab");
  EXPECT_THROW(with_payload<Fragment>({Fragment::kType, fields + "a", "b"}), Error);
}

TEST(Channel, AFrameOfAnotherSizeThanAnnouncedIsRefused) {
  const std::string whole = frame(1, "abcd");
  for (const std::string& frames : {whole.substr(0, 3), whole.substr(0, 9), whole + "x"}) {
    for (const size_t apart : {size_t{0}, size_t{1}, size_t{2}, frames.size()}) {
      Channel channel(0, 0, 0);
      EXPECT_THROW(deliver(channel, 0, frames, apart), Error) << frames.size() << " " << apart;
    }
  }
}

}  // namespace
}  // namespace dpuo::ucx
