// Turns one block's records back into events: the inverse of EventWriter.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "journal/format/block.h"
#include "journal/format/varint.h"

namespace mpitap::journal {

using CounterArray = std::array<std::int64_t, kMaxCounters>;

// For the next Enter or Leave.
struct CounterValues {
  std::span<const std::int64_t> values;
};

// A Fold, with what the counters gained inside its polls.
struct CountedFold : Fold {
  std::span<const std::int64_t> sums;
};

class RecordDecoder {
 public:
  RecordDecoder() = default;
  // An Enter's site must be below `sites`.
  RecordDecoder(const Block& block, SiteId sites)
      : at_{block.records(), block.header().time, block.header().nextOperation},
        end_(at_.in + block.header().size),
        sites_(sites) {}

  bool atEnd() const { return at_.in >= end_; }

  OperationId nextOperation() const { return at_.nextOperation; }

  // Gives the next record to `sink`, unless it only qualifies later ones. Returns false instead if it is
  // malformed. `counters` is zero at the block's start, and only this function changes it.
  template <class Sink>
  bool decode(Sink& sink, CounterArray& counters) {
    const unsigned head = *at_.in++;
    if (kForms[head] == Form::Other) return decodeOther(sink, head, counters);
    bool whole = false;
    const auto ifWhole = [&](const auto& record) { whole = give(sink, record); };
    if (kForms[head] == Form::Enter) return decodeEnter(at_, ifWhole, head) && whole;
    if (kForms[head] != Form::Leave) return decodeOperation(at_, ifWhole, head) && whole;
    decodeLeave(at_, ifWhole, head);
    return whole;
  }

  // The same for as long as the records are usual calls and sink.wantsMore(): an Enter, sends, receives,
  // their endings and repeated collectives, and a Leave. It may stop inside a call.
  template <class Sink>
  [[gnu::always_inline]] bool decodeUsualCalls(Sink& sink) {
    Cursor at = at_;  // a copy stays in registers
    const bool wellFormed = decodeUsualCalls(at, sink);
    at_ = at;
    return wellFormed;
  }

 private:
  struct Cursor {
    const std::uint8_t* in = nullptr;
    Ticks time = 0;
    OperationId nextOperation = 0;

    [[gnu::always_inline]] std::uint64_t number() {
      if ((*in & 1) != 0) [[likely]]
        return *in++ >> 1;
      return takeVarint(in);
    }
    [[gnu::always_inline]] std::int32_t smallSigned() {
      return static_cast<std::int32_t>(unzigzag(number()));
    }
    [[gnu::always_inline]] OperationId back(std::uint64_t distance) const {
      return nextOperation - 1 - distance;
    }
    [[gnu::always_inline]] OperationId operation() {
      const std::uint64_t code = number();
      return code == 1 ? number() : back(code / 2);
    }
  };

  struct LastEnvelope {
    Envelope envelope;
    Mode mode = Mode::Standard;
  };

  // The records of usual calls, by their first byte.
  enum class Form : std::uint8_t {
    Post,
    Send,
    ShortCompleted,
    ShortReceived,
    Received,
    Finished,
    SameCollective,
    Leave,  // the operations end here
    Enter,
    Other
  };
  static constexpr std::array<Form, 256> kForms = [] {
    std::array<Form, 256> forms{};
    const auto from = [&](unsigned head, Form form) { std::fill(forms.begin() + head, forms.end(), form); };
    from(0, Form::Other);
    from(tag::kPost, Form::Post);
    from(tag::kSend, Form::Send);
    from(tag::kShortEnter, Form::Enter);
    from(tag::kShortCompleted, Form::ShortCompleted);
    from(tag::kShortReceived, Form::ShortReceived);
    from(tag::kShortLeave, Form::Leave);
    forms[tag::kEnter] = Form::Enter;
    forms[tag::kLeave] = Form::Leave;
    forms[tag::kReceived] = Form::Received;
    forms[tag::kFinished] = Form::Finished;
    forms[tag::kSameCollective] = Form::SameCollective;
    return forms;
  }();

  std::uint64_t number() { return at_.number(); }
  std::uint32_t small() { return static_cast<std::uint32_t>(number()); }
  std::int32_t smallSigned() { return at_.smallSigned(); }
  Envelope envelope() { return {small(), smallSigned(), smallSigned()}; }
  // An unknown value makes the record malformed.
  template <class Enum>
  Enum upTo(Enum last, std::uint64_t value) {
    if (value <= static_cast<std::uint64_t>(last)) return static_cast<Enum>(value);
    end_ = at_.in - 1;
    return last;
  }

  template <class Sink, class Record>
  bool give(Sink& sink, const Record& record) {
    if (at_.in > end_) return false;
    sink(record);
    return true;
  }

  // It leaves the block's last few records to decode(), and so need not ask whether a record is whole.
  template <class Sink>
  [[gnu::always_inline]] bool decodeUsualCalls(Cursor& at, Sink& sink) {
    constexpr std::ptrdiff_t kLongestRecord = 1 + 4 * kMaxVarint;
    const std::uint8_t* const end = end_ - std::min(end_ - at.in, kLongestRecord);
    while (at.in < end && kForms[*at.in] == Form::Enter && sink.wantsMore()) {
      if (!decodeEnter(at, sink, *at.in++)) [[unlikely]]
        return false;
      while (at.in < end && kForms[*at.in] < Form::Leave) {
        if (!decodeOperation(at, sink, *at.in++)) [[unlikely]]
          return false;
      }
      if (at.in >= end || kForms[*at.in] != Form::Leave) [[unlikely]]
        break;
      decodeLeave(at, sink, *at.in++);
    }
    return true;
  }

  template <class Sink>
  [[gnu::always_inline]] bool decodeEnter(Cursor& at, Sink& sink, unsigned head) {
    const auto site = static_cast<SiteId>(head != tag::kEnter ? head - tag::kShortEnter : at.number());
    if (site >= sites_) [[unlikely]]
      return false;
    sink(Enter{at.time += at.number(), site});
    return true;
  }

  template <class Sink>
  [[gnu::always_inline]] static void decodeLeave(Cursor& at, Sink& sink, unsigned head) {
    sink(Leave{at.time += head >= tag::kShortLeave ? head - tag::kShortLeave : at.number()});
  }

  template <class Sink>
  [[gnu::always_inline]] bool decodeOperation(Cursor& at, Sink& sink, unsigned head) {
    switch (kForms[head]) {
      case Form::Post: return decodePost(at, sink, head);
      case Form::Send: return decodeSend(at, sink, head);
      case Form::ShortCompleted:
        sink(Finished{at.back(head - tag::kShortCompleted), Outcome::Completed, 0});
        return true;
      case Form::ShortReceived:
        if (head >= tag::kShortResized) receivedBytes_ = at.number();
        sink(Received{at.back((head - tag::kShortReceived) % tag::kShortReceives), kAsPosted, kAsPosted,
                      receivedBytes_});
        return true;
      case Form::Received:
        sink(Received{at.operation(), at.smallSigned(), at.smallSigned(), receivedBytes_ = at.number()});
        return true;
      case Form::Finished: return decodeFinished(at, sink);
      default:
        collective_.id = at.nextOperation++;
        if (hasCollective_) sink(collective_);
        return hasCollective_;
    }
  }

  template <class Sink>
  [[gnu::always_inline]] static bool decodeFinished(Cursor& at, Sink& sink) {
    const OperationId id = at.operation();
    const std::uint64_t outcome = at.number();
    if (outcome > static_cast<std::uint64_t>(Outcome::Failed)) [[unlikely]]
      return false;
    sink(Finished{id, static_cast<Outcome>(outcome), at.number()});
    return true;
  }

  [[gnu::always_inline]] static bool takeChannel(Cursor& at, LastEnvelope& last) {
    const std::uint64_t channel = at.number();
    last.envelope.communicator = static_cast<ObjectId>(channel >> tag::kModeBits);
    last.mode = static_cast<Mode>(channel % (1U << tag::kModeBits));
    return last.mode <= Mode::Partitioned;
  }

  template <class Sink>
  [[gnu::always_inline]] bool decodeSend(Cursor& at, Sink& sink, unsigned head) {
    if ((head & tag::kCommunicator) != 0 && !takeChannel(at, send_)) return false;
    if ((head & tag::kPeer) != 0) send_.envelope.peer = static_cast<std::int32_t>(at.number());
    if ((head & tag::kTag) != 0) send_.envelope.tag = static_cast<std::int32_t>(at.number());
    if ((head & tag::kBytes) != 0) sentBytes_ = at.number();
    sink(Send{at.nextOperation++, send_.envelope, sentBytes_, send_.mode, (head & tag::kRequest) != 0});
    return true;
  }

  template <class Sink>
  [[gnu::always_inline]] bool decodePost(Cursor& at, Sink& sink, unsigned head) {
    if ((head & tag::kCommunicator) != 0 && !takeChannel(at, post_)) return false;
    if ((head & tag::kPeer) != 0) post_.envelope.peer = at.smallSigned();
    if ((head & tag::kTag) != 0) post_.envelope.tag = at.smallSigned();
    sink(Post{at.nextOperation++, post_.envelope, post_.mode, (head & tag::kRequest) != 0, false});
    return true;
  }

  template <class Sink>
  bool decodeOther(Sink& sink, unsigned head, CounterArray& counters) {
    switch (head) {
      case tag::kFold: return decodeFold(sink);
      case tag::kCounters: return decodeCounters(sink, counters);
      case tag::kProbe: return give(sink, Probe{envelope()});
      case tag::kAwaited: return give(sink, Awaited{at_.operation()});
      case tag::kCollective: takeCollective(); return give(sink, collective_);
      case tag::kPeerCounts: return give(sink, takePeerCounts());
      case tag::kRmaOperation: return give(sink, takeRmaOperation());
      case tag::kWindowSync: return give(sink, takeWindowSync());
      case tag::kFileAccess: return give(sink, takeFileAccess());
      case tag::kRare: return decodeRare(sink);
      default: return false;
    }
  }

  template <class Sink>
  bool decodeRare(Sink& sink) {
    const std::uint64_t code = number();
    if (code >= tag::kFirstSized) return decodeSized(sink, code);
    switch (code) {
      case tag::kCreated: return give(sink, Created{small()});
      case tag::kPhaseMark: return give(sink, PhaseMark{at_.time += number(), small()});
      case tag::kRecordingState:
        return give(sink, RecordingState{at_.time += number(), upTo(Recording::Dropped, number())});
      case tag::kSkipped: {
        const SkippedKind kind = upTo(SkippedKind::Lock, number());
        return give(sink, Skipped{envelope(), number(), kind});
      }
      case tag::kUnrecordedPost:
        return give(sink,
                    Post{at_.nextOperation++, envelope(), upTo(Mode::Partitioned, number()), true, true});
      default: return false;
    }
  }

  template <class Sink>
  bool decodeSized(Sink& sink, std::uint64_t kind) {
    const std::uint64_t size = number();
    if (at_.in > end_ || size > static_cast<std::uint64_t>(end_ - at_.in)) return false;
    const std::uint8_t* const next = at_.in + size;
    const auto giveAndPassOver = [&](const auto& record) {
      if (at_.in > next) return false;
      at_.in = next;
      return give(sink, record);
    };
    if (kind == tag::kSequence) return giveAndPassOver(Sequence{small(), number()});
    if (kind == tag::kUnended) return giveAndPassOver(takeUnended());
    if (kind == tag::kLateObject)
      return giveAndPassOver(LateObject{small(), number(), small(), small(), small()});
    if (kind == tag::kNextOperation)
      return skipOperations() && giveAndPassOver(NextOperation{at_.nextOperation});
    if (kind != tag::kOperator) return giveAndPassOver(UnknownRecord{});
    const std::uint64_t code = number();
    reduction_ =
        code <= static_cast<std::uint64_t>(Operator::Minloc) ? static_cast<Operator>(code) : Operator::User;
    return std::exchange(at_.in, next) <= next;
  }

  template <class Sink>
  bool decodeFold(Sink& sink) {
    Fold fold{};
    std::memcpy(&fold, at_.in, sizeof fold);
    const std::size_t count = at_.in[sizeof fold];
    if (count > kMaxCounters || fold.calls == 0) return false;
    CounterArray sums{};
    at_.in += sizeof fold + 1;
    std::memcpy(sums.data(), at_.in, count * sizeof sums[0]);
    at_.in += count * sizeof sums[0];
    return give(sink, CountedFold{fold, {sums.data(), count}});
  }

  template <class Sink>
  bool decodeCounters(Sink& sink, CounterArray& counters) {
    const std::uint64_t count = number();
    if (count > kMaxCounters) return false;
    const std::span values{counters.data(), count};
    for (std::int64_t& value : values) __builtin_add_overflow(value, unzigzag(number()), &value);
    return give(sink, CounterValues{values});
  }

  void takeCollective();
  PeerCounts takePeerCounts();
  RmaOperation takeRmaOperation();
  WindowSync takeWindowSync();
  FileAccess takeFileAccess();
  Unended takeUnended();
  bool skipOperations();

  Cursor at_;
  const std::uint8_t* end_ = nullptr;
  SiteId sites_ = 0;
  bool hasCollective_ = false;
  Operator reduction_ = Operator::Unknown;
  LastEnvelope send_, post_;
  std::uint64_t sentBytes_ = 0;
  std::uint64_t receivedBytes_ = 0;
  Collective collective_{};
};

}  // namespace mpitap::journal
