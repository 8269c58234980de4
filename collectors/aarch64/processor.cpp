#include "collectors/processor.h"

#include <sys/ucontext.h>

#include <bit>
#include <cstring>

#include "collectors/own_memory.h"
#include "collectors/sampling/registers.h"

namespace mpitap::collectors {
namespace {

constexpr std::size_t kInstructionSize = processor::kCodeAlignment;

std::uint32_t instructionBefore(std::uint64_t address) {
  return copyOf<std::uint32_t>(address - kInstructionSize);
}

bool isBranch(std::uint32_t instruction) { return instruction >> 26 == 0b000101; }
bool isBranchWithLink(std::uint32_t instruction) { return instruction >> 26 == 0b100101; }
bool isBranchToRegister(std::uint32_t instruction) { return (instruction & 0xfefff000) == 0xd61f0000; }
bool isCallOfRegister(std::uint32_t instruction) { return (instruction & 0xfefff000) == 0xd63f0000; }

// A stub is "adrp x16, PAGE; ldr x17, [x16, OFFSET]" and a jump, after an optional "bti c".
std::uint64_t behindStub(std::uint64_t function) {
  const std::uint64_t start = function + (copyOf<std::uint32_t>(function) == 0xd503245f ? 4 : 0);
  const auto [page, load] = copyOf<std::array<std::uint32_t, 2>>(start);
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return function;
  const std::int64_t pages = (static_cast<std::int32_t>(page << 8) >> 13) * 4 + (page >> 29 & 3);
  return copyOf<std::uint64_t>((start & ~std::uint64_t{0xfff}) + pages * 4096 + (load >> 10 & 0xfff) * 8);
}

std::uint64_t targetOf(std::uint32_t branch, std::uint64_t address) {
  return address + (static_cast<std::int32_t>(branch << 6) >> 4);
}

}  // namespace

// The architecture promises one steady counter for all cores, and Linux lets every program read it.
bool processor::startCounter() {
  constexpr std::uint64_t kFastest = 500'000'000;
  std::uint64_t rate = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(rate));
  fineCounterBits = static_cast<int>(std::bit_width(rate / kFastest));
  return rate != 0;
}

bool processor::followsCallByName(const std::uint8_t* returnAddress, std::span<const std::uint8_t> code) {
  if (returnAddress < code.data() + kInstructionSize) return true;
  std::uint32_t instruction = 0;
  std::memcpy(&instruction, returnAddress - kInstructionSize, kInstructionSize);
  return isBranchWithLink(instruction);
}

std::optional<std::uint64_t> processor::calledBefore(std::uint64_t returnAddress) {
  const std::uint32_t instruction = instructionBefore(returnAddress);
  if (isBranchWithLink(instruction))
    return behindStub(targetOf(instruction, returnAddress - kInstructionSize));
  return isCallOfRegister(instruction) ? std::optional(kThroughPointer) : std::nullopt;
}

std::vector<std::uint64_t> processor::tailCallsIn(std::span<const std::uint8_t> code, std::uint64_t start) {
  std::vector<std::uint64_t> targets;
  for (std::size_t at = 0; at + kInstructionSize <= code.size(); at += kInstructionSize) {
    std::uint32_t instruction = 0;
    std::memcpy(&instruction, &code[at], kInstructionSize);
    const std::uint64_t target = targetOf(instruction, start + at);
    if (isBranch(instruction) && target - start >= code.size()) targets.push_back(behindStub(target));
    // Compilers take x16 or x17 for a tail call, and other registers for a switch.
    if (isBranchToRegister(instruction) && (instruction >> 6 & 15) == 8) targets.push_back(kThroughPointer);
  }
  return targets;
}

Registers Registers::ofPerfSample(std::span<const std::uint64_t, processor::kPerfWords> words) {
  Registers registers;
  for (int number = 0; number <= processor::kInstruction; ++number) registers.set(number, words[number]);
  return registers;
}

Registers Registers::ofSignalContext(const void* context) {
  const mcontext_t& saved = static_cast<const ucontext_t*>(context)->uc_mcontext;
  Registers registers;
  for (int number = 0; number <= processor::kLink; ++number) registers.set(number, saved.regs[number]);
  registers.set(processor::kStack, saved.sp);
  registers.set(processor::kInstruction, saved.pc);
  return registers;
}

// On its return, the call's result has replaced its first argument.
std::optional<SystemCall> Registers::systemCall(bool hasReturned) const {
  constexpr std::uint32_t kSupervisorCall = 0xd4000001;
  constexpr int kNumber = 8;
  if (!has(kNumber) || instructionBefore(instruction()) != kSupervisorCall) return std::nullopt;
  return SystemCall{
      static_cast<long>(values[kNumber]),
      {hasReturned ? SystemCall::kUnknown : values[0], values[1], values[2], values[3], values[4]}};
}

// Every load and store has its base register in the same bits.
std::optional<std::uint64_t> Registers::faultAddress() const {
  const auto code = copyOf<std::uint32_t>(instruction());
  if ((code & 0xffffffe0) == 0xd50b7420) return values[code & 31];  // "dc zva", with which memset clears
  const bool isPlain = (code & 0x0a000000) == 0x08000000;
  const bool isScalable = (code & 0x9e000000) == 0x84000000;
  if (!isPlain && !isScalable) return std::nullopt;
  const std::uint64_t base = values[code >> 5 & 31];
  const std::uint64_t index = values[code >> 16 & 31];
  if (isScalable && (code & 0x2000e000) == 0x20004000) return base + (index << (code >> 23 & 3));
  if (isScalable || (code & 0x3b200c00) != 0x38200800) return base;
  const bool isQuadword = (code & 0x04800000) == 0x04800000;
  const unsigned shift = (code >> 12 & 1) == 0 ? 0 : (isQuadword ? 4 : code >> 30);
  return base + (((code >> 13 & 1) != 0 ? index : static_cast<std::int32_t>(index)) << shift);
}

}  // namespace mpitap::collectors
