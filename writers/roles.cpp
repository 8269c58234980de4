#include "writers/roles.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <array>

namespace mpitap::writers {
namespace {

struct Family {
  Role role;
  const char* stems;  // each between spaces
};

constexpr std::array kFamilies{
    Family{Role::PointToPoint,
           " send ssend bsend rsend psend recv mrecv precv sendrecv sendrecv_replace probe mprobe start"
           " startall wait waitall waitany waitsome test testall testany testsome cancel request_free"
           " request_get_status pready pready_list pready_range parrived "},
    Family{Role::Barrier, " barrier "},
    Family{Role::OneToAll, " bcast scatter scatterv "},
    Family{Role::AllToOne, " reduce gather gatherv "},
    Family{Role::AllToAll,
           " allreduce allgather allgatherv alltoall alltoallv alltoallw reduce_scatter"
           " reduce_scatter_block "},
    Family{Role::OtherCollective,
           " scan exscan neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv"
           " neighbor_alltoallw "},
    Family{Role::OneSided,
           " put get accumulate get_accumulate rput rget raccumulate rget_accumulate fetch_and_op"
           " compare_and_swap win_create win_create_dynamic win_allocate win_allocate_shared win_free"
           " win_fence win_post win_start win_complete win_wait win_test win_lock win_lock_all win_unlock"
           " win_unlock_all win_flush win_flush_all win_flush_local win_flush_local_all win_sync "},
};

bool isAmong(const std::string& stem, std::string_view stems) {
  const auto listed = [&](const std::string& name) {
    return stems.find(' ' + name + ' ') != std::string_view::npos;
  };
  return listed(stem) || (stem.starts_with('i') && listed(stem.substr(1)));
}

}  // namespace

Role roleOf(std::string_view function) {
  std::vector<std::string> words = wordsOf(function);
  for (const char* suffix : {"c", "init"}) {
    if (words.size() > 1 && words.back() == suffix) words.pop_back();
  }
  if (words.size() > 1 && words[0] == "file") {
    return isAmong(words[1], " read write sync ") ? Role::FileData : Role::FileMetadata;
  }
  const std::string stem = absl::StrJoin(words, "_");
  for (const Family& family : kFamilies) {
    if (isAmong(stem, family.stems)) return family.role;
  }
  return Role::Other;
}

std::vector<std::string> wordsOf(std::string_view function) {
  std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToLower(std::string(function)), '_');
  if (words.size() > 1 && (words[0] == "mpi" || words[0] == "pmpi" || words[0] == "mpix")) {
    words.erase(words.begin());
  }
  return words;
}

}  // namespace mpitap::writers
