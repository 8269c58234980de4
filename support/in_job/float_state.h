#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cfenv>
#include <cstdint>

namespace mpitap::support {

// Until its end, floating-point exceptions do not trap. Then the thread's traps and sticky flags are as they
// were.
#ifdef __x86_64__

// feholdexcept() would always store and load the whole x87 environment, which is slow.
class KeepFloatState {
 public:
  KeepFloatState() {
    if ((sse_ & _MM_MASK_MASK) != _MM_MASK_MASK) _mm_setcsr(sse_ | _MM_MASK_MASK);
    if ((x87Control_ & kX87Exceptions) != kX87Exceptions) fedisableexcept(FE_ALL_EXCEPT);
  }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;

  ~KeepFloatState() {
    if (x87Control() != x87Control_ || x87Flags() != x87Flags_) {
      std::fenv_t state{};
      std::fegetenv(&state);
      state.__control_word = x87Control_;
      state.__status_word = x87Flags_;
      std::fesetenv(&state);
    }
    if (_mm_getcsr() != sse_) _mm_setcsr(sse_);
  }

 private:
  static constexpr unsigned kX87Exceptions = 0x3f;

  static std::uint16_t x87Flags() {
    std::uint16_t status = 0;
    asm volatile("fnstsw %0" : "=m"(status));
    return status & kX87Exceptions;
  }
  static std::uint16_t x87Control() {
    std::uint16_t control = 0;
    asm volatile("fnstcw %0" : "=m"(control));
    return control;
  }

  unsigned sse_ = _mm_getcsr();
  std::uint16_t x87Flags_ = x87Flags();
  std::uint16_t x87Control_ = x87Control();
};

#else

class KeepFloatState {
 public:
  KeepFloatState() { std::feholdexcept(&state_); }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;
  ~KeepFloatState() { std::fesetenv(&state_); }

 private:
  std::fenv_t state_{};
};

#endif

}  // namespace mpitap::support
