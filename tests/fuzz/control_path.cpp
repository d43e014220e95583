// A stream of frames, as the launcher, the agent and the daemon read them.
#include "common/protocol/daemon_link.hpp"
#include "config/job/node_setup.hpp"
#include "config/job/profile.hpp"
#include "launcher/agent/service_command.hpp"
#include "launcher/protocol/agent_messages.hpp"
#include "launcher/protocol/call_messages.hpp"
#include "launcher/protocol/enclosure_messages.hpp"
#include "launcher/protocol/plugin_messages.hpp"
#include "launcher/protocol/run_messages.hpp"
#include "launcher/protocol/runner_messages.hpp"
#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  using namespace launcher;  // NOLINT(google-build-using-namespace)
  static const AgentConfig config{.services = {{"site", "/bin/true"}}};
  FrameBuffer frames;
  frames.append(input);
  while (const auto frame = frames.next()) {
    check_codec_of<Failure, AskNeeds, Needs, BeginStep, Decision, AwaitDaemons, Daemons, PrepareJob,
                   StopDaemons, EndJob, CheckDaemons, WatchTask, EndWatch, Notice, NodeSetup,
                   Envelope, AgentQuery, AgentInfo, StartInstance, StopInstance, Renew,
                   InstanceReport, Reports, DaemonSetup, DaemonReady, DaemonCounters, Profile>(
        *frame);
    check_codec_of<AskPairs, Pairs, OpenCall, CallOpened, OpenWorkspace, Carrying, JoinWorkspace,
                   WorkspaceSetup, WorkspaceUse, BeginRun, RunBegun, AttachTask, TaskMayStart,
                   Verdict, Supervise, TerminalSize, Execute, SendSignal, Exited, Ended, Unpack,
                   Unpacking, Collect, ReserveFolder, OfferFiles, WantFiles>(*frame);
    if (frame->type == StartInstance::kType) check_start(frame->as<StartInstance>(), config);
  }
}
