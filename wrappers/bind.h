// Makes a wrapper of a handler. A handler is a lambda that takes the Call, the Real function and the
// function's arguments; one serves every function whose arguments fit it.
#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <utility>

#include "recorder/thread/call.h"
#include "wrappers/functions.h"

namespace mpitap::wrappers {

using journal::Envelope;
using recorder::Call;
using recorder::Caller;
using recorder::CallKind;
using recorder::Pending;

// The real function, with the program's arguments. Calling it first publishes what the handler has written.
template <class... Arguments>
class Real {
 public:
  static constexpr std::size_t kCount = sizeof...(Arguments);

  Real(Call& call, int (*function)(Arguments...), Arguments... arguments)
      : call_(call), function_(function), arguments_(arguments...) {}

  int operator()() const { return withLast(last()); }

  int withLast(auto replacement) const {
    call_.publish();
    return unpublished(replacement);
  }

  int with(Arguments... replacements) const {
    call_.publish();
    return invoke(replacements...);
  }

  // As withLast(), and a trace that ends in this call shows the requests that it waited for.
  int awaiting(const auto& requests, auto replacement) const {
    call_.publishAwaited(requests);
    const int result = unpublished(replacement);
    call_.withdrawAwaited();
    return result;
  }

  template <std::size_t Index>
  auto argument() const {
    return std::get<Index>(arguments_);
  }
  auto last() const { return argument<kCount - 1>(); }

  // Calls `use` with `leading` and the first Count arguments.
  template <std::size_t Count>
  void passFirst(auto use, auto& leading) const {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) { use(leading, argument<Index>()...); }
    (std::make_index_sequence<Count>{});
  }

 private:
  // No catch: an exception of the program's belongs to another copy of the C++ library.
  int invoke(Arguments... arguments) const {
    struct Watch {
      Call* call;
      [[gnu::always_inline]] ~Watch() {
        if (call != nullptr) call->unwinding();
      }
    } watch{&call_};
    const int result = function_(arguments...);
    watch.call = nullptr;
    call_.regainControl();
    return result;
  }

  int unpublished(auto replacement) const {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return invoke(argument<Index>()..., replacement);
    }
    (std::make_index_sequence<kCount - 1>{});
  }

  Call& call_;
  int (*function_)(Arguments...);
  std::tuple<Arguments...> arguments_;
};

template <>
class Real<> {
 public:
  Real(Call& call, int (*function)()) : call_(call), function_(function) {}
  int operator()() const {
    call_.publish();
    const int result = function_();
    call_.regainControl();
    return result;
  }

 private:
  Call& call_;
  int (*function_)();
};

enum class Treatment : std::uint8_t { Undeclared, Unrecorded, Timed, Handled };

struct Binding {
  const char* name = nullptr;
  Treatment treatment = Treatment::Undeclared;
  const char* reason = "";  // why it is unrecorded
  void* wrapper = nullptr;
  void* forwarder = nullptr;  // see functions.h
};

using Bindings = std::array<Binding, MPITAP_FUNCTION_COUNT>;

// For a function that is not local, so cannot be excluded, and yet exchanges nothing that a trace could show.
constexpr auto kTimedOnly = [](Call&, const auto& real, auto...) { return real(); };

// Hot and Poll functions get wrappers with all of the usual path inlined.
enum class Style { Plain, Hot, Poll, AlwaysRecorded };

template <FunctionId Id, Style How, class Handler, class Type>
struct Wrapper;

template <FunctionId Id, Style How, class Handler, class... Arguments>
struct Wrapper<Id, How, Handler, int(Arguments...)> {
  static constexpr CallKind kKind = How == Style::Poll             ? CallKind::Poll
                                    : How == Style::AlwaysRecorded ? CallKind::AlwaysRecorded
                                                                   : CallKind::Usual;

  static auto* function() { return reinterpret_cast<int (*)(Arguments...)>(nextFunctions[Id]); }

  static int handle(Call& call, Arguments... arguments) {
    return Handler{}(call, Real<Arguments...>(call, function(), arguments...), arguments...);
  }

  [[gnu::noinline]] static int calledFrom(Arguments... arguments, const Caller& caller) {
    Call call(Id, caller, kKind);
    return call ? handle(call, arguments...) : function()(arguments...);
  }

  static int plain(Arguments... arguments) { return calledFrom(arguments..., MPITAP_CALLER); }

  [[gnu::flatten]] static int hot(Arguments... arguments) {
    recorder::Recorder* const entered = Call::enterFastPath(Id, MPITAP_CALLER, kKind);
    if (entered == nullptr) [[unlikely]]
      return calledFrom(arguments..., MPITAP_CALLER);
    Call call(entered, kKind);
    return handle(call, arguments...);
  }

  static void* address() {
    if constexpr (How == Style::Hot || How == Style::Poll) {
      return reinterpret_cast<void*>(&hot);
    } else {
      return reinterpret_cast<void*>(&plain);
    }
  }
};

template <class Name, Style How, class Handler>
void bind(Bindings& bindings, Handler /*handler*/) {
  bindings[Name::kId].treatment = Treatment::Handled;
  bindings[Name::kId].wrapper = Wrapper<Name::kId, How, Handler, typename Name::Type>::address();
}

// Binds a function, if this MPI has it.
#define MPITAP_BIND_ONE(name, style, ...)                                 \
  [&]<class Declared>(Declared) {                                         \
    if constexpr (requires { typename Declared::name; }) {                \
      bind<typename Declared::name, Style::style>(bindings, __VA_ARGS__); \
    }                                                                     \
  }(Mpi{})

// Binds a function and its large-count form.
#define MPITAP_BIND(name, style, ...)        \
  MPITAP_BIND_ONE(name, style, __VA_ARGS__); \
  MPITAP_BIND_ONE(name##_c, style, __VA_ARGS__)

// For the functions that are left unrecorded on purpose, whose calls go straight to MPI; otherwise null.
const char* whyUnrecorded(std::string_view name);

// One for each family's file. bindEveryFunction() comes first, and the others replace what it bound.
void bindEveryFunction(Bindings& bindings);
void bindPointToPoint(Bindings& bindings);
void bindCompletion(Bindings& bindings);
void bindCollectives(Bindings& bindings);
void bindCommunicators(Bindings& bindings);
void bindDatatypes(Bindings& bindings);
void bindOneSided(Bindings& bindings);
void bindFiles(Bindings& bindings);

}  // namespace mpitap::wrappers
