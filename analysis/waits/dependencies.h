// What calls needed of other ranks, beyond messages and collectives. Whichever worker finds a need sends it
// to the call's.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "analysis/waits/collective_waits.h"
#include "analysis/waits/wait_table.h"

namespace mpitap::analysis {

// A call that ends in the slice.
struct CallRow {
  Rank rank;
  std::uint32_t row;  // among the rank's calls

  static CallRow of(const trace::RankTables& tables, const trace::Call& call) {
    return {tables.rank, static_cast<std::uint32_t>(&call - tables.calls().data())};
  }
  auto operator<=>(const CallRow&) const = default;  // NOLINT(*-use-nullptr): there is no pointer
};

struct RareDependency {
  CallRow call;
  WaitKind kind;
  Prerequisite cause;
  // Only of NoProgress, which is a candidate until the call's other waits are known.
  Time absentSince = 0;
  Time leastStall = 0;    // anything shorter may be the transfer itself
  Time mostTransfer = 0;  // that the call's bytes can take
};

class RareDependencies {
 public:
  explicit RareDependencies(trace::Slices& slices) : slices_(slices), mail_(slices.group) {}

  void tell(const RareDependency& need) { mail_.to(slices_.workerOf(need.call.rank)) = need; }

  // All workers call it once all needs of the slice are told.
  void exchange() {
    mail_.exchange();
    sorted_.clear();
    mail_.forEach([this](const RareDependency& need) { sorted_.push_back(&need); });
    std::ranges::sort(sorted_, {}, [](const RareDependency* need) {
      return std::tuple(need->call, need->cause.last.time, need->cause.last.location, need->leastStall);
    });
  }

  // The earliest cause comes first.
  std::span<const RareDependency* const> of(CallRow call) const {
    return {std::ranges::lower_bound(sorted_, call, {}, &RareDependency::call),
            std::ranges::upper_bound(sorted_, call, {}, &RareDependency::call)};
  }

 private:
  trace::Slices& slices_;
  support::Mailbox<RareDependency> mail_;
  std::vector<const RareDependency*> sorted_;
};

}  // namespace mpitap::analysis
