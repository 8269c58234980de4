#include "model/functions.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>

namespace mpitap::model {
namespace {

struct Row {
  std::string_view names;  // without the prefix, and with spaces between
  FunctionInfo info;
};

// Every function that the wrappers give a meaning is here.
constexpr std::array kRows{
    Row{"Init Init_thread", {.role = Role::Start}},
    Row{"Finalize", {.role = Role::End}},
    Row{"Session_init", {.role = Role::Start, .session = true}},
    Row{"Session_finalize", {.role = Role::End, .session = true}},
    Row{"Abort", {}},
    Row{"Send Ssend Bsend Rsend Isend Issend Ibsend Irsend Irecv Mrecv Imrecv Sendrecv Isendrecv "
        "Sendrecv_replace Isendrecv_replace Send_init Ssend_init Bsend_init Rsend_init Recv_init Psend_init "
        "Precv_init Pready Pready_list Pready_range",
        {.family = Family::PointToPoint}},
    Row{"Recv", {.family = Family::PointToPoint, .blockingReceive = true}},
    Row{"Probe Mprobe", {.family = Family::PointToPoint, .role = Role::Probe, .probes = true}},
    Row{"Iprobe Improbe", {.family = Family::PointToPoint, .role = Role::Poll, .probes = true}},
    Row{"Start", {.family = Family::PointToPoint, .starts = Starts::One}},
    Row{"Startall", {.family = Family::PointToPoint, .starts = Starts::All}},
    Row{"Cancel", {.family = Family::PointToPoint, .cancels = true}},
    Row{"Request_free", {.family = Family::PointToPoint, .completion = Completion::Free}},
    Row{"Wait", {.family = Family::PointToPoint, .completion = Completion::One}},
    Row{"Waitall", {.family = Family::PointToPoint, .completion = Completion::All}},
    Row{"Waitany", {.family = Family::PointToPoint, .completion = Completion::Any}},
    Row{"Waitsome", {.family = Family::PointToPoint, .completion = Completion::Some}},
    Row{"Test Request_get_status Parrived",
        {.family = Family::PointToPoint, .role = Role::Poll, .completion = Completion::One}},
    Row{"Testall Request_get_status_all",
        {.family = Family::PointToPoint, .role = Role::Poll, .completion = Completion::All}},
    Row{"Testany Request_get_status_any",
        {.family = Family::PointToPoint, .role = Role::Poll, .completion = Completion::Any}},
    Row{"Testsome Request_get_status_some",
        {.family = Family::PointToPoint, .role = Role::Poll, .completion = Completion::Some}},
    Row{"Barrier Ibarrier Barrier_init", {.family = Family::Barrier}},
    Row{"Bcast Ibcast Bcast_init Scatter Iscatter Scatter_init Scatterv Iscatterv Scatterv_init",
        {.family = Family::OneToAll}},
    Row{"Reduce Ireduce Reduce_init Gather Igather Gather_init Gatherv Igatherv Gatherv_init",
        {.family = Family::AllToOne}},
    Row{"Allreduce Iallreduce Allreduce_init Allgather Iallgather Allgather_init Allgatherv Iallgatherv "
        "Allgatherv_init Alltoall Ialltoall Alltoall_init Alltoallv Ialltoallv Alltoallv_init Alltoallw "
        "Ialltoallw Alltoallw_init Reduce_scatter Ireduce_scatter Reduce_scatter_init Reduce_scatter_block "
        "Ireduce_scatter_block Reduce_scatter_block_init",
        {.family = Family::AllToAll}},
    Row{"Scan Iscan Scan_init Exscan Iexscan Exscan_init Neighbor_allgather Ineighbor_allgather "
        "Neighbor_allgather_init Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init "
        "Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoall_init Neighbor_alltoallv Ineighbor_alltoallv "
        "Neighbor_alltoallv_init Neighbor_alltoallw Ineighbor_alltoallw Neighbor_alltoallw_init",
        {.family = Family::OtherCollective}},
    Row{"Comm_dup Comm_dup_with_info Comm_idup Comm_idup_with_info",
        {.duplicates = true, .makesOrFrees = true}},
    Row{"Comm_create Comm_create_group Comm_create_from_group Comm_split Comm_split_type Comm_shrink "
        "Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent Intercomm_create "
        "Intercomm_create_from_groups Intercomm_merge Comm_free",
        {.makesOrFrees = true}},
    Row{"Comm_accept Comm_connect Comm_join Comm_spawn Comm_spawn_multiple Comm_get_parent Comm_disconnect "
        "Comm_set_name Comm_set_info Win_set_name Win_set_info Pcontrol",
        {}},
    Row{"Win_create Win_create_dynamic Win_allocate Win_allocate_shared Win_free",
        {.family = Family::OneSided, .makesOrFrees = true}},
    Row{"Put Get Accumulate Get_accumulate Rput Rget Raccumulate Rget_accumulate Fetch_and_op "
        "Compare_and_swap Win_fence "
        "Win_post Win_start Win_complete Win_wait Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush "
        "Win_flush_all Win_flush_local Win_flush_local_all Win_sync",
        {.family = Family::OneSided}},
    Row{"Win_test", {.family = Family::OneSided, .role = Role::Poll}},
    Row{"File_read File_read_all File_read_at File_read_at_all File_read_shared File_read_ordered "
        "File_iread File_iread_all File_iread_at File_iread_at_all File_iread_shared File_read_all_begin "
        "File_read_at_all_begin File_read_ordered_begin File_read_all_end File_read_at_all_end "
        "File_read_ordered_end File_write File_write_all File_write_at File_write_at_all File_write_shared "
        "File_write_ordered File_iwrite File_iwrite_all File_iwrite_at File_iwrite_at_all "
        "File_iwrite_shared File_write_all_begin File_write_at_all_begin File_write_ordered_begin "
        "File_write_all_end File_write_at_all_end File_write_ordered_end File_sync",
        {.family = Family::FileData}},
    Row{"File_open File_close File_delete File_preallocate File_seek File_seek_shared File_set_view "
        "File_set_size File_set_info File_set_atomicity File_set_errhandler File_get_view File_get_size "
        "File_get_info File_get_atomicity File_get_errhandler File_get_amode File_get_group "
        "File_get_position File_get_position_shared File_get_byte_offset File_get_type_extent "
        "File_create_errhandler File_call_errhandler",
        {.family = Family::FileMetadata}},
};

// Patterns, without the prefix.
constexpr std::array kLocal{"Initialized",
                            "Finalized",
                            "Is_thread_main",
                            "Query_thread",
                            "Wtime",
                            "Wtick",
                            "Get_*version",
                            "Get_processor_name",
                            "Get_count*",
                            "Get_elements*",
                            "Get_address",
                            "Address",
                            "Test_cancelled",
                            "Status_*",
                            "Type_*",
                            "Pack*",
                            "Unpack*",
                            "Reduce_local*",
                            "Op_*",
                            "Group_*",
                            "Info_*",
                            "Alloc_mem",
                            "Free_mem",
                            "Buffer_attach*",
                            "Attr_*",
                            "Keyval_*",
                            "*_attr",
                            "*_keyval",
                            "Error_*",
                            "Errhandler_*",
                            "*_error_*",
                            "*_[gs]et_errhandler",
                            "*_create_errhandler",
                            "*_[gs]et_name",
                            "*_get_info",
                            "*_get_group",
                            "Comm_rank",
                            "Comm_size",
                            "Comm_compare",
                            "Comm_group",
                            "Comm_remote_*",
                            "Comm_test_inter",
                            "Topo_test",
                            "Dims_create",
                            "Cart_coords",
                            "Cart_get",
                            "Cart_rank",
                            "Cart_shift",
                            "Cartdim_get",
                            "Graph_get",
                            "Graphdims_get",
                            "Graph_neighbors*",
                            "Dist_graph_neighbors*",
                            "Win_shared_query*",
                            "File_get_amode",
                            "File_get_position",
                            "File_get_view",
                            "File_get_byte_offset"};

std::unordered_map<std::string_view, const FunctionInfo*> rowsByName() {
  std::unordered_map<std::string_view, const FunctionInfo*> rows;
  for (const Row& row : kRows) {
    for (std::size_t at = 0; at < row.names.size();) {
      const std::size_t end = std::min(row.names.find(' ', at), row.names.size());
      rows[row.names.substr(at, end - at)] = &row.info;
      at = end + 1;
    }
  }
  return rows;
}

}  // namespace

const FunctionInfo& functionInfo(std::string_view name) {
  static const auto rows = rowsByName();
  static constexpr FunctionInfo kNeutral{.listed = false};
  if (!name.starts_with("MPI_") && !name.starts_with("MPIX_")) return kNeutral;
  name.remove_prefix(name.find('_') + 1);
  if (name.ends_with("_c")) name.remove_suffix(2);
  const auto found = rows.find(name);
  return found == rows.end() ? kNeutral : *found->second;
}

bool isLocal(std::string_view name) {
  if (!name.starts_with("MPI_")) return name == kMpi4pyHelpers;
  const std::string rest(name.substr(name.find('_') + 1));
  return std::ranges::any_of(kLocal,
                             [&](const char* pattern) { return fnmatch(pattern, rest.c_str(), 0) == 0; });
}

bool isIndependentIo(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return functionInfo(name).family == Family::FileData && !has("_all") && !has("_ordered") && !has("_sync");
}

}  // namespace mpitap::model
