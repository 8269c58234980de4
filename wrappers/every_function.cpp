// The wrapper that a function has unless a family gives it a better one: an enter and a leave.
#include <string_view>

#include "wrappers/bind.h"

namespace mpitap::wrappers {
namespace {

// Out of line, so that hundreds of wrappers stay a few instructions each.
class TimedCall {
 public:
  [[gnu::noinline]] TimedCall(FunctionId function, const Caller& caller)
      : call_(function, caller, CallKind::Usual) {
    if (call_) call_.publish();
  }
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;
  [[gnu::noinline]] ~TimedCall() { call_.leave(); }

 private:
  Call call_;
};

template <FunctionId Id, class Result, class... Arguments>
Result timed(Arguments... arguments) {
  const TimedCall call(Id, MPITAP_CALLER);
  return reinterpret_cast<Result (*)(Arguments...)>(nextFunctions[Id])(arguments...);
}

template <FunctionId Id, class Result, class... Arguments>
Result forward(Arguments... arguments) {
  void* const next = untracedFunctions[std::exchange(cameByProfiledName, false) ? 1 : 0][Id];
  return reinterpret_cast<Result (*)(Arguments...)>(next)(arguments...);
}

template <FunctionId Id, class Result, class... Arguments>
Binding timedBinding(Result (* /*type*/)(Arguments...)) {
  return {.wrapper = reinterpret_cast<void*>(&timed<Id, Result, Arguments...>),
          .forwarder = reinterpret_cast<void*>(&forward<Id, Result, Arguments...>)};
}

// MPI_Pcontrol is variadic, and has a handler.
template <FunctionId Id>
Binding timedBinding(int (* /*type*/)(int, ...)) {
  return {.forwarder = reinterpret_cast<void*>(&forward<Id, int, int, void*, void*, void*, void*, void*>)};
}

void bindTimed(Binding& binding, const char* name, const Binding& timed) {
  const char* const reason = whyUnrecorded(name);
  binding = reason != nullptr ? Binding{name, Treatment::Unrecorded, reason}
                              : Binding{name, Treatment::Timed, "", timed.wrapper, timed.forwarder};
}

}  // namespace

const char* whyUnrecorded(std::string_view name) {
  if (name == "MPI_Wtime" || name == "MPI_Wtick") return "recording a clock would distort what it measures";
  if (name.starts_with("MPI_Aint_")) return "address arithmetic, which is a macro in some MPIs";
  if (name.starts_with("MPI_T_")) return "the interface of other tools, usable before and after MPI itself";
  for (const std::string_view ending :
       {"_c2f", "_f2c", "_c2f08", "_f082c", "_f2f08", "_f082f", "_toint", "_fromint"}) {
    if (name.ends_with(ending)) return "a conversion between languages, which bindings make around each call";
  }
  return nullptr;
}

void bindEveryFunction(Bindings& bindings) {
#define MPITAP_FUNCTION(member, name, profiled, id) \
  bindTimed(bindings[id], name, timedBinding<id>(static_cast<Mpi::member::Type*>(nullptr)));
#include "declared_functions.inc"
#undef MPITAP_FUNCTION
}

}  // namespace mpitap::wrappers
