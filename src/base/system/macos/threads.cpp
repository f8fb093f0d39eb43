#include "base/system/threads.h"

#include <pthread.h>

namespace ferrule {

bool is_main_thread() { return pthread_main_np() != 0; }

}  // namespace ferrule
