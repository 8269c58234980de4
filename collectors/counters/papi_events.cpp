#include "collectors/counters/papi_events.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

bool mpitap::collectors::programHasPapi() {
  const auto isPapi = [](dl_phdr_info* module, std::size_t, void*) {
    return std::strstr(module->dlpi_name, "/libpapi.so") != nullptr ? 1 : 0;
  };
  return dlsym(RTLD_DEFAULT, "PAPI_library_init") != nullptr || dl_iterate_phdr(isPapi, nullptr) != 0;
}

#ifdef MPITAP_PAPI_NAME

#include <papi.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "journal/format/format.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

struct Papi {
  void* library = support::openPrivately(MPITAP_PAPI_NAME, MPITAP_PAPI_FOLDER);
  std::string failure;
  std::mutex lookUp;  // libpfm keeps its place in static variables

#define MPITAP_PAPI(member, name) \
  decltype(&(name)) member = reinterpret_cast<decltype(&(name))>(library ? dlsym(library, #name) : nullptr)
  MPITAP_PAPI(libraryInit, PAPI_library_init);
  MPITAP_PAPI(isInitialized, PAPI_is_initialized);
  MPITAP_PAPI(threadInit, PAPI_thread_init);
  MPITAP_PAPI(registerThread, PAPI_register_thread);
  MPITAP_PAPI(unregisterThread, PAPI_unregister_thread);
  MPITAP_PAPI(errorText, PAPI_strerror);
  MPITAP_PAPI(nameToCode, PAPI_event_name_to_code);
  MPITAP_PAPI(componentOf, PAPI_get_event_component);
  MPITAP_PAPI(createSet, PAPI_create_eventset);
  MPITAP_PAPI(addEvent, PAPI_add_event);
  MPITAP_PAPI(removeEvent, PAPI_remove_event);
  MPITAP_PAPI(assignComponent, PAPI_assign_eventset_component);
  MPITAP_PAPI(attach, PAPI_attach);
  MPITAP_PAPI(reset, PAPI_reset);
  MPITAP_PAPI(start, PAPI_start);
  MPITAP_PAPI(read, PAPI_read);
  MPITAP_PAPI(stop, PAPI_stop);
  MPITAP_PAPI(cleanUpSet, PAPI_cleanup_eventset);
  MPITAP_PAPI(destroySet, PAPI_destroy_eventset);
  MPITAP_PAPI(components, PAPI_num_components);
  MPITAP_PAPI(componentInfo, PAPI_get_component_info);
  MPITAP_PAPI(queryEvent, PAPI_query_event);
  MPITAP_PAPI(nextEvent, PAPI_enum_cmp_event);
  MPITAP_PAPI(eventInfo, PAPI_get_event_info);
#undef MPITAP_PAPI

  Papi() {
    if (library == nullptr) {
      failure = "cannot open " MPITAP_PAPI_NAME;
    } else if (const int result = libraryInit(PAPI_VER_CURRENT); result != PAPI_VER_CURRENT) {
      failure = "PAPI does not start: " + describe(result);
    } else {
      threadInit(pthread_self);
    }
  }

  std::string describe(int error) const {
    if (error == PAPI_ECNFLCT || error == PAPI_ECOUNT) return kNoFreeCounter;
    const char* const text = errorText(error);
    return text != nullptr ? text : "error " + std::to_string(error);
  }

  // Why an event is not known, where PAPI has switched off the component for the processor and the kernel.
  std::string hint() const {
    const PAPI_component_info_t* const first = componentInfo(0);
    if (first == nullptr || first->disabled == 0) return {};
    return std::string(" (PAPI's ") + first->name + " component is off: " + first->disabled_reason + ')';
  }
};

Papi& papi() {
  static Papi& instance = *new Papi;
  return instance;
}

constexpr const char* kIsUnreadable = "it cannot be read";
constexpr const char* kIsReading =
    "it is a reading or a fraction, and mpitap records only counts that add up";

// The journal, OTF2 and the report all take differences of a whole number that only grows. Hardly a component
// marks its temperatures or clock rates as readings, so only those that are known to count are trusted.
bool isRunningCount(const PAPI_event_info_t& event, std::string_view component) {
  constexpr std::array kCounting{"perf_event", "perf_event_uncore",
                                 "sde",        "appio",
                                 "cuda",       "infiniband",
                                 "io",         "lustre",
                                 "net",        "pcp",
                                 "rocm",       "rocp_sdk",
                                 "stealtime"};
  const auto isNamed = [name = support::lowerCase(event.symbol)](const char* part) {
    return name.find(part) != std::string::npos;
  };
  const bool counts =
      std::ranges::count(kCounting, component) > 0 || (isNamed("energy") && !isNamed("range"));
  return counts && (event.data_type == PAPI_DATATYPE_INT64 || event.data_type == PAPI_DATATYPE_UINT64) &&
         event.value_type == PAPI_VALUETYPE_RUNNING_SUM && event.timescope == PAPI_TIMESCOPE_SINCE_START;
}

CounterSource::Scope scopeOf(std::string_view component) {
  if (component == "perf_event") return CounterSource::Thread;
  return component == "sde" ? CounterSource::Program : CounterSource::Machine;
}

class PapiGroup : public EventGroup {
 public:
  PapiGroup(CounterSource source, int tid) : source_(source), tid_(tid) {
    const std::lock_guard lock(papi().lookUp);
    ++groupsOfThread;
    papi().registerThread();
  }

  ~PapiGroup() override {
    if (papi().isInitialized() == PAPI_NOT_INITED) return;
    const std::lock_guard lock(papi().lookUp);
    stop();
    if (eventSet_ != PAPI_NULL) {
      papi().cleanUpSet(eventSet_);
      papi().destroySet(&eventSet_);
    }
    if (--groupsOfThread == 0) papi().unregisterThread();
  }

  // The set runs between additions, so that the kernel's events do not take its counters meanwhile.
  std::string add(const std::string& name) override {
    const std::lock_guard lock(papi().lookUp);
    stop();
    int code = 0;
    int error = papi().nameToCode(name.c_str(), &code);
    if (error == PAPI_OK && eventSet_ == PAPI_NULL) error = createSet();
    if (error == PAPI_OK) error = papi().addEvent(eventSet_, code);
    std::string why = error == PAPI_OK ? "" : papi().describe(error) + papi().hint();
    if (source_.scope == CounterSource::Machine) return why;  // a device may be slow to start
    if (why.empty()) why = tryNewest();
    if (why.empty()) {
      ++count_;
      return {};
    }
    stop();
    if (error == PAPI_OK) papi().removeEvent(eventSet_, code);
    if (count_ > 0) run();
    return why;
  }

  std::string start() override {
    const std::lock_guard lock(papi().lookUp);
    return run();
  }

  // A program that opened PAPI late may have shut it down, and then a read would crash.
  bool read(std::int64_t* values) override {
    static_assert(sizeof(long long) == sizeof(std::int64_t));
    const Papi& library = papi();
    return library.isInitialized() != PAPI_NOT_INITED &&
           library.read(eventSet_, reinterpret_cast<long long*>(values)) == PAPI_OK;
  }

 private:
  int createSet() {
    int error = papi().createSet(&eventSet_);
    if (error != PAPI_OK || tid_ == kCallingThread) return error;
    error = papi().assignComponent(eventSet_, source_.id);
    if (error == PAPI_OK) error = papi().attach(eventSet_, tid_);
    if (error != PAPI_OK) papi().destroySet(&eventSet_);
    return error;
  }

  void stop() {
    if (std::exchange(started_, false)) papi().stop(eventSet_, nullptr);
  }

  std::string run() {
    const int error = started_ ? PAPI_OK : papi().start(eventSet_);
    started_ = error == PAPI_OK;
    return started_ ? "" : papi().describe(error);
  }

  // Only a read tells whether the newest event fits beside those of others, such as the NMI watchdog. And
  // only a reading keeps its value through a reset.
  std::string tryNewest() {
    if (std::string why = run(); !why.empty()) return why;
    std::array<std::int64_t, journal::kMaxCounters> first{};
    std::array<std::int64_t, journal::kMaxCounters> second{};
    if (!read(first.data())) return source_.scope == CounterSource::Thread ? kNoFreeCounter : kIsUnreadable;
    const bool isReading = source_.scope == CounterSource::Program && first[count_] != 0 &&
                           papi().reset(eventSet_) == PAPI_OK && read(second.data()) &&
                           second[count_] == first[count_];
    return isReading ? kIsReading : "";
  }

  static inline thread_local int groupsOfThread = 0;
  CounterSource source_;
  int tid_;
  int eventSet_ = PAPI_NULL;
  std::size_t count_ = 0;
  bool started_ = false;
};

// Starting a set resets the program's own events in every other set too. So the process has one set of them,
// which runs for ever, and each group counts from its own start.
class ProgramGroup : public EventGroup {
 public:
  explicit ProgramGroup(CounterSource source) : shared_(sharedOf(source)) {}

  std::string add(const std::string& name) override {
    const std::lock_guard lock(shared_.mutex);
    const auto place =
        static_cast<std::size_t>(std::ranges::find(shared_.names, name) - shared_.names.begin());
    if (place == journal::kMaxCounters) return kNoFreeCounter;
    if (place == shared_.names.size()) {
      if (std::string why = shared_.events.add(name); !why.empty()) return why;
      shared_.names.push_back(name);
    }
    places_.push_back(place);
    return {};
  }

  std::string start() override { return readAll(atStart_) ? "" : kIsUnreadable; }

  bool read(std::int64_t* values) override {
    Values all{};
    if (!readAll(all)) return false;
    for (const std::size_t place : places_) __builtin_sub_overflow(all[place], atStart_[place], values++);
    return true;
  }

 private:
  using Values = std::array<std::int64_t, journal::kMaxCounters>;
  struct Shared {
    PapiGroup events;
    std::vector<std::string> names = {};
    std::mutex mutex = {};
  };

  static Shared& sharedOf(CounterSource source) {
    static Shared& shared = *new Shared{{source, kCallingThread}};
    return shared;
  }

  bool readAll(Values& values) {
    const std::lock_guard lock(shared_.mutex);
    return shared_.events.read(values.data());
  }

  Shared& shared_;
  std::vector<std::size_t> places_;
  Values atStart_{};
};

void addEvents(int first, int component, std::vector<CounterInfo>& events) {
  int code = first;
  for (int step = PAPI_ENUM_FIRST; papi().nextEvent(&code, step, component) == PAPI_OK;
       step = PAPI_ENUM_EVENTS) {
    PAPI_event_info_t event{};
    if (papi().eventInfo(code, &event) == PAPI_OK) events.push_back({event.symbol, event.long_descr});
  }
}

// Those for GPUs start only when they are first asked for their events.
bool startsLate(const PAPI_component_info_t& component) {
#ifdef PAPI_EDELAY_INIT
  return component.disabled == PAPI_EDELAY_INIT;
#else
  return false;
#endif
}

}  // namespace

FoundEvent findPapiEvent(const std::string& name) {
  if (!papi().failure.empty()) return {{}, papi().failure};
  const std::lock_guard lock(papi().lookUp);
  papi().registerThread();
  int code = 0;
  int error = papi().nameToCode(name.c_str(), &code);
  if (error == PAPI_OK && IS_PRESET(code)) error = papi().queryEvent(code);
  if (error != PAPI_OK) return {{}, papi().describe(error) + papi().hint()};
  const int id = papi().componentOf(code);
  const PAPI_component_info_t* const component = papi().componentInfo(id);
  if (component == nullptr) return {{}, papi().describe(PAPI_ENOCMP)};
  const auto event = std::make_unique<PAPI_event_info_t>();  // too large for a small stack
  papi().eventInfo(code, event.get());
  if (!isRunningCount(*event, component->name)) return {{}, kIsReading};
  return {{id, scopeOf(component->name)}};
}

std::unique_ptr<EventGroup> newPapiGroup(CounterSource source, int tid) {
  if (source.scope == CounterSource::Program) return std::make_unique<ProgramGroup>(source);
  return std::make_unique<PapiGroup>(source, tid);
}

std::vector<CounterInfo> papiEvents(std::vector<std::string>& remarks) {
  std::vector<CounterInfo> events;
  if (!papi().failure.empty()) {
    remarks.push_back(papi().failure);
    return events;
  }
  addEvents(PAPI_PRESET_MASK, 0, events);
  for (int component = 0; component < papi().components(); ++component) {
    const PAPI_component_info_t& info = *papi().componentInfo(component);
    if (info.disabled == 0 || startsLate(info)) addEvents(PAPI_NATIVE_MASK, component, events);
    if (info.disabled != 0)
      remarks.push_back(std::string("PAPI's ") + info.name + " component is off: " + info.disabled_reason);
  }
  return events;
}

}  // namespace mpitap::collectors

#else

namespace mpitap::collectors {

constexpr const char* kWithoutPapi = "this mpitap was built without PAPI";

FoundEvent findPapiEvent(const std::string& /*name*/) { return {{}, kWithoutPapi}; }
std::unique_ptr<EventGroup> newPapiGroup(CounterSource /*source*/, int /*tid*/) { return nullptr; }

std::vector<CounterInfo> papiEvents(std::vector<std::string>& remarks) {
  remarks.emplace_back(kWithoutPapi);
  return {};
}

}  // namespace mpitap::collectors

#endif
