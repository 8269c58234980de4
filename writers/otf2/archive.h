// The OTF2 library's handles. Any failure inside the library is an exception.
#pragma once

#include <otf2/otf2.h>

#include <cstdint>
#include <filesystem>
#include <memory>

#include "writers/otf2/deferred_calls.h"

namespace mpitap::writers {

template <auto Release>
struct Otf2Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
using Otf2Attributes = std::unique_ptr<OTF2_AttributeList, Otf2Releaser<OTF2_AttributeList_Delete>>;
using Otf2IdMap = std::unique_ptr<OTF2_IdMap, Otf2Releaser<OTF2_IdMap_Free>>;

// An open archive. It is only ever closed by close(): after a failed write the library frees its buffers
// twice, so one that an exception leaves behind is abandoned.
class Otf2Archive {
 public:
  enum class Part : bool {
    Locations,  // the files of some locations, in a folder that exists; many may be open on one archive
    Head,       // the anchor and the global definitions
  };

  // `largestList` is the length of the longest list that a definition of the archive holds.
  Otf2Archive(const std::filesystem::path& anchor, Part part, std::size_t largestList);
  Otf2Archive(const Otf2Archive&) = delete;
  Otf2Archive& operator=(const Otf2Archive&) = delete;

  // From now on, a thread of its own encodes and writes the event records, if one is to be had. No record
  // may then take a pointer to its fields.
  void writeEventsAside();

  // These wait for the records so far.
  OTF2_Archive* get() const;
  std::uint64_t closeEvents(OTF2_EvtWriter* writer) const;  // returns their number
  void close() const { OTF2_Archive_Close(get()); }

 private:
  friend struct EventRecordWriter;

  template <auto Function>
  [[gnu::always_inline]] void call(auto... arguments) const {
    aside_ ? aside_->add<Function>(arguments...) : void(Function(arguments...));
  }

  OTF2_Archive* archive_;
  Otf2Attributes attributes_{OTF2_AttributeList_New()};
  std::unique_ptr<DeferredCalls> aside_;  // last, since its thread uses the rest
};

// Writes event records at one location and time.
struct EventRecordWriter {
  const Otf2Archive& archive;
  OTF2_EvtWriter* writer = nullptr;
  OTF2_TimeStamp now = 0;

  template <auto Record>
  [[gnu::always_inline]] void put(auto... fields) const {
    putAt<Record>(now, fields...);
  }
  template <auto Record>
  [[gnu::always_inline]] void putAt(OTF2_TimeStamp time, auto... fields) const {
    archive.call<Record>(writer, nullptr, time, fields...);
  }

  template <auto Add>
  [[gnu::always_inline]] void addAttribute(OTF2_AttributeRef attribute, auto value) const {
    archive.call<Add>(archive.attributes_.get(), attribute, value);
  }
  // It uses up those that were added.
  template <auto Record>
  [[gnu::always_inline]] void putWithAttributes(auto... fields) const {
    archive.call<Record>(writer, archive.attributes_.get(), now, fields...);
  }
};

}  // namespace mpitap::writers
