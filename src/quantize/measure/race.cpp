#include "quantize/measure/race.h"

#include <chrono>
#include <cmath>

namespace ferrule::quantizer {

std::array<double, 2> race(const Observer& observer, const Model& first, const Model& second, const Tensors& inputs) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kRounds = 8;
  // A turn has several runs if they are short, since the first finds the other model in the caches.
  constexpr std::chrono::milliseconds kTurn{25};
  std::array<Session, 2> sessions{observer.session(first), observer.session(second)};
  std::array<double, 2> best{INFINITY, INFINITY};
  for (size_t turn = 0; turn < 2 * kRounds; ++turn) {
    const Clock::time_point end = Clock::now() + kTurn;
    for (Clock::time_point start = Clock::now(); start < end; start = Clock::now()) {
      sessions[turn % 2].run(inputs);
      best[turn % 2] = std::min(best[turn % 2], std::chrono::duration<double>(Clock::now() - start).count());
    }
    observer.report("timing", turn + 1, 2 * kRounds);
  }
  return best;
}

}  // namespace ferrule::quantizer
