// Writes each target's first inputs below the given folder. Messages come from the real encoders,
// so the seeds follow the protocol.
#include "common/protocol/messages.hpp"
#include "common/sys/file.hpp"

namespace dpuo {
namespace {

class Seeds {
 public:
  Seeds(const std::string& root, const char* target) : folder_(root + "/" + target) {
    make_folders(folder_, 0755);
  }
  void add(std::string_view input) {
    replace_file(sformat("{}/{}", folder_, count_++), input, 0644);
  }

 private:
  std::string folder_;
  int count_ = 0;
};

std::string batch(const auto&... messages) {
  return wire::encode(to_frame(messages)...);
}

// Both local ranks post, then a peer offers, grants and sends.
std::string collective_seed(Kind kind, bool in_place, uint64_t tag) {
  const Traits& traits = traits_of(kind);
  const auto blocks = [](Shape shape) {
    if (is_by_rank(shape)) return BlockList({{0, 0, 8, 8, 2}}, 4, 16);
    return shape == Shape::none ? BlockList() : BlockList({{1, 0, 16}});
  };
  const Operation operation{kind,
                            blocks(traits.send),
                            blocks(traits.recv),
                            kind == Kind::send || kind == Kind::recv ? 1U : 0U,
                            Element::u32,
                            ReduceOp::sum,
                            in_place};
  const StreamId stream{{}, tag};
  const Offer offer{stream, operation.signature(), 16, 1, 32 << 10};
  const std::string second = traits.algorithm == Algorithm::message ? batch(Announcement{{}, 16})
                                                                    : batch(Start{.ticket = 1});
  return batch(Prepare{0, false, 0, operation, {0, 64}, {0, 64}}, Start{}) + second +
         batch(offer, Ping{}, offer, Ping{}) +
         wire::encode(
             Frame{InlineChunk::kType, wire::encode(InlineChunk{stream}) + std::string(16, 'x')}) +
         batch(Grant{{{}, 1}, 1});
}

void write_data_path(Seeds seeds) {
  for (const Traits& traits : all_traits()) {
    seeds.add(collective_seed(traits.kind, false, traits.is_all_to_all() ? uint64_t{1} << 32 : 0));
    seeds.add(collective_seed(traits.kind, true, 1));
  }
  seeds.add(
      batch(Hello{}, Challenge{}, Proof{}, Welcome{}, DaemonMeans{}, Join{.roster = {{{}}, {0}}}));
  seeds.add(batch(WorkerAddress{}, OpenMemory{}, Probed{}, DefineGroup{1, {2, 1}}, ForgetGroup{}));
  seeds.add(batch(Completed{}, RankCounters{}, Fragment{}, Receipt{}, Leave{}));
  seeds.add(batch(Release{}, Inquiry{}, Standing{}));
}

// Zeros decode as any message.
void write_control_path(Seeds seeds) {
  for (const int family : {0, 100, 140, 156, 200, 300, 320, 500}) {
    for (int type = family; type <= family + 15; ++type) {
      seeds.add(frame_bytes({static_cast<uint16_t>(type), std::string(200, '\0')}));
    }
  }
}

// Each kind of header, for each lane of call 0, with an envelope for a body.
void write_lanes(Seeds seeds) {
  const std::string body = wire::encode(uint64_t{1}, Frame{211, std::string(5, '\0')});
  for (uint8_t kind = 0; kind < 7; ++kind) {
    std::string input;
    for (uint64_t lane = 0; lane < 5; ++lane) {
      input +=
          wire::encode(kind, lane, static_cast<uint32_t>(body.size())) + (kind < 2 ? body : "");
    }
    seeds.add(input);
  }
}

void write_text(const std::string& root) {
  Seeds options(root, "options");
  options.add("off");
  options.add("mode=prefer,procs=2,service=ucc,min-size=64K,mpi=off,p2p=off,blocking=on,report");
  Seeds runs(root, "run_options");
  runs.add("./s -p {port} 'a b' \"c\\\"${d}\" {{e}}\nline:up {dpu}\nsrc,data\nnone\nA,B=1");
  Seeds hosts(root, "host_list");
  hosts.add("a,node[01-03,7],rack[1-2]n[1-4].example.org");
  hosts.add("10.0.0.[1-9],[fe80::1],n[0-99999999999]");
  Seeds files(root, "endpoint_file");
  files.add("# Format version: 1\nnode1,bf1:10.0.0.1:1&2:3&4,bf2:10.0.0.2:5&6:7&8\n");
  files.add("\xef\xbb\xbf# Format version: 1\r\n\r\n a.x , b:[::1]:1:2 # c\r\nnode10,d:e:3:4\r\n");
  Seeds configs(root, "toml_configs");
  for (const std::string& name : list_folder(DPUO_SAMPLES)) {
    configs.add(read_file(DPUO_SAMPLES "/" + name, 1 << 20));
  }
}

}  // namespace
}  // namespace dpuo

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  dpuo::write_data_path({argv[1], "data_path"});
  dpuo::write_control_path({argv[1], "control_path"});
  dpuo::write_lanes({argv[1], "lanes"});
  dpuo::write_text(argv[1]);
}
