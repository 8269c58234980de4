// The exported names. Each jumps through a slot, which leaves the arguments and the return address alone, so
// one entry serves MPIs whose handles differ in type. An empty slot leads to the router.
#include <array>
#include <atomic>

#include "shim/fortran_entries.h"
#include "shim/preload/loader.h"
#include "shim/preload/processor.h"
#include "shim/preload/rebinding.h"

namespace mpitap::shim {

// Two for each function: its MPI_ name's, then its PMPI_ name's. The Fortran entries' follow.
constexpr std::size_t kFunctionSlots = std::size_t{2} * MPITAP_FUNCTION_COUNT;
[[gnu::used]] std::array<std::atomic<void*>, kFunctionSlots + kFortranEntries.size()> slots asm(
    "mpitapSlots");

[[gnu::used]] void* fillSlot(std::size_t slot, const void* caller) asm("mpitapFillSlot");

void* fillSlot(std::size_t slot, const void* caller) {
  const Target target =
      slot < kFunctionSlots ? route(slot / 2, slot % 2 != 0, caller) : routeFortran(slot - kFunctionSlots);
  if (target.lasting) slots[slot].store(target.address, std::memory_order_release);
  return target.address;
}

[[gnu::used]] Dlsym routeDlsym(const void* handle, const char* name) asm("mpitapRouteDlsym");

Dlsym routeDlsym(const void* handle, const char* name) { return chooseDlsym(handle, name); }

}  // namespace mpitap::shim

asm(
#include MPITAP_ENTRY_CODE
#define MPITAP_EXPORT(name) "mpitap_entry " name "\nmpitap_entry P" name "\n"
#define MPITAP_EXPORT_FORTRAN(stem) "mpitap_entry " stem "_\nmpitap_entry " stem "_f08_\n"
#include "exported_functions.inc"
    MPITAP_FORTRAN_ENTRIES(MPITAP_EXPORT_FORTRAN) ".popsection\n");

// See mpitap.h.
extern "C" [[gnu::visibility("default")]] void mpitap_phase(
    const char* name) {  // NOLINT(*-identifier-naming)
  if (const auto* const backEnd = mpitap::shim::backEnd()) backEnd->markPhase(name);
}
