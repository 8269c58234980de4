#include "collectors/stacks/unwinder.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <unwind.h>

#include <algorithm>
#include <memory>

#include "collectors/processor.h"
#include "collectors/stacks/libunwind_names.h"
#include "support/in_job/system.h"

namespace mpitap::collectors {
namespace {

struct Libunwind {
  void* library = support::openPrivately(MPITAP_UNWIND_NAME, MPITAP_UNWIND_FOLDER);

  MPITAP_FROM_LIBUNWIND(backtrace, unw_backtrace);
#ifdef __x86_64__  // elsewhere it is inline code
  MPITAP_FROM_LIBUNWIND(getContext, unw_tdep_getcontext);
#endif
  MPITAP_FROM_LIBUNWIND(start, unw_init_local);
  MPITAP_FROM_LIBUNWIND(step, unw_step);
  MPITAP_FROM_LIBUNWIND(getRegister, unw_get_reg);
  MPITAP_FROM_LIBUNWIND(placeOf, unw_get_save_loc);

  unw_word_t valueOf(unw_cursor_t& cursor, int which) const {
    unw_word_t value = 0;
    getRegister(&cursor, which, &value);
    return value;
  }

  // Null unless the frame's value of the register is saved in memory.
  const std::uintptr_t* savedAt(unw_cursor_t& cursor, int which) const {
    unw_save_loc_t saved{};
    placeOf(&cursor, which, &saved);
    return saved.type == UNW_SLT_MEMORY ? reinterpret_cast<const std::uintptr_t*>(saved.u.addr) : nullptr;
  }
};

const Libunwind& libunwind() {
  static const Libunwind instance;
  return instance;
}

// The compiler's own unwinder is slower, but passes signed return addresses.
std::span<void*> backtraceByCompiler(std::span<void*> frames) {
  std::span<void*> free = frames;
  const auto take = [](_Unwind_Context* context, void* rest) {
    auto& room = *static_cast<std::span<void*>*>(rest);
    const std::uintptr_t address = _Unwind_GetIP(context);
    if (room.empty() || address == 0) return _URC_END_OF_STACK;
    room.front() = reinterpret_cast<void*>(address);  // NOLINT(*-int-to-ptr)
    room = room.subspan(1);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(take, &free);
  return frames.first(frames.size() - free.size());
}

}  // namespace

const char* missingUnwinder() { return libunwind().library == nullptr ? MPITAP_UNWIND_NAME : nullptr; }

std::span<void*> backtrace(std::span<void*> frames) {
  if (libunwind().library == nullptr) return {};
  if (kStopsAtSignatures) return backtraceByCompiler(frames);
  frames = frames.first(std::max(0, libunwind().backtrace(frames.data(), static_cast<int>(frames.size()))));
  // On aarch64, some versions give the byte before each return address.
  for (void*& frame : frames)
    frame = static_cast<char*>(frame) + -reinterpret_cast<std::uintptr_t>(frame) % processor::kCodeAlignment;
  return frames;
}

std::optional<std::vector<StackWord>> wordsDeciding(std::span<void* const> path) {
  const Libunwind& unwind = libunwind();
  const auto context = std::make_unique<unw_context_t>();  // too large for a small stack
  const auto cursor = std::make_unique<unw_cursor_t>();
  const auto isAt = [&](void* address) {
    return unwind.valueOf(*cursor, UNW_REG_IP) == reinterpret_cast<unw_word_t>(address);
  };
#ifdef __x86_64__
  unwind.getContext(context.get());
#else
  unw_getcontext(context.get());
#endif
  if (unwind.start(cursor.get(), context.get()) != 0) return std::nullopt;
  constexpr int kMostOwnFrames = 64;  // where libunwind cannot read a table, it may go round in circles
  for (int frames = 0; !isAt(path[0]); ++frames) {
    if (frames == kMostOwnFrames || unwind.step(cursor.get()) <= 0) return std::nullopt;
  }

  std::vector<StackWord> words;
  for (void* const next : path.subspan(1)) {
    const unw_word_t bottom = unwind.valueOf(*cursor, UNW_REG_SP);
    const unw_word_t base = unwind.valueOf(*cursor, processor::kFrameBase);
    const std::uintptr_t* const savedBase = unwind.savedAt(*cursor, processor::kFrameBase);
    if (unwind.step(cursor.get()) <= 0 || !isAt(next)) return std::nullopt;
    const unw_word_t top = unwind.valueOf(*cursor, UNW_REG_SP);
    const std::uintptr_t* const link = processor::kLink >= 0
                                           ? unwind.savedAt(*cursor, processor::kLink)
                                           : reinterpret_cast<const std::uintptr_t*>(top) - 1;
    if (top <= bottom || link == nullptr ||
        processor::withoutSignature(*link) != reinterpret_cast<unw_word_t>(next))
      return std::nullopt;
    // Only a frame that the frame pointer points into can vary in size.
    if (base >= bottom && base < top) {
      if (savedBase == nullptr || *savedBase != base) return std::nullopt;
      words.push_back({savedBase, true});
    }
    words.push_back({link, false});
  }
  return words;
}

}  // namespace mpitap::collectors
