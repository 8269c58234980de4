#include "analysis/detail/operations.h"

namespace mpitap::analysis {
namespace {

using OperationKind = OperationRecord::Kind;

void describeRow(const trace::Operation& row, OperationKind kind, bool ends, OperationRecord& record) {
  using Part = OperationRecord::Part;
  record.kind = kind;
  record.part = !row.request ? Part::Whole : (ends ? Part::Ends : Part::Starts);
  // Only a cancellation is always known beforehand. Other endings depend on where the slice ends.
  record.state = ends || row.state == trace::State::Cancelled ? row.state : trace::State::Open;
  record.age = record.entered - row.started;
}

void describeEnd(const trace::MessageEnd& end, OperationKind kind, bool ends, OperationRecord& record) {
  describeRow(end, kind, ends, record);
  const bool asPosted = kind == OperationKind::Receive && record.state != trace::State::Completed;
  record.id = end.operation;
  record.object = end.communicator;
  record.peer = asPosted && end.anySource ? trace::kAny : end.peer;
  record.tag = asPosted && end.anyTag ? trace::kAny : end.tag;
  record.bytes = asPosted ? 0 : static_cast<std::int64_t>(end.bytes);
}

bool describeCollective(const trace::CollectivePart& part, bool ends, OperationRecord& record) {
  const trace::Collective& collective = part.collective;
  describeRow(part, OperationKind::Collective, ends, record);
  record.variety = static_cast<std::uint8_t>(collective.kind);
  record.object = collective.communicator;
  record.peer = collective.root;
  record.tag = static_cast<std::int32_t>(collective.series);
  record.place = static_cast<std::int64_t>(collective.ordinal);
  record.bytes = static_cast<std::int64_t>(collective.sent);
  record.bytesReceived = static_cast<std::int64_t>(collective.received);
  return part.of.on == trace::ObjectKind::Communicator;
}

bool describeOther(const trace::OtherOperation& row, bool ends, OperationRecord& record) {
  if (const auto* const probe = std::get_if<trace::Probe>(&row.what)) {
    describeRow(row, OperationKind::Probe, ends, record);
    record.object = probe->communicator;
    record.peer = probe->peer;
    record.tag = probe->tag;
  } else if (const auto* const transfer = std::get_if<trace::RmaOperation>(&row.what)) {
    describeRow(row, OperationKind::Transfer, ends, record);
    record.variety = static_cast<std::uint8_t>(transfer->kind);
    record.object = transfer->window;
    record.peer = transfer->target;
    record.bytes = static_cast<std::int64_t>(transfer->sent);
    record.bytesReceived = static_cast<std::int64_t>(transfer->received);
  } else if (const auto* const access = std::get_if<trace::FileAccess>(&row.what)) {
    describeRow(row, OperationKind::FileAccess, ends, record);
    record.variety = static_cast<std::uint8_t>(access->kind);
    record.object = access->file;
    record.place = access->offset;
    record.bytes = static_cast<std::int64_t>(ends ? row.moved : access->bytes);
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool describeOperation(const trace::RankTables& tables, trace::Entry entry, OperationRecord& record) {
  using trace::Entry;
  switch (entry.kind()) {
    case Entry::kSendStarts:
    case Entry::kSendEnds:
      describeEnd(tables.sends[entry.row()], OperationKind::Send, entry.ends(), record);
      return true;
    case Entry::kReceiveStarts:
    case Entry::kReceiveEnds:
      describeEnd(tables.receives[entry.row()], OperationKind::Receive, entry.ends(), record);
      return true;
    case Entry::kCollectiveStarts:
    case Entry::kCollectiveEnds:
      return describeCollective(tables.collectives[entry.row()], entry.ends(), record);
    case Entry::kOtherStarts:
    case Entry::kOtherEnds: return describeOther(tables.others[entry.row()], entry.ends(), record);
    default: return false;
  }
}

}  // namespace mpitap::analysis
