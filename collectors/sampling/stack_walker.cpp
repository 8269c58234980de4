#include "collectors/sampling/stack_walker.h"

#include <libunwind.h>

#include <dlfcn.h>
#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "collectors/own_memory.h"
#include "collectors/sampling/call_links.h"
#include "collectors/sampling/signing_rules.h"
#include "collectors/sampling/system_calls.h"
#include "collectors/stacks/libunwind_names.h"
#include "support/in_job/libraries.h"
#include "support/in_job/system.h"

namespace mpitap::collectors {
namespace {

constexpr std::size_t kDeepest = 256;
constexpr std::uintptr_t kRedZone = 128;
constexpr std::size_t kMostRememberedCallers = 1024;

// libunwind exports it for debuggers and profilers, and declares it in no installed header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,  // NOLINT
                                                  unw_proc_info_t*, int, void*);

struct RemoteLibunwind {
  bool isAlsoPrograms = dlopen(MPITAP_REMOTE_UNWIND_NAME, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  void* library = support::openPrivately(MPITAP_REMOTE_UNWIND_NAME, MPITAP_REMOTE_UNWIND_FOLDER);

  MPITAP_FROM_LIBUNWIND(createSpace, unw_create_addr_space);
  MPITAP_FROM_LIBUNWIND(accessorsOf, unw_get_accessors);
  MPITAP_FROM_LIBUNWIND(setCaching, unw_set_caching_policy);
  MPITAP_FROM_LIBUNWIND(setCacheSize, unw_set_cache_size);
  MPITAP_FROM_LIBUNWIND(flushCache, unw_flush_cache);
  MPITAP_FROM_LIBUNWIND(start, unw_init_remote);
  MPITAP_FROM_LIBUNWIND(step, unw_step);
  MPITAP_FROM_LIBUNWIND(getRegister, unw_get_reg);
  MPITAP_FROM_LIBUNWIND(wasInterrupted, unw_is_signal_frame);
  MPITAP_FROM_LIBUNWIND(searchTable, UNW_OBJ(dwarf_search_unwind_table));
};

const RemoteLibunwind& remote() {
  static const RemoteLibunwind instance;
  return instance;
}

// libunwind makes it with malloc. The sampling thread would get an arena of 64 MB for that, so the thread
// that starts the sampler comes here first.
unw_addr_space_t theSpace() {
  static unw_accessors_t none{};
  static unw_addr_space_t space = remote().createSpace(&none, 0);
  return space;
}

// Newer versions of libunwind take the signature off a return address, if they are told its bits.
void tellOfSignatures(auto& accessors) {
  if constexpr (requires { accessors.ptrauth_insn_mask; }) {
    accessors.ptrauth_insn_mask = [](unw_addr_space_t, void*) -> unw_word_t {
      constexpr std::uint64_t kHighestOfProgram = (std::uint64_t{1} << 55) - 1;
      return kHighestOfProgram ^ processor::withoutSignature(kHighestOfProgram);
    };
  }
}

}  // namespace

class StackWalker::State {
 public:
  explicit State(CodeMap& code) : code_(code), links_([this](std::uintptr_t at) { return functionAt(at); }) {
    unw_accessors_t accessors{};
    accessors.find_proc_info = findProcedure;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; };
    accessors.access_mem = readWord;
    accessors.access_reg = readRegister;
    accessors.access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int, void*) {
      return -UNW_EINVAL;
    };
    tellOfSignatures(accessors);
    if (space_ == nullptr) throw std::bad_alloc();
    *remote().accessorsOf(space_) = accessors;
    remote().setCaching(space_, UNW_CACHE_GLOBAL);
    remote().setCacheSize(space_, 2048, 0);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  NativeStack walk(const Registers& registers, std::span<const std::byte> copy) {
    begin(registers, copy);
    NativeStack stack;
    bool interrupted = true;
    if (!code_.find(registers.instruction())) {  // it has called through a bad pointer
      leaveCall(registers);
      interrupted = false;
    }
    follow(stack, interrupted);
    // On aarch64, the stubs by which modules call each other have no tables. They count as their callers.
    if (!stack.whole && interrupted && stack.frames.size() == 1 && registers.has(processor::kLink)) {
      const auto beyondCopy = std::exchange(beyondCopy_, std::nullopt);
      leaveCall(registers);
      NativeStack ofCaller;
      follow(ofCaller, false);
      if (ofCaller.whole) return ofCaller;
      beyondCopy_ = beyondCopy;
    }
    if (!stack.whole && stack.frames.size() == 1 && processor::kLink >= 0 && !registers.has(processor::kLink))
      addCallersOfLeaf(stack, registers.stack());
    return stack;
  }

  // The thread has run on since its snapshot. If its outer frames have changed, they are taken from the last
  // time that the same function was seen at this depth.
  void checkFramesBeyondCopy(NativeStack& stack) {
    if (!beyondCopy_ || beyondCopy_->frames == 0 || beyondCopy_->frames > stack.frames.size()) return;
    const auto [copied, address] = *beyondCopy_;
    stack.exceedsCopy = true;
    if (callers_.size() >= kMostRememberedCallers) callers_.clear();
    NativeStack& known = callers_[{functionAt(stack.frames[copied - 1].address - 1).start, address}];
    const std::size_t fitting = countLinked(stack, copied);
    if (fitting == stack.frames.size() ? stack.whole || !known.whole : known.frames.empty())
      known = {{stack.frames.begin() + copied, stack.frames.begin() + fitting},
               stack.whole && fitting == stack.frames.size()};
    stack.frames.resize(copied);
    stack.frames.insert(stack.frames.end(), known.frames.begin(), known.frames.end());
    stack.whole = known.whole;
  }

  std::optional<NativeStack> findSystemCall(std::uintptr_t stackPointer) {
    constexpr std::size_t kPage = 4096;
    constexpr int kPagesAbove = 4;
    constexpr int kPagesBelow = 12;
    code_.find(reinterpret_cast<std::uintptr_t>(&readWord));  // so that the map of code has been read
    std::array<std::uint64_t, kPage / sizeof(std::uint64_t)> words{};
    // From the top down, since what lies below the present call is left over from earlier ones.
    for (int place = kPagesAbove; place >= -kPagesBelow; --place) {
      const std::uintptr_t page = (stackPointer / kPage + place) * kPage;
      if (readOwnMemory(page, std::as_writable_bytes(std::span(words))) != kPage) {
        if (place < 0) break;
        continue;
      }
      for (std::size_t index = words.size(); index-- > 0;) {
        const std::uint64_t word = processor::withoutSignature(words[index]);
        if (word == 0 || !code_.holds(word)) continue;
        if (!systemCallOfWrapper(links_.calledBefore(word).value_or(0))) continue;
        if (auto stack = framesFrom(word, page + index * sizeof word)) return stack;
      }
    }
    return std::nullopt;
  }

  CodeRange functionAt(std::uintptr_t address) {
    unw_proc_info_t procedure{};
    if (!code_.holds(address) || findProcedure(space_, address, &procedure, 0, this) != 0) return {};
    return {procedure.start_ip, procedure.end_ip};
  }

 private:
  void begin(const Registers& registers, std::span<const std::byte> copy) {
    registers_ = registers;
    copyStart_ = registers.stack();
    copy_ = copy;
    window_ = {};
    beyondCopy_.reset();
    isInDoubt_ = false;
  }

  // The frames from a return address that lies at `slot`, after one for the function that it has called.
  // Nothing unless they are whole, and each one's call leads to the next.
  std::optional<NativeStack> framesFrom(std::uint64_t returnAddress, std::uintptr_t slot) {
    const std::uint64_t callee = links_.calledBefore(returnAddress).value_or(0);
    begin(Registers::ofBlockedThread(slot + sizeof slot, returnAddress), {});
    isInDoubt_ = true;
    if (processor::kLink >= 0) {
      // The callee has saved its caller's frame pointer too, which points at the bottom of that frame.
      registers_.set(processor::kFrameBase, stackWordAt(slot - sizeof slot).value_or(0));
      registers_.set(processor::kStack, registers_.values[processor::kFrameBase]);
    }
    NativeStack stack;
    follow(stack, false);
    if (!stack.whole || countLinked(stack, 1) != stack.frames.size()) return std::nullopt;
    if (code_.holds(callee)) stack.frames.insert(stack.frames.begin(), {code_.find(callee), callee + 1});
    return stack.frames.front().code ? std::optional(std::move(stack)) : std::nullopt;
  }

  // On aarch64, a function without a frame keeps its return address in a register, which the kernel does not
  // tell of a blocked thread. Its caller's own return address lies near the top of the stack, though.
  void addCallersOfLeaf(NativeStack& stack, std::uintptr_t stackPointer) {
    constexpr std::uintptr_t kFarthest = 256;
    for (std::uintptr_t slot = stackPointer + 8; slot < stackPointer + kFarthest; slot += 16) {
      const std::uint64_t word = processor::withoutSignature(stackWordAt(slot).value_or(0));
      const auto callers =
          code_.holds(word) && links_.calledBefore(word) ? framesFrom(word, slot) : std::nullopt;
      if (!callers) continue;
      stack.frames.insert(stack.frames.end(), callers->frames.begin(), callers->frames.end());
      stack.whole = true;
      return;
    }
  }

  // How many frames there are before the first whose call does not lead to the frame inside it.
  std::size_t countLinked(const NativeStack& stack, std::size_t trusted) {
    std::size_t count = trusted;
    while (
        count < stack.frames.size() &&
        links_.mayLeadTo(stack.frames[count].address, functionAt(stack.frames[count - 1].address - 1).start))
      ++count;
    return count;
  }

  void leaveCall(const Registers& inCallee) {
    if (inCallee.has(processor::kLink))
      return registers_.set(processor::kInstruction,
                            processor::withoutSignature(inCallee.values[std::max(processor::kLink, 0)]));
    registers_.set(processor::kInstruction, stackWordAt(inCallee.stack()).value_or(0));
    registers_.set(processor::kStack, inCallee.stack() + sizeof(unw_word_t));
  }

  void follow(NativeStack& stack, bool interrupted) {
    followWithKnownRegisters(stack, interrupted);
    if (stack.whole || stack.frames.empty() || !wantedFrameBase_ ||
        !guessFrameBase(stack.frames.back().address - 1))
      return;
    NativeStack guessed;
    followWithKnownRegisters(guessed, interrupted);
    if (guessed.whole || guessed.frames.size() > stack.frames.size() + 1) stack = std::move(guessed);
  }

  void followWithKnownRegisters(NativeStack& stack, bool interrupted) {
    wantedFrameBase_ = false;
    framesFound_ = 0;
    if (remote().start(&cursor_, space_, this) != 0) return;
    while (stack.frames.size() < kDeepest) {
      const unw_word_t address = valueOf(UNW_REG_IP) + (interrupted ? 1 : 0);
      if (isInDoubt_ && !code_.holds(address - 1)) return;  // it is no reason to read the map again
      auto code = code_.find(address - 1);
      if (!code) return;
      if (std::exchange(generation_, code_.generation()) != code_.generation()) {
        remote().flushCache(space_, 0, 0);
        links_.forget();
        callers_.clear();
        frameBases_.clear();
      }
      const bool hasTables = code->unwindIndex != 0;
      stack.frames.push_back({std::move(code), address});
      framesFound_ = stack.frames.size();
      lastStackPointer_ = valueOf(UNW_REG_SP);
      readFailed_ = false;
      const int more = hasTables ? remote().step(&cursor_) : -1;
      stack.whole = more == 0 && !readFailed_;
      if (more <= 0 || readFailed_) return;  // without its tables, libunwind guesses
      interrupted = remote().wasInterrupted(&cursor_) > 0;
    }
  }

  // The kernel does not tell a blocked thread's frame pointer, which a frame of varying size needs. It points
  // just below the return address of a call of that frame's function.
  bool guessFrameBase(std::uintptr_t inFunction) {
    constexpr std::uintptr_t kUsualFrame = 64 << 10;
    constexpr std::uintptr_t kLargestFrame = 8 << 20;  // searched once, since that takes milliseconds
    const std::uintptr_t function = functionAt(inFunction).start;
    const unw_word_t bottom = lastStackPointer_;
    const auto isBase = [&](std::uintptr_t base, bool mustBeDirect) {
      const std::uint64_t address = processor::withoutSignature(stackWordAt(base + sizeof base).value_or(0));
      if (address == 0 || !code_.holds(address)) return false;
      return mustBeDirect ? links_.calledBefore(address) == function : links_.mayLeadTo(address, function);
    };
    const auto search = [&](std::uintptr_t length, bool mustBeDirect) -> std::uintptr_t {
      for (std::uintptr_t at = bottom; at < bottom + length && stackWordAt(at); at += 2 * sizeof at) {
        if (isBase(at, mustBeDirect)) return at;
      }
      return 0;
    };
    if (function == 0) return false;
    if (frameBases_.size() >= kMostRememberedCallers) frameBases_.clear();
    const auto [entry, isNew] = frameBases_.try_emplace({function, bottom}, 0);
    std::uintptr_t& base = entry->second;
    if (base == 0 || !isBase(base, false)) base = search(isNew ? kLargestFrame : kUsualFrame, true);
    if (base == 0) base = search(kUsualFrame, false);
    if (base != 0) registers_.set(processor::kFrameBase, base);
    return base != 0;
  }

  unw_word_t valueOf(int which) {
    unw_word_t value = 0;
    remote().getRegister(&cursor_, which, &value);
    return value;
  }

  static std::optional<std::uint64_t> wordIn(std::span<const std::byte> bytes, std::uintptr_t offset) {
    std::uint64_t word = 0;
    if (bytes.size() < sizeof word || offset > bytes.size() - sizeof word) return std::nullopt;
    std::memcpy(&word, &bytes[offset], sizeof word);
    return word;
  }

  std::optional<std::uint64_t> stackWordAt(std::uintptr_t address) {
    if (const auto word = wordIn(copy_, address - copyStart_)) return word;
    if (copy_.data() != nullptr) {
      if (copyStart_ - address <= kRedZone) return 0;  // below the copy lie only registers that are restored
      if (!beyondCopy_) beyondCopy_ = {framesFound_, address};
      isInDoubt_ = true;
    }
    if (!wordIn(window_, address - windowStart_)) {
      windowStart_ = address;
      window_ = std::span(windowBytes_).first(readOwnMemory(address, windowBytes_));
    }
    return wordIn(window_, address - windowStart_);
  }

  static int findProcedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* found, int withRules,
                           void* self) {
    auto& state = *static_cast<State*>(self);
    const auto code = state.code_.find(address);
    int result = -UNW_ENOINFO;
    if (code && code->unwindIndex != 0) {
      constexpr std::uintptr_t kIndexHeader = 12;
      unw_dyn_info_t table{};
      table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
      table.start_ip = code->start;
      table.end_ip = code->end;
      table.u.rti = {0, code->unwindIndex, code->unwindEntries, code->unwindIndex + kIndexHeader};
      result = remote().searchTable(space, address, &table, found, withRules, self);
    }
    if (kStopsAtSignatures && result == 0 && withRules != 0 && found->unwind_info != nullptr) {
      // In those versions, it begins with the bounds of the common rules and of the function's own.
      const auto* const bounds = static_cast<const unw_word_t*>(found->unwind_info);
      state.signingRules_.find(bounds[2], bounds[3],
                               [&](std::uintptr_t at) { return state.code_.constantWordAt(at); });
    }
    state.readFailed_ |= result < 0;
    return result;
  }

  static int readWord(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
                      void* self) {
    auto& state = *static_cast<State*>(self);
    const bool isInModule = state.code_.isInModule(address);
    const auto word = write != 0   ? std::nullopt
                      : isInModule ? state.code_.constantWordAt(address)
                                   : state.stackWordAt(address);
    *value = word.value_or(0);
    if (kStopsAtSignatures)
      *value =
          isInModule ? state.signingRules_.hiddenIn(address, *value) : processor::withoutSignature(*value);
    state.readFailed_ |= !word;
    return word ? 0 : -UNW_EINVAL;
  }

  static int readRegister(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
                          void* self) {
    auto& state = *static_cast<State*>(self);
    if (write == 0 && state.registers_.has(number)) {
      *value = state.registers_.values[number];
      if (kStopsAtSignatures && number == processor::kLink) *value = processor::withoutSignature(*value);
      return 0;
    }
    state.wantedFrameBase_ |= number == processor::kFrameBase;
    state.readFailed_ = true;
    return -UNW_EBADREG;
  }

  // Where a walk first had to read the thread's own stack.
  struct BeyondCopy {
    std::size_t frames;  // that had been found by then
    std::uintptr_t address;
  };
  using FunctionAndPlace = std::pair<std::uintptr_t, std::uintptr_t>;  // in the stack

  CodeMap& code_;
  CallLinks links_;
  SigningRules signingRules_;
  std::map<FunctionAndPlace, NativeStack> callers_;
  std::map<FunctionAndPlace, std::uintptr_t> frameBases_;  // 0 if the search has found none
  unw_addr_space_t space_ = theSpace();
  std::uint32_t generation_ = 0;
  unw_cursor_t cursor_{};
  unw_word_t lastStackPointer_ = 0;
  std::size_t framesFound_ = 0;
  Registers registers_;
  std::uintptr_t copyStart_ = 0;
  std::span<const std::byte> copy_;  // null for a walk in place
  std::optional<BeyondCopy> beyondCopy_;
  std::uintptr_t windowStart_ = 0;
  std::span<const std::byte> window_;  // the part of the thread's own stack that was read last
  std::array<std::byte, 4096> windowBytes_{};
  bool isInDoubt_ = false;  // the thread runs while its stack is read
  bool readFailed_ = false;
  bool wantedFrameBase_ = false;
};

const char* StackWalker::missingLibrary() {
  if (remote().searchTable == nullptr) return MPITAP_REMOTE_UNWIND_NAME;
  // Its first use opens a pipe. If the program may need that, it must not be among the sampler's descriptors.
  if (theSpace() != nullptr && remote().isAlsoPrograms) remote().setCaching(theSpace(), UNW_CACHE_NONE);
  return nullptr;
}

StackWalker::StackWalker(CodeMap& code) : state_(std::make_unique<State>(code)) {}

StackWalker::~StackWalker() = default;

NativeStack StackWalker::walk(const Snapshot& snapshot) {
  NativeStack stack = state_->walk(snapshot.registers, snapshot.stack);
  state_->checkFramesBeyondCopy(stack);
  return stack;
}

NativeStack StackWalker::walkInPlace(const Registers& registers) { return state_->walk(registers, {}); }

std::optional<NativeStack> StackWalker::findSystemCall(std::uintptr_t stackPointer) {
  return state_->findSystemCall(stackPointer);
}

// Since glibc 2.41 the calls that can be cancelled share two or three inner functions.
std::optional<long> StackWalker::systemCallIn(const NativeStack& stack) {
  constexpr std::size_t kDeepestWrapper = 4;
  for (const NativeFrame& frame :
       std::span(stack.frames).first(std::min(kDeepestWrapper, stack.frames.size()))) {
    if (!support::isCLibrary(frame.code->path)) break;
    if (const auto call = systemCallOfWrapper(state_->functionAt(frame.address - 1).start)) return call;
  }
  return std::nullopt;
}

}  // namespace mpitap::collectors
