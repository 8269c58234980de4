// Perfetto's packets, one after another. The frequent ones are put together from pieces that were encoded
// beforehand.
#pragma once

#include <cstring>
#include <protozero/pbf_builder.hpp>
#include <protozero/varint.hpp>
#include <string>

#include "support/outside_job/workers.h"
#include "trace/events.h"
#include "writers/perfetto/deflate.h"
#include "writers/perfetto/schema.h"

namespace mpitap::writers::perfetto {

template <class Fields>
std::string encoded(const auto& fill) {
  std::string bytes;
  protozero::pbf_builder<Fields> builder(bytes);
  fill(builder);
  return bytes;
}

template <class Value>
std::string annotation(const char* name, const Value& value) {
  return encoded<TrackEvent>([&](auto& event) {
    protozero::pbf_builder<Annotation> annotation(event, TrackEvent::Annotation);
    annotation.add_string(Annotation::Name, name);
    if constexpr (std::is_integral_v<Value>) {
      annotation.add_int64(Annotation::Integer, static_cast<std::int64_t>(value));
    } else {
      annotation.add_string(Annotation::String, value);
    }
  });
}

// These are encoded as they are written.
struct Varint {
  TrackEvent field;
  std::uint64_t value;
};
struct Fixed64 {
  TrackEvent field;
  std::uint64_t value;
};
template <std::size_t Size>
struct Number {  // an annotation
  const char (&name)[Size];
  std::int64_t value;
};
template <std::size_t Size>
Number(const char (&)[Size], std::int64_t) -> Number<Size>;

class Packets {
 public:
  // A packet with a track event, which has these pieces too. The time comes last, and so should a piece that
  // never repeats: the longer the runs that do, the quicker they are to compress.
  [[gnu::always_inline]] void event(trace::Time time, std::uint64_t track, EventType type,
                                    const auto&... pieces) {
    constexpr std::size_t kFixedPieces = 256;
    char* const start = reinterpret_cast<char*>(bytes_.room((kFixedPieces + ... + sizeOf(pieces))));
    *start = static_cast<char>(key(Trace::Packet, kBytes));
    char* out = number(start + 2, Packet::Sequence, kOnlySequence);
    out = number(out, Packet::SequenceFlags, kNeedsState);
    *out = static_cast<char>(key(Packet::TrackEvent, kBytes));
    char* const event = out + 2;
    out = number(number(event, TrackEvent::Type, static_cast<std::uint64_t>(type)), TrackEvent::Track, track);
    ((out = put(out, pieces)), ...);
    out = number(close(event, out), Packet::Timestamp, static_cast<std::uint64_t>(time));
    bytes_.extend(close(start + 2, out) - start);
    compressIfMany();
  }

  void other(const auto& fill) {
    bytes_.append(encoded<Trace>([&](auto& trace) {
      protozero::pbf_builder<Packet> packet(trace, Trace::Packet);
      packet.add_uint32(Packet::Sequence, kOnlySequence);
      fill(packet);
    }));
    compressIfMany();
  }

  // The packets so far will not be compressed.
  void leavePlain() {
    done_.append({reinterpret_cast<const char*>(bytes_.bytes().data()), bytes_.bytes().size()});
    bytes_.clear();
  }

  std::size_t size() const { return done_.bytes().size() + bytes_.bytes().size(); }
  // For the file.
  std::span<const std::byte> bytes() {
    compress();
    return done_.bytes();
  }
  void clear() { done_.clear(); }

 private:
  static constexpr std::uint32_t kOnlySequence = 1;
  enum WireType : std::uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2 };

  static constexpr std::uint32_t key(auto field, WireType type) {
    return static_cast<std::uint32_t>(field) << 3 | type;
  }
  [[gnu::always_inline]] static char* varint(char* out, std::uint64_t value) {
    return out + protozero::add_varint_to_buffer(out, value);
  }
  [[gnu::always_inline]] static char* number(char* out, auto field, std::uint64_t value) {
    return varint(varint(out, key(field, kVarint)), value);
  }

  // One byte was left before `body` for its length. Returns the new end.
  [[gnu::always_inline]] static char* close(char* body, char* end) {
    const auto size = static_cast<std::size_t>(end - body);
    const int more = size < 128 ? 0 : protozero::length_of_varint(size) - 1;
    if (more != 0) [[unlikely]]
      std::memmove(body + more, body, size);
    varint(body - 1, size);
    return end + more;
  }

  static std::size_t sizeOf(const std::string& piece) { return piece.size(); }
  static std::size_t sizeOf(const auto&) { return 0; }

  static char* put(char* out, const std::string& piece) { return out + piece.copy(out, piece.size()); }
  [[gnu::always_inline]] static char* put(char* out, Varint piece) {
    return number(out, piece.field, piece.value);
  }
  // Nothing for 0.
  [[gnu::always_inline]] static char* put(char* out, Fixed64 piece) {
    if (piece.value == 0) return out;
    out = varint(out, key(piece.field, kFixed64));
    std::memcpy(out, &piece.value, sizeof piece.value);
    return out + sizeof piece.value;
  }
  // Nothing for a negative value, which stands for none.
  template <std::size_t Size>
  [[gnu::always_inline]] static char* put(char* out, Number<Size> piece) {
    if (piece.value < 0) return out;
    char* const body = varint(out, key(TrackEvent::Annotation, kBytes)) + 1;
    out = varint(varint(body, key(Annotation::Name, kBytes)), Size - 1);
    std::memcpy(out, piece.name, Size - 1);
    return close(body, number(out + Size - 1, Annotation::Integer, static_cast<std::uint64_t>(piece.value)));
  }

  void compress() {
    appendDeflated(bytes_.bytes(), done_);
    bytes_.clear();
  }
  // While they are still in the caches.
  [[gnu::always_inline]] void compressIfMany() {
    constexpr std::size_t kBytesAtOnce = 256 << 10;
    if (bytes_.bytes().size() >= kBytesAtOnce) [[unlikely]]
      compress();
  }

  support::Parcel bytes_;
  support::Parcel done_;
};

}  // namespace mpitap::writers::perfetto
