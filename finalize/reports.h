// Orders and reports, as the bytes that the rendezvous carries.
#pragma once

#include <cstring>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "support/outside_job/mail.h"
#include "trace/job.h"

namespace mpitap::finalize {

// The length comes first, since a full disk may cut a message short.
std::string packed(const auto& message) {
  support::Parcel parcel;
  parcel.extend(sizeof(std::size_t));
  support::pack(parcel, message);
  const std::size_t length = parcel.bytes().size();
  std::memcpy(parcel.bytes().data(), &length, sizeof length);
  return {reinterpret_cast<const char*>(parcel.bytes().data()), length};
}

template <class Message>
std::optional<Message> unpacked(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::byte*>(text.data());
  std::size_t length = 0;
  if (text.size() <= sizeof length) return std::nullopt;
  support::unpack(bytes, length);
  if (length != text.size()) return std::nullopt;
  Message message;
  support::unpack(bytes, message);
  return message;
}

template <class Result>
struct Report {
  Result result{};
  bool isDone = false;
  std::string failure;  // empty also if no report came

  static auto fields(auto& r) { return std::tie(r.result, r.isDone, r.failure); }
  static Report in(std::string_view bytes) { return unpacked<Report>(bytes).value_or(Report{}); }
};

// Carries an order out, and returns the report, also after a failure.
template <class Order>
std::string reportOn(std::string_view order, const auto& carryOut) {
  Report<decltype(carryOut(Order{}))> report;
  try {
    report.result = carryOut(unpacked<Order>(order).value());
    report.isDone = true;
  } catch (const std::exception& error) {
    report.failure = error.what();
  }
  return packed(report);
}

// A journal that was still open when the leader opened the job has grown since, so its child would read
// another.
inline bool canBeOrdered(const trace::Job& job, trace::Rank rank) {
  return rank < job.ranks() && job.processes[rank].ending != trace::Ending::Unfinished &&
         job.processes[rank].ending != trace::Ending::Missing;
}

}  // namespace mpitap::finalize
