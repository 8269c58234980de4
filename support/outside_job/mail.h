// What the workers of a group send each other: streams of plain records, and single values of any shape.
// All workers run one build on one kind of processor, so bytes travel as they lie in memory.
#pragma once

#include <cstring>
#include <new>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/outside_job/workers.h"

namespace mpitap::support {

template <class Record>
requires std::is_trivially_copyable_v<Record>
class Mailbox {
 public:
  explicit Mailbox(WorkerGroup& group) : group_(group), out_(group.size()), in_(group.size()) {}

  // A record for the caller to fill.
  [[gnu::always_inline]] Record& to(std::size_t worker) {
    return *new (out_[worker].extend(sizeof(Record))) Record;
  }

  void toAll(const Record& record) {
    for (std::size_t worker = 0; worker < out_.size(); ++worker) to(worker) = record;
  }

  // Delivers all workers' records, in place of those delivered before.
  void exchange() {
    group_.exchange(out_);
    in_.swap(out_);
    for (Parcel& parcel : out_) parcel.clear();
  }

  std::span<const Record> from(std::size_t worker) const {
    const std::span<std::byte> bytes = in_[worker].bytes();
    return {reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)};
  }

  // Each sender's records come in their order.
  void forEach(const auto& take) const {
    for (std::size_t worker = 0; worker < in_.size(); ++worker) {
      for (const Record& record : from(worker)) take(record);
    }
  }

 private:
  WorkerGroup& group_;
  std::vector<Parcel> out_;
  std::vector<Parcel> in_;
};

// A value is plain bytes, a tuple, a string or vector, or a struct whose static fields() ties its members.
template <class Value>
void pack(Parcel& parcel, const Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value> && !requires { std::tuple_size<Value>::value; }) {
    std::memcpy(parcel.extend(sizeof value), &value, sizeof value);
  } else if constexpr (requires { std::tuple_size<Value>::value; }) {
    std::apply([&](const auto&... field) { (pack(parcel, field), ...); }, value);
  } else if constexpr (requires { value.size(); }) {
    pack(parcel, value.size());
    for (const auto& element : value) pack(parcel, element);
  } else {
    pack(parcel, Value::fields(value));
  }
}

template <class Value>
void unpack(const std::byte*& bytes, Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value> && !requires { std::tuple_size<Value>::value; }) {
    std::memcpy(static_cast<void*>(&value), std::exchange(bytes, bytes + sizeof value), sizeof value);
  } else if constexpr (requires { std::tuple_size<Value>::value; }) {
    std::apply([&](auto&... field) { (unpack(bytes, field), ...); }, value);
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = 0;
    unpack(bytes, size);
    value.resize(size);
    for (auto& element : value) unpack(bytes, element);
  } else {
    auto fields = Value::fields(value);
    unpack(bytes, fields);
  }
}

// Sends `value` to the workers below `receivers`, unless `silent`. Returns what came, by sender.
template <class Value>
std::vector<Value> sendToFirst(WorkerGroup& group, std::size_t receivers, Value value, bool silent = false) {
  std::vector<Parcel> parcels(group.size());
  for (std::size_t worker = 0; worker < receivers && !silent; ++worker) {
    if (worker != group.index()) pack(parcels[worker], value);
  }
  group.exchange(parcels);
  std::vector<Value> values(group.index() < receivers ? group.size() : 0);
  for (std::size_t worker = 0; worker < values.size(); ++worker) {
    const std::byte* bytes = parcels[worker].bytes().data();
    if (!parcels[worker].bytes().empty()) unpack(bytes, values[worker]);
    parcels[worker] = {};
  }
  if (!values.empty()) values[group.index()] = std::move(value);
  return values;
}

// Each worker's value, for the leader; nothing for the others.
template <class Value>
std::vector<Value> gather(WorkerGroup& group, Value value) {
  return sendToFirst(group, 1, std::move(value));
}

template <class Value>
std::vector<Value> allGather(WorkerGroup& group, Value value) {
  return sendToFirst(group, group.size(), std::move(value));
}

// Gives every worker the leader's value.
template <class Value>
void broadcast(WorkerGroup& group, Value& value) {
  value = std::move(sendToFirst(group, group.size(), std::move(value), !group.leads()).front());
}

// Returns when all workers have come here.
inline void barrier(WorkerGroup& group) {
  std::vector<Parcel> nothing(group.size());
  group.exchange(nothing);
}

}  // namespace mpitap::support
