#pragma once

#include <cstdint>
#include <mutex>

// A forked child has only the thread that forked, so a plain mutex that another thread held would stay locked in it.
namespace ferrule {

/// Holds the one lock of the process's shared tables. `fork` waits for it, so the child finds them whole. The holder
/// must be brief, and call no code of the user's, not even a destructor.
class TableLock {
 public:
  TableLock();
  ~TableLock();
  TableLock(const TableLock&) = delete;
  TableLock& operator=(const TableLock&) = delete;
};

/// Makes threads take turns at long work, and is recursive. A forked child finds it free, so it can guard no data.
class TurnMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::recursive_mutex mutex_;
  /// How many forks had led to the process that `mutex_` belongs to.
  uint64_t forks_ = 0;
};

}  // namespace ferrule
