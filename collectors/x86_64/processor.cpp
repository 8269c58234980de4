#include "collectors/processor.h"

#include <cpuid.h>
#include <sys/ucontext.h>

#include <cstring>

#include "collectors/own_memory.h"
#include "collectors/sampling/registers.h"
#include "support/in_job/system.h"

namespace mpitap::collectors {
namespace {

constexpr int kRdx = 1;
constexpr int kRcx = 2;
constexpr int kRsi = 4;
constexpr int kRdi = 5;

template <std::size_t Size>
std::array<std::uint8_t, Size> codeBefore(std::uint64_t address) {
  return copyOf<std::array<std::uint8_t, Size>>(address - Size);
}

std::int32_t distanceAt(const std::uint8_t* bytes) {
  std::int32_t distance = 0;
  std::memcpy(&distance, bytes, sizeof distance);
  return distance;
}

// A stub is "jmp *rel32(%rip)", after an optional "endbr64" and "bnd".
std::uint64_t behindStub(std::uint64_t function) {
  const auto code = copyOf<std::array<std::uint8_t, 11>>(function);
  std::size_t at = code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e ? 4 : 0;
  if (code[at] == 0xf2) ++at;
  if (code[at] != 0xff || code[at + 1] != 0x25) return function;
  return copyOf<std::uint64_t>(function + at + 6 + distanceAt(&code[at + 2]));
}

// The operation of an instruction that begins with 0xff: 2 for a call and 4 for a jump through a pointer.
int operationOf(std::uint8_t modrm) { return modrm >> 3 & 7; }

// Where an instruction's ModRM byte lies, and the bits that extend the numbers of its registers.
struct Operand {
  std::size_t modrm;
  bool highIndex;
  bool highBase;
};

Operand operandOf(std::span<const std::uint8_t> code) {
  const auto inverted = [&](std::size_t modrm) {
    return Operand{modrm, (code[1] & 0x40) == 0, (code[1] & 0x20) == 0};
  };
  if (code[0] == 0x62) return inverted(5);  // EVEX
  if (code[0] == 0xc4) return inverted(4);  // VEX
  if (code[0] == 0xc5) return {3, false, false};
  const std::uint8_t rex = code[0] >> 4 == 4 ? code[0] : 0;
  std::size_t opcode = rex != 0 ? 1 : 0;
  if (code[opcode] == 0x0f) opcode += code[opcode + 1] == 0x38 || code[opcode + 1] == 0x3a ? 2 : 1;
  return {opcode + 1, (rex & 2) != 0, (rex & 1) != 0};
}

}  // namespace

// The processor promises a constant rate, and the kernel has not seen the cores disagree.
bool processor::startCounter() {
  constexpr unsigned kPowerLeaf = 0x80000007;
  constexpr unsigned kInvariant = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  const bool invariant =
      __get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 && (features & kInvariant) != 0;
  const std::string sources =
      support::readFile("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  return invariant && (' ' + sources).find(" tsc ") != std::string::npos;
}

// That is "call rel32" or "call *rel32(%rip)".
bool processor::followsCallByName(const std::uint8_t* returnAddress, std::span<const std::uint8_t> code) {
  const std::ptrdiff_t place = returnAddress - code.data();
  if (place < 6) return true;
  const std::int32_t distance = distanceAt(returnAddress - 4);
  const bool staysInModule = static_cast<std::size_t>(place + distance) < code.size();
  return (returnAddress[-5] == 0xe8 && staysInModule) ||
         (returnAddress[-6] == 0xff && returnAddress[-5] == 0x15);
}

Registers Registers::ofPerfSample(std::span<const std::uint64_t, processor::kPerfWords> words) {
  constexpr std::array kPlaces{0, 3, 2, 1, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 8};
  constexpr int kPlaceOfFlags = 9;
  Registers registers{.flags = words[kPlaceOfFlags]};
  for (int number = 0; number <= processor::kInstruction; ++number)
    registers.set(number, words[kPlaces[number]]);
  return registers;
}

Registers Registers::ofSignalContext(const void* context) {
  constexpr std::array kPlaces{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                               REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  const auto& saved = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  Registers registers{.flags = static_cast<std::uint64_t>(saved[REG_EFL])};
  for (int number = 0; number <= processor::kInstruction; ++number)
    registers.set(number, saved[kPlaces[number]]);
  return registers;
}

// "syscall" leaves the address after it in rcx. Its number is gone from rax, but the C library mostly loads
// that just before, with "mov $N, %eax" or "xor %eax, %eax".
std::optional<SystemCall> Registers::systemCall(bool /*hasReturned*/) const {
  if (!has(kRcx) || values[kRcx] != instruction()) return std::nullopt;
  const auto code = codeBefore<16>(instruction());
  if (code[14] != 0x0f || code[15] != 0x05) return std::nullopt;
  SystemCall call{code[12] == 0x31 && code[13] == 0xc0 ? 0 : -1,
                  {values[kRdi], values[kRsi], values[kRdx], values[10], values[8]}};
  for (int at = 9; at >= 0 && call.number < 0; --at) {
    if (code[at] == 0xb8 && code[at + 3] == 0 && code[at + 4] == 0)
      call.number = code[at + 1] | code[at + 2] << 8;
  }
  return call;
}

std::optional<std::uint64_t> Registers::faultAddress() const {
  constexpr std::uint64_t kResumeFlag = 1 << 16;
  if ((flags & kResumeFlag) == 0) return std::nullopt;
  const auto bytes = copyOf<std::array<std::uint8_t, 16>>(instruction());
  constexpr std::string_view kPrefixes = "\x66\x67\xf0\xf2\xf3\x2e\x3e";
  std::span<const std::uint8_t> code = bytes;
  while (code.size() > 8 && kPrefixes.find(static_cast<char>(code[0])) != std::string_view::npos)
    code = code.subspan(1);
  const auto [at, highIndex, highBase] = operandOf(code);
  if (at <= 2 && code[0] != 0x0f && code[at - 1] >> 4 == 0xa) {
    // A string instruction. One that copies has faulted on the side that is nearer to the start of a page.
    const bool onSource = code[at - 1] < 0xa8 && values[kRsi] % 4096 < values[kRdi] % 4096;
    return values[onSource ? kRsi : kRdi];
  }
  const auto valueOf = [&](int number, bool high) {
    constexpr std::array kDwarfNumbers{0, 2, 1, 3, 7, 6, 4, 5};
    return values[high ? 8 + number : kDwarfNumbers[number]];
  };
  const int mode = code[at] >> 6;
  const bool hasIndex = (code[at] & 7) == 4;
  const int base = code[hasIndex ? at + 1 : at] & 7;
  const int index = code[at + 1] >> 3 & 7;
  if (mode == 3 || (mode == 0 && base == 5)) return 0;  // in the stack or in a module
  const std::uint64_t scaled =
      hasIndex && (index != 4 || highIndex) ? valueOf(index, highIndex) << (code[at + 1] >> 6) : 0;
  return valueOf(base, highBase) + scaled;
}

std::optional<std::uint64_t> processor::calledBefore(std::uint64_t returnAddress) {
  const auto code = codeBefore<7>(returnAddress);
  const std::uint64_t target = returnAddress + distanceAt(&code[3]);
  if (code[2] == 0xe8) return behindStub(target);
  if (code[1] == 0xff && code[2] == 0x15) return copyOf<std::uint64_t>(target);
  for (std::size_t at = 0; at + 1 < code.size(); ++at) {
    if (code[at] == 0xff && operationOf(code[at + 1]) == 2) return kThroughPointer;
  }
  return std::nullopt;
}

// The instructions are not decoded, so a constant may pass for a jump.
std::vector<std::uint64_t> processor::tailCallsIn(std::span<const std::uint8_t> code, std::uint64_t start) {
  // A jump through a pointer is a switch, unless the frame has just been left by "pop" or "add $N, %rsp",
  // or the function is too short to have one.
  const auto hasLeftFrame = [&](std::size_t at) {
    return code.size() < 128 ||
           (at >= 4 && (code[at - 1] >> 3 == 0x0b || (code[at - 3] == 0x83 && code[at - 2] == 0xc4)));
  };
  std::vector<std::uint64_t> targets;
  const auto add = [&](std::uint64_t target) {
    if (target - start >= code.size()) targets.push_back(behindStub(target));
  };
  for (std::size_t at = 0; at + 2 <= code.size(); ++at) {
    if (code[at] == 0xeb) add(start + at + 2 + static_cast<std::int8_t>(code[at + 1]));
    if (code[at] == 0xe9 && at + 5 <= code.size()) add(start + at + 5 + distanceAt(&code[at + 1]));
    if (code[at] == 0xff && operationOf(code[at + 1]) == 4 && hasLeftFrame(at))
      targets.push_back(kThroughPointer);
  }
  return targets;
}

}  // namespace mpitap::collectors
