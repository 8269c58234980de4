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

#include <mutex>

#include "support/in_job/system.h"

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

// The journal, OTF2 and the report all take differences of a whole number that only grows.
bool isRunningCount(const PAPI_event_info_t& event) {
  return (event.data_type == PAPI_DATATYPE_INT64 || event.data_type == PAPI_DATATYPE_UINT64) &&
         event.value_type == PAPI_VALUETYPE_RUNNING_SUM && event.timescope == PAPI_TIMESCOPE_SINCE_START;
}

class PapiGroup : public EventGroup {
 public:
  PapiGroup() {
    const std::lock_guard lock(papi().lookUp);
    ++groupsOfThread;
    papi().registerThread();
  }

  ~PapiGroup() override {
    if (papi().isInitialized() == PAPI_NOT_INITED) return;
    const std::lock_guard lock(papi().lookUp);
    if (started_) papi().stop(eventSet_, nullptr);
    if (eventSet_ != PAPI_NULL) {
      papi().cleanUpSet(eventSet_);
      papi().destroySet(&eventSet_);
    }
    if (--groupsOfThread == 0) papi().unregisterThread();
  }

  std::string add(const std::string& name) override {
    const std::lock_guard lock(papi().lookUp);
    int code = 0;
    int error = papi().nameToCode(name.c_str(), &code);
    if (error == PAPI_OK && eventSet_ == PAPI_NULL) error = papi().createSet(&eventSet_);
    if (error == PAPI_OK) error = papi().addEvent(eventSet_, code);
    return error == PAPI_OK ? "" : papi().describe(error) + papi().hint();
  }

  std::string start() override {
    const std::lock_guard lock(papi().lookUp);
    const int error = papi().start(eventSet_);
    started_ = error == PAPI_OK;
    return started_ ? "" : papi().describe(error);
  }

  // A program that opened PAPI late may have shut it down, and then a read would crash.
  bool read(std::int64_t* values) override {
    static_assert(sizeof(long long) == sizeof(std::int64_t));
    const Papi& library = papi();
    return library.isInitialized() != PAPI_NOT_INITED &&
           library.read(eventSet_, reinterpret_cast<long long*>(values)) == PAPI_OK;
  }

 private:
  static inline thread_local int groupsOfThread = 0;
  int eventSet_ = PAPI_NULL;
  bool started_ = false;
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

PapiEvent findPapiEvent(const std::string& name) {
  if (!papi().failure.empty()) return {0, papi().failure};
  const std::lock_guard lock(papi().lookUp);
  papi().registerThread();
  int code = 0;
  int error = papi().nameToCode(name.c_str(), &code);
  if (error == PAPI_OK && IS_PRESET(code)) error = papi().queryEvent(code);
  if (error != PAPI_OK) return {0, papi().describe(error) + papi().hint()};
  const auto event = std::make_unique<PAPI_event_info_t>();  // too large for a small stack
  if (papi().eventInfo(code, event.get()) == PAPI_OK && !isRunningCount(*event))
    return {0, "it is a reading or a fraction, and mpitap records only counts that add up"};
  return {papi().componentOf(code), {}};
}

std::unique_ptr<EventGroup> newPapiGroup() { return std::make_unique<PapiGroup>(); }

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

PapiEvent findPapiEvent(const std::string& /*name*/) { return {0, kWithoutPapi}; }
std::unique_ptr<EventGroup> newPapiGroup() { return nullptr; }

std::vector<CounterInfo> papiEvents(std::vector<std::string>& remarks) {
  remarks.emplace_back(kWithoutPapi);
  return {};
}

}  // namespace mpitap::collectors

#endif
