#include "frontends/damocles/stages.h"

#include <absl/strings/str_join.h>
#include <unistd.h>

#include "base/cause.h"
#include "base/log.h"
#include "frontends/damocles/sector_tasks.h"
#include "sectors/threads.h"

namespace filprove::frontends::damocles {
namespace {

using filecoin::Kind;

// Keeps a daemon's cards busy, and leaves room in its queue for other callers.
constexpr size_t kPartitionsAtOnce = 4;

Errand sealing_proof(Kind kind, uint64_t id, const JsonText& task) {
  engine::Submission submission{.request = read_task(kind, task)};
  submission.request_id = kind == Kind::kPorep
                              ? concat("damocles-c2-f0", submission.request.miner_id, '-',
                                       submission.request.sector_number)
                              : concat("damocles-snap-", getpid(), '-', id);
  return [kind, submission = std::move(submission)](const Services& services, Work&) mutable {
    return proof_output(kind, services.prove(std::move(submission)));
  };
}

// Reading has checked every path against comm_r, so the daemon finds no further faults.
std::string prove_post(const PostTask& task, const Services& services, Work& work) {
  sectors::VanillaProofs vanilla = sectors::read_vanilla_proofs(task.post, task.replicas, work);
  const bool is_winning = task.post.kind == Kind::kWinningPost;
  std::vector<uint64_t> faults;
  for (const auto& [sector, cause] : vanilla.faults) {
    if (is_winning) fail(Fault::kInput, "sector ", sector, " cannot be proved: ", cause);
    log_warn("faulty sector",
             {{"miner", task.post.miner_id}, {"sector", sector}, {"reason", cause}});
    faults.push_back(sector);
  }
  std::vector<std::string> proofs(vanilla.partitions.size());
  sectors::on_threads(proofs.size(), kPartitionsAtOnce, [&](size_t i) {
    const std::string id = is_winning ? concat("damocles-winning-f0", task.post.miner_id)
                                      : concat("damocles-wpost-f0", task.post.miner_id, '-', i);
    proofs[i] = services.prove({.request = std::move(vanilla.partitions[i]), .request_id = id});
  });
  return task.output(absl::StrJoin(proofs, ""), faults);
}

}  // namespace

Errand read_errand(Stage stage, uint64_t id, const JsonText& task) {
  switch (stage) {
    case Stage::kC2:
      return sealing_proof(Kind::kPorep, id, task);
    case Stage::kSnapProve:
      return sealing_proof(Kind::kSnap, id, task);
    case Stage::kPc2:
      return [pc2 = Pc2Task::read(task.object())](const Services& services, Work& work) {
        return pc2.output(sectors::seal(pc2.sector, pc2.comm_d, services.build_trees, work));
      };
    case Stage::kSnapEncode:
      return [snap = EncodeTask::read(task.object())](const Services& services, Work& work) {
        return EncodeTask::output(sectors::update(snap.key, snap.updated, snap.staged, snap.comm_d,
                                                  services.build_trees, work));
      };
    case Stage::kWindowPost:
    case Stage::kWinningPost:
      break;
  }
  const Kind kind = stage == Stage::kWindowPost ? Kind::kWindowPost : Kind::kWinningPost;
  return [post = PostTask::read(kind, task.object())](const Services& services, Work& work) {
    return prove_post(post, services, work);
  };
}

}  // namespace filprove::frontends::damocles
