#include "base/system/threads.h"

#include "base/system/windows/api.h"

namespace ferrule {
namespace {

const DWORD kMainThread = GetCurrentThreadId();

struct Task {
  void (*run)(void*);
  void* argument;
};

DWORD WINAPI run_task(void* owned) {
  const Task task = *std::unique_ptr<Task>(static_cast<Task*>(owned));
  task.run(task.argument);
  return 0;
}

}  // namespace

bool start_thread(void (*run)(void*), void* argument) {
  constexpr size_t kStack = 2 << 20;
  // The thread outlives the library's last use, so the library must stay loaded.
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&kMainThread), &own);
  auto* task = new Task{run, argument};
  const Handle thread(CreateThread(nullptr, kStack, run_task, task, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr));
  if (!thread) delete task;
  return thread != nullptr;
}

bool is_main_thread() { return GetCurrentThreadId() == kMainThread; }

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

}  // namespace ferrule
