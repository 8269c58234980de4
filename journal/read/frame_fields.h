// Decodes one frame of a definitions file or a samples file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>

#include "journal/format/format.h"
#include "journal/format/varint.h"

namespace mpitap::journal {

inline bool isWhole(const FrameHeader& header, std::span<const std::uint8_t> payload) {
  return !payload.empty() && static_cast<std::uint32_t>(hashBytes(std::as_bytes(payload))) == header.checksum;
}

// A varint may be read at the end of the bytes.
class FrameFields {
 public:
  explicit FrameFields(std::span<const std::uint8_t> bytes) : in_(bytes.data()), end_(in_ + bytes.size()) {}

  bool good() const { return good_; }

  template <class Value>
  void take(Value& value) {
    if constexpr (std::is_signed_v<Value>) {
      value = static_cast<Value>(unzigzag(number()));
    } else if constexpr (std::is_unsigned_v<Value> || std::is_enum_v<Value>) {
      value = static_cast<Value>(number());
    } else if constexpr (std::is_same_v<Value, std::string>) {
      const std::size_t size = length();
      value.assign(in_, in_ + size);
      in_ += size;
    } else if constexpr (requires { value.size(); }) {
      if (requires { Value::kMayBeAbsent; } && in_ == end_) return;
      value.resize(length());
      for (auto& element : value) take(element);
    } else {
      std::apply([this](auto&... field) { (this->take(field), ...); }, Value::fields(value));
    }
  }

  std::uint64_t number() {
    const std::uint64_t value = takeVarint(in_);
    return in_ <= end_ ? value : fail();
  }

 private:
  // No element is shorter than a byte.
  std::size_t length() {
    const std::uint64_t size = number();
    return size <= static_cast<std::size_t>(end_ - in_) ? size : fail();
  }
  std::size_t fail() {
    good_ = false;
    in_ = end_;
    return 0;
  }

  const std::uint8_t* in_;
  const std::uint8_t* end_;
  bool good_ = true;
};

// Nothing for a kind that `Record` lacks, or for fields that are cut short.
template <class Record, std::size_t Index = 0>
std::optional<Record> decodeFrame(std::uint64_t index, FrameFields& fields) {
  if constexpr (Index == std::variant_size_v<Record>) {
    return std::nullopt;
  } else {
    if (index != Index) return decodeFrame<Record, Index + 1>(index, fields);
    std::variant_alternative_t<Index, Record> value{};
    fields.take(value);
    if (!fields.good()) return std::nullopt;
    return value;
  }
}

}  // namespace mpitap::journal
