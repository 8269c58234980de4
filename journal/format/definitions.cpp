#include "journal/format/definitions.h"

#include <array>
#include <type_traits>

#include "journal/format/format.h"
#include "journal/format/samples.h"
#include "journal/format/varint.h"

namespace mpitap::journal {
namespace {

template <class Value>
void append(std::string& out, const Value& value) {
  if constexpr (std::is_signed_v<Value>) {
    append(out, zigzag(value));
  } else if constexpr (std::is_unsigned_v<Value> || std::is_enum_v<Value>) {
    std::array<std::uint8_t, kMaxVarint> bytes{};
    out.append(bytes.data(), putVarint(bytes.data(), static_cast<std::uint64_t>(value)));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    append(out, value.size());
    out += value;
  } else if constexpr (requires { value.size(); }) {
    if (requires { Value::kMayBeAbsent; } && value.empty()) return;
    append(out, value.size());
    for (const auto& element : value) append(out, element);
  } else {
    std::apply([&](const auto&... field) { (append(out, field), ...); }, Value::fields(value));
  }
}

template <class Variant>
std::string frameOf(const Variant& definition) {
  std::string payload;
  append(payload, definition.index());
  std::visit([&](const auto& value) { append(payload, value); }, definition);
  const FrameHeader header{kFrameMagic, static_cast<std::uint32_t>(payload.size()),
                           static_cast<std::uint32_t>(hashBytes(std::as_bytes(std::span{payload})))};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + payload;
}

}  // namespace

std::string encodeFrame(const Definition& definition) { return frameOf(definition); }

std::string encodeSampleRecord(const SampleRecord& record) { return frameOf(record); }

std::size_t endOfFirstFrame(const std::string& file) {
  FrameHeader first{};
  if (file.size() >= sizeof(FileHeader))
    file.copy(reinterpret_cast<char*>(&first), sizeof first, sizeof(FileHeader));
  return sizeof(FileHeader) + sizeof first + first.size;
}

std::vector<RankRun> toRuns(const std::vector<std::int32_t>& ranks) {
  std::vector<RankRun> runs;
  std::int32_t previous = 0;
  for (const std::int32_t rank : ranks) {
    if (!runs.empty() && (runs.back().count == 1 || rank - previous == runs.back().stride)) {
      runs.back().stride = rank - previous;
      ++runs.back().count;
    } else {
      runs.push_back({rank, 1, 0});
    }
    previous = rank;
  }
  return runs;
}

}  // namespace mpitap::journal
