#include "base/locks.h"

#include <memory>
#include <utility>

#include "base/system/threads.h"

namespace ferrule {
namespace {

constinit std::mutex tables;
constinit uint64_t forks = 0;

void lock_tables() { tables.lock(); }
void unlock_tables() { tables.unlock(); }
void start_child() {
  ++forks;
  unlock_tables();
}

[[gnu::constructor]] void watch_forks() { on_fork(lock_tables, unlock_tables, start_child); }

}  // namespace

TableLock::TableLock() { lock_tables(); }
TableLock::~TableLock() { unlock_tables(); }

void TurnMutex::lock() {
  if (const TableLock lock; std::exchange(forks_, forks) != forks) std::construct_at(&mutex_);
  mutex_.lock();
}

}  // namespace ferrule
