#include "recorder/sites/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "collectors/build_id.h"
#include "collectors/processor.h"
#include "recorder/output/output.h"
#include "recorder/sites/script_paths.h"
#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/hashing.h"
#include "support/in_job/libraries.h"
#include "support/in_job/system.h"

namespace mpitap::recorder {
namespace {

struct Loaded {
  std::string path;
  std::string buildId;
  std::uintptr_t bias;
  std::uintptr_t start;  // of the segment with the address
  std::uintptr_t end;
};

struct Known {
  ModulePaths paths;
  std::string realMpiLibrary;
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, std::uint32_t> ids;  // by path and build id
};

Known& known() {
  static Known& instance = *new Known;
  return instance;
}

std::string buildIdIn(const dl_phdr_info& module, const ElfW(Phdr) & segment) {
  const auto* const notes =
      reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);  // NOLINT(*-int-to-ptr)
  return collectors::buildIdAmong({notes, segment.p_memsz}, segment.p_align);
}

// From the kernel, because the loader's name may be relative to a folder that the program has left.
std::string fileMappedAt(std::uintptr_t address) {
  std::string maps = support::readFile("/proc/self/maps");
  if (maps.empty()) maps = support::readFile("/proc/thread-self/maps");  // the main thread has ended
  for (std::size_t line = 0, end = 0; (end = maps.find('\n', line)) != std::string::npos; line = end + 1) {
    char* dash = nullptr;
    const std::uintptr_t first = std::strtoull(&maps[line], &dash, 16);
    const std::size_t path = maps.find('/', line);
    if (address < first || address >= std::strtoull(dash + 1, nullptr, 16) || path > end) continue;
    return maps.substr(path, end - path);
  }
  return {};
}

std::optional<Loaded> moduleAt(const void* pointer) {
  struct Search {
    std::uintptr_t address;
    dl_phdr_info module;
    const ElfW(Phdr) * segment;
  } search{reinterpret_cast<std::uintptr_t>(pointer), {}, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        for (const auto& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
          if (segment.p_type == PT_LOAD &&
              wanted.address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            wanted = {wanted.address, *module, &segment};
            return 1;
          }
        }
        return 0;
      },
      &search);
  if (search.segment == nullptr) return std::nullopt;

  const dl_phdr_info& module = search.module;
  const std::uintptr_t start = module.dlpi_addr + search.segment->p_vaddr;
  Loaded loaded{module.dlpi_name, {}, module.dlpi_addr, start, start + search.segment->p_memsz};
  if (loaded.path.empty()) {
    // /proc/self/exe is the dynamic loader if the program was started through that, and then the kernel has
    // loaded no interpreter. It is gone once the main thread has ended.
    static const std::string& program = *new std::string(
        getauxval(AT_BASE) == 0 || access("/proc/self/exe", F_OK) != 0 ? fileMappedAt(search.address)
                                                                       : support::realPath("/proc/self/exe"));
    loaded.path = program;
  } else if (!loaded.path.starts_with('/')) {
    loaded.path = fileMappedAt(search.address);
  }
  for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type == PT_NOTE && loaded.buildId.empty()) loaded.buildId = buildIdIn(module, segment);
  }
  return loaded;
}

Origin classify(const void* returnAddress) {
  const auto module = moduleAt(returnAddress);
  if (!module) return Origin::Program;
  const std::string name = module->path.substr(module->path.rfind('/') + 1);

  const ModulePaths& paths = known().paths;
  if (paths.layers.contains(module->bias)) return Origin::Layer;
  if (module->path.starts_with(paths.toolFolder + '/'))
    return name.ends_with(".so") ? Origin::Mpi : Origin::Tool;
  if (paths.isInLanguageBinding(returnAddress)) return Origin::Binding;
  if (callsForScript(module->path)) return Origin::Script;
  if (module->path != paths.mpiLibrary && !isMpiComponent(name)) return Origin::Program;
  const std::span code(reinterpret_cast<const std::uint8_t*>(module->start), module->end - module->start);
  return collectors::processor::followsCallByName(static_cast<const std::uint8_t*>(returnAddress), code)
             ? Origin::Mpi
             : Origin::Callback;
}

// Each holds address << 8 | origin.
constexpr int kSlotBits = 11;
std::array<std::atomic<std::uint64_t>, 1 << kSlotBits> recentOrigins;
std::atomic<std::uint32_t> generationOfCode = 0;

std::atomic<std::uint64_t>& recentSlotOf(std::uint64_t address) {
  return recentOrigins[support::slotOf(address, kSlotBits)];
}

}  // namespace

bool isMpiComponent(std::string_view path) {
  return support::fileNameBegins(path, {"mca_", "libmca_", "libopen-pal", "libopen-rte"});
}

bool isMpiEntrance(std::string_view path) {
  return path == known().realMpiLibrary || support::isLanguageBinding(path) ||
         (path.starts_with(known().paths.toolFolder) && path.ends_with("/backend.so"));
}

void setModulePaths(ModulePaths paths) {
  known().realMpiLibrary = support::realPath(paths.mpiLibrary);
  known().paths = std::move(paths);
}

std::optional<Origin> recentOriginOf(const void* returnAddress) {
  const auto address = reinterpret_cast<std::uint64_t>(returnAddress);
  const std::uint64_t seen = recentSlotOf(address).load(std::memory_order_relaxed);
  return seen >> 8 == address ? std::optional(static_cast<Origin>(seen & 0xff)) : std::nullopt;
}

Origin originOf(const void* returnAddress) {
  if (const auto recent = recentOriginOf(returnAddress)) [[likely]]
    return *recent;
  Origin origin = Origin::Mpi;
  slowPath([&] { origin = classify(returnAddress); });
  const auto address = reinterpret_cast<std::uint64_t>(returnAddress);
  recentSlotOf(address).store(address << 8 | static_cast<std::uint8_t>(origin), std::memory_order_relaxed);
  return origin;
}

void noteLoadedModule() {
  static std::atomic<unsigned long long> unloadedBefore = 0;  // NOLINT(*-runtime-int): as the loader has it
  const auto hasUnloaded = [](dl_phdr_info* module, std::size_t, void*) {
    return unloadedBefore.exchange(module->dlpi_subs) != module->dlpi_subs ? 1 : -1;
  };
  if (dl_iterate_phdr(hasUnloaded, nullptr) < 0) return;
  for (std::atomic<std::uint64_t>& slot : recentOrigins) slot = 0;
  ++generationOfCode;
  State::noteChange();
}

std::uint32_t codeGeneration() { return generationOfCode.load(std::memory_order_relaxed); }

journal::Frame frameOf(const void* returnAddress) {
  const auto address = reinterpret_cast<std::uintptr_t>(returnAddress);
  const auto module = moduleAt(returnAddress);
  if (!module) return {0, address};
  const std::lock_guard lock(known().mutex);
  const auto [entry, isNew] =
      known().ids.try_emplace({module->path, module->buildId}, known().ids.size() + 1);
  if (isNew) {
    struct stat file {};
    if (module->buildId.empty()) stat(module->path.c_str(), &file);  // it may wait for a server
    output().define(journal::Module{entry->second, module->path, module->buildId,
                                    static_cast<std::uint64_t>(file.st_size),
                                    file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec});
  }
  return {entry->second, address - module->bias};
}

std::string symbolOf(const void* returnAddress) {
  Dl_info found{};
  const bool named =
      dladdr(static_cast<const char*>(returnAddress) - 1, &found) != 0 && found.dli_sname != nullptr;
  return named ? found.dli_sname : "";
}

}  // namespace mpitap::recorder
