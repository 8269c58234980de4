#include "replay/simgrid/actions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "replay/simgrid/action_lines.h"
#include "support/outside_job/output_file.h"

namespace mpitap::replay {
namespace {

using Kind = CollectiveKind;

constexpr int kTypeOfBytes = 6;
constexpr std::uint64_t kDetachedBelow = 65536;  // SimGrid's smaller sends do not wait for their receives

// Gives each communicator tags of its own in the world: those that its messages use, and one more for
// its collectives. The world's messages keep theirs. Each series gets a tag past all these, and so does
// everything where the ranges would not fit.
class Tags {
 public:
  explicit Tags(const DryRun& dryRun) : firsts_{0} {
    for (const CommunicatorUse& use : dryRun.communicators) {
      firsts_.push_back(firsts_.back() + (use.used ? std::uint64_t{2} + use.largestTag : 0));
    }
    if (firsts_.back() > kLargestCount / 2) firsts_ = {0};
  }

  std::int32_t of(const Message& end) { return of(end.communicator, end.tag, end.series); }
  std::int32_t of(const Collective& step) { return of(step.communicator, kOfCollectives, step.series); }

 private:
  static constexpr std::int32_t kOfCollectives = -1;

  std::int32_t of(CommunicatorId communicator, std::int32_t tag, std::uint32_t series) {
    if (series == 0 && firsts_.size() > 1)
      return static_cast<std::int32_t>(firsts_[communicator + (tag == kOfCollectives ? 1 : 0)] + tag);
    const auto next = static_cast<std::int32_t>(firsts_.back() + numbered_.size());
    return numbered_.try_emplace(std::tuple(communicator, tag, series), next).first->second;
  }

  std::vector<std::uint64_t> firsts_;
  absl::flat_hash_map<std::tuple<CommunicatorId, std::int32_t, std::uint32_t>, std::int32_t> numbered_;
};

class RankWriter {
 public:
  RankWriter(const trace::Job& job, Rank rank, const Plan& plan, Tags& tags, bool countsFit,
             const std::filesystem::path& path)
      : job_(job),
        rank_(rank),
        needs_(plan.dryRun.ranks[rank]),
        tags_(tags),
        countsFit_(countsFit),
        out_(rank, path) {}

  void write(Script& script, double flopsPerWork) {
    out_.line("init");
    while (const Step* step = script.next()) {
      const double flops = static_cast<double>(step->work) * flopsPerWork;
      if (flops > 0) out_.line("compute", flops);
      std::visit(trace::Visitor{[](std::monostate) {}, [&](const auto& what) { lower(what); }}, step->what);
    }
    if (!queues_.empty()) out_.line("waitall");
    out_.line("finalize");
    out_.close();
  }

 private:
  using Key = std::tuple<Rank, Rank, std::int32_t>;  // source, destination and tag

  // SimGrid's `wait` takes the oldest request of its key. The older ones are matched before the one that
  // is meant, so waiting for them too adds no dependency.
  struct Queue {
    std::uint64_t era;  // tells it from earlier queues of the key
    std::uint64_t started = 0;
    std::uint64_t completed = 0;
    std::uint64_t lastBlocking = 0;  // the latest whose wait needs the other side
  };
  struct Request {
    Key key;
    std::uint64_t era;
    std::uint64_t ordinal;
    bool detached;
  };
  using Requests = absl::InlinedVector<Request, 2>;

  void lower(const Messages& step) {
    Requests requests;
    for (const Message& end : step.ends) {
      const Flow flow{end.peer, sizeOf(end), end.sending};
      if (end.peer == rank_) {
        if (end.sending) sendToSelf(end.bytes, tags_.of(end));
      } else if (needs_.detaches(end)) {
        start(flow, tags_.of(end), end.bytes < kDetachedBelow);
      } else if (const auto request = start(flow, tags_.of(end), step.blocks() && step.ends.size() == 1)) {
        (step.blocks() ? requests : open_[end.operation]).push_back(*request);
      }
    }
    complete(requests);
  }

  // SimGrid aborts at a truncated receive.
  std::uint64_t sizeOf(const Message& end) const {
    if (end.sending || !needs_.roomyReceives) return end.bytes;
    return std::max(end.bytes, std::min(needs_.largestMessage, kLargestCount));
  }

  void lower(const Completion& step) {
    for (const OperationId operation : step.operations) {
      const auto node = open_.extract(operation);
      if (!node.empty() && step.blocks()) complete(node.mapped());
    }
  }

  void lower(const Collective& step) {
    if (step.kind == Kind::FreeCommunicator) {
      views_.erase(step.communicator);
      return;
    }
    auto [entry, added] = views_.try_emplace(step.communicator);
    if (added) entry->second = viewOf(job_, step.communicator, rank_);
    const View& view = entry->second;
    if (!step.blocking) {
      // Rounds would need this rank's help while it does other things.
      open_[step.operation] = start(directFlows(step, view), tags_.of(step));
    } else if (view.remote != nullptr || !(asAction(step, view) || inRounds(step, view))) {
      complete(start(directFlows(step, view), tags_.of(step)));
    }
  }

  // Writes the grammar's own action, if one says the same. All members decide alike.
  bool asAction(const Collective& step, const View& view) {
    const trace::Group& members = *view.local;
    const std::uint64_t block = step.block;
    if (std::ssize(members) != job_.ranks() || !std::ranges::is_sorted(members)) return false;
    if (infoOf(step.kind).hasCounts ? !countsFit_ : block > kLargestCount / members.size()) return false;
    const auto listed = [&](const std::vector<std::uint64_t>& counts, std::uint64_t otherwise = 0) {
      return counts.empty() ? std::vector(members.size(), otherwise) : counts;
    };
    const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };
    switch (step.kind) {
      case Kind::CreateCommunicator:
      case Kind::Barrier: out_.line("barrier"); break;
      case Kind::Bcast: out_.line("bcast", block, step.root); break;
      case Kind::Reduce: out_.line("reduce", block, 0, step.root); break;
      case Kind::Allreduce: out_.line("allreduce", block, 0); break;
      case Kind::Scan: out_.line("scan", block, 0); break;
      case Kind::Exscan: out_.line("exscan", block, 0); break;
      case Kind::Gather: out_.line("gather", block, block, step.root); break;
      case Kind::Scatter: out_.line("scatter", block, block, step.root); break;
      case Kind::Allgather: out_.line("allgather", block, block); break;
      case Kind::Alltoall: out_.line("alltoall", block, block); break;
      case Kind::Gatherv: out_.line("gatherv", block, listed(step.receives), step.root); break;
      case Kind::Scatterv: out_.line("scatterv", listed(step.sends), block, step.root); break;
      case Kind::Allgatherv: out_.line("allgatherv", block, listed(step.receives)); break;
      case Kind::ReduceScatter:
      case Kind::ReduceScatterBlock: out_.line("reducescatter", listed(step.receives, block), 0); break;
      case Kind::Alltoallv:
      case Kind::Alltoallw:
        out_.line("alltoallv", sum(step.sends), listed(step.sends), sum(step.receives),
                  listed(step.receives));
        break;
      default: return false;
    }
    return true;
  }

  // Writes the collectives that MPIs run in a logarithmic number of rounds.
  bool inRounds(const Collective& step, const View& view) {
    const trace::Group& members = *view.local;
    const auto size = static_cast<std::int32_t>(members.size());
    const std::int32_t root = std::max(step.root, 0);
    const std::int32_t self = (view.self - root + size) % size;
    std::vector<std::vector<Flow>> rounds;
    for (std::int32_t stride = 1; stride < size; stride *= 2) {
      std::vector<Flow>& round = rounds.emplace_back();
      const auto add = [&](bool wanted, std::int32_t peer, bool sending) {
        if (wanted) round.push_back({members[(peer + root + size) % size], step.block, sending});
      };
      switch (step.kind) {
        case Kind::CreateCommunicator:
        case Kind::Barrier:
        case Kind::Allreduce:
        case Kind::Scan:
        case Kind::Exscan: {
          const bool wraps = step.kind != Kind::Scan && step.kind != Kind::Exscan;
          add(wraps || self >= stride, self - stride, false);
          add(wraps || self + stride < size, self + stride, true);
          break;
        }
        case Kind::Bcast:
        case Kind::Reduce:  // the same binomial tree, from its leaves
          add(self >= stride && self < 2 * stride, self - stride, step.kind == Kind::Reduce);
          add(self < stride && self + stride < size, self + stride, step.kind == Kind::Bcast);
          break;
        default: return false;
      }
    }
    if (step.kind == Kind::Reduce) std::ranges::reverse(rounds);
    for (const std::vector<Flow>& round : rounds) complete(start(round, tags_.of(step)));
    return true;
  }

  // Both ends at once: in SimGrid they would share a key, and a wait could take the wrong one.
  void sendToSelf(std::uint64_t bytes, std::int32_t tag) {
    complete(start(std::array{Flow{rank_, bytes, false}, Flow{rank_, bytes, true}}, tag));
  }

  Requests start(std::span<const Flow> flows, std::int32_t tag) {
    Requests requests;
    for (const Flow& flow : flows) {
      if (const auto request = start(flow, tag, false)) requests.push_back(*request);
    }
    return requests;
  }

  // A message too large for one count goes in pieces.
  std::optional<Request> start(const Flow& flow, std::int32_t tag, bool blocking) {
    std::optional<Request> last;
    std::uint64_t left = flow.bytes;
    do {
      const std::uint64_t piece = std::min(left, kLargestCount);
      left -= piece;
      out_.line(std::string_view(flow.sending ? "isend" : "irecv").substr(blocking ? 1 : 0), flow.peer, tag,
                piece, kTypeOfBytes);
      if (blocking) continue;
      const Key key = flow.sending ? Key(rank_, flow.peer, tag) : Key(flow.peer, rank_, tag);
      Queue& queue = queues_.try_emplace(key, Queue{++eras_}).first->second;
      last = {key, queue.era, ++queue.started, flow.sending && piece < kDetachedBelow};
      if (!last->detached) queue.lastBlocking = queue.started;
    } while (left > 0);
    return last;
  }

  void complete(const Requests& requests) {
    for (const Request& request : requests) {
      const auto found = queues_.find(request.key);
      if (found == queues_.end() || found->second.era != request.era) continue;
      Queue& queue = found->second;
      if (request.detached && queue.lastBlocking > queue.completed) continue;  // it needs no match
      for (; queue.completed < request.ordinal; ++queue.completed)
        std::apply([this](auto... key) { out_.line("wait", key...); }, request.key);
      if (queue.completed == queue.started) queues_.erase(found);
    }
  }

  const trace::Job& job_;
  Rank rank_;
  const RankNeeds& needs_;
  Tags& tags_;
  bool countsFit_;  // in all ranks' collectives with counts
  ActionLines out_;
  absl::flat_hash_map<CommunicatorId, View> views_;
  absl::flat_hash_map<Key, Queue> queues_;
  absl::flat_hash_map<OperationId, Requests> open_;
  std::uint64_t eras_ = 0;
};

}  // namespace

void writeActions(const trace::Job& job, const Plan& plan, double speed,
                  const std::filesystem::path& folder) {
  Tags tags(plan.dryRun);
  const bool countsFit = std::ranges::all_of(
      plan.dryRun.ranks, [](const RankNeeds& needs) { return needs.largestShare <= kLargestCount; });
  support::OutputFile index(folder / kIndexFile);
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    const std::string name = fmt::format("rank-{}.txt", rank);
    TraceScript script(job, rank, plan.options);
    RankWriter(job, rank, plan, tags, countsFit, folder / name)
        .write(script, plan.options.counter ? 1 : speed / 1e9);
    index.write(name + '\n');
  }
  index.close();
}

}  // namespace mpitap::replay
