#include "tuning.h"

#include <algorithm>
#include <cmath>

#include "constants.h"

namespace ferrule::opencl {
namespace {

/// What the best way depends on, besides the program.
std::string sizes_of(const Launch& launch) {
  std::string sizes = text(launch.items[0], " ", launch.items[1], " ", launch.shares, launch.ways ? "" : " alone");
  for (const Argument& argument : launch.arguments) {
    if (const auto* number = std::get_if<int32_t>(&argument)) sizes += text(" ", *number);
    if (const auto* slide = std::get_if<Int8>(&argument)) {
      for (const int32_t number : *slide) sizes += text(" ", number);
    }
  }
  return sizes;
}

/// The blocks that a launch writes, which may also hold other results, and even its inputs. It puts back what they held
/// at first.
class Results {
 public:
  /// For each place that is written: its stored numbers.
  using Numbers = std::vector<Tensor>;

  Results(const Launch& launch, std::span<const Location> locations, cl_command_queue queue)
      : places_(launch.written), locations_(locations), queue_(queue) {
    for (const Place& place : places_) before_.push_back(read(place));
  }

  /// Runs the dispatch over rubbish, so that what it fails to write shows.
  Numbers of(const Dispatch& dispatch) const {
    Bytes rubbish(sizeof(int64_t), std::byte{0x7F});
    for (const Place& place : places_) {
      Bytes bytes = read(place);
      copy(Tensor(place.view.data_type(), {}, rubbish.data()).broadcast(place.shape()), view_of(place, bytes));
      write(place, bytes);
    }
    dispatch.enqueue(queue_, false);
    Numbers numbers;
    for (const Place& place : places_) {
      Bytes bytes = read(place);
      numbers.push_back(converted(view_of(place, bytes), DataType::Float64));
    }
    for (size_t k = 0; k < places_.size(); ++k) write(places_[k], before_[k]);
    return numbers;
  }

  bool agree(const Numbers& actual, const Numbers& expected, double tolerance) const {
    for (size_t k = 0; k < places_.size(); ++k) {
      const std::span wanted(expected[k].data<double>(), static_cast<size_t>(expected[k].size()));
      double largest = 0;
      for (const double number : wanted)
        largest = std::isfinite(number) ? std::max(largest, std::fabs(number)) : largest;
      const double allowed = tolerance == 0 ? 0 : tolerance * largest + step_of(places_[k].type(), largest);
      const auto is_near = [&](double a, double b) {
        return a == b || std::fabs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
      };
      if (!std::equal(wanted.begin(), wanted.end(), actual[k].data<double>(), is_near)) return false;
    }
    return true;
  }

 private:
  using Bytes = std::vector<std::byte>;

  static Tensor view_of(const Place& place, Bytes& block) {
    const Tensor& view = place.view;
    return Tensor(view.data_type(), {}, block.data()).as_strided(view.shape(), view.strides(), view.offset());
  }

  /// Sums that differ a little may round to neighbouring numbers of the stored type.
  static double step_of(const ElementType& type, double largest) {
    return type.quantization() ? 1 : type == DataType::Float16 ? largest / 1024 : 0;
  }

  Bytes read(const Place& place) const {
    const auto [buffer, offset, size] = locations_[place.block];
    Bytes bytes(size);
    check(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, offset, size, bytes.data(), 0, nullptr, nullptr),
          "read results");
    return bytes;
  }

  void write(const Place& place, const Bytes& bytes) const {
    const auto [buffer, offset, size] = locations_[place.block];
    check(clEnqueueWriteBuffer(queue_, buffer, CL_TRUE, offset, size, bytes.data(), 0, nullptr, nullptr),
          "reset results");
  }

  const std::vector<Place>& places_;
  std::span<const Location> locations_;
  cl_command_queue queue_;
  std::vector<Bytes> before_;
};

/// The least of a few runs. It stops early if the dispatch is clearly no match for `rival`.
double seconds_for(const Dispatch& dispatch, cl_command_queue queue, double rival) {
  constexpr int kTrials = 4;
  double least = HUGE_VAL;
  for (int trial = 0; trial < kTrials && (trial < 2 || least < 2 * rival); ++trial) {
    const std::vector<Event> events = dispatch.enqueue(queue, true);
    check(clFinish(queue), "run a kernel");
    least = std::min(least, seconds_of(events));
  }
  return least;
}

/// Gives the dispatch its fastest group, and returns that time.
double settle_group(Dispatch& dispatch, std::span<const Location> locations, cl_command_queue queue, double rival) {
  dispatch.bind(locations);
  std::pair<double, Grid> best{seconds_for(dispatch, queue, rival), dispatch.group()};
  // No group makes up for this much.
  if (best.first > 3 * rival) return best.first;
  for (const Grid& group : dispatch.groups()) {
    dispatch.set_group(group);
    dispatch.bind(locations);
    best = std::min(best, {seconds_for(dispatch, queue, best.first), group});
  }
  dispatch.set_group(best.second);
  dispatch.bind(locations);
  return best.first;
}

Tuning fastest_way(const Launch& launch, std::span<const Location> locations, const Device& device,
                   Programs& programs) {
  const cl_command_queue queue = device.timing_queue();
  std::vector<Launch> ways = launch.ways();
  if (std::ranges::count(ways, launch.way, &Launch::way) == 0) ways.push_back(launch);
  const Results results(launch, locations, queue);
  Dispatch plain(ways.front(), device, programs);
  plain.bind(locations);
  const Results::Numbers expected = results.of(plain);
  double least = settle_group(plain, locations, queue, HUGE_VAL);
  Tuning best{ways.front().way, plain.group()};
  for (const Launch& way : std::span(ways).subspan(1)) {
    const auto is_right = [&](const Dispatch& dispatch) {
      return results.agree(results.of(dispatch), expected, way.tolerance);
    };
    try {
      Dispatch dispatch(way, device, programs);
      dispatch.bind(locations);
      if (!is_right(dispatch)) continue;
      const double seconds = settle_group(dispatch, locations, queue, least);
      if (seconds >= least || !is_right(dispatch)) continue;
      least = seconds;
      best = {way.way, dispatch.group()};
    } catch (const Error&) {
      continue;  // The driver cannot compile or launch this way.
    }
  }
  return best;
}

}  // namespace

Dispatch choose(const Launch& launch, const Device& device, Programs& programs) {
  const std::optional<Tuning> tuned = programs.tuning(launch.program, sizes_of(launch));
  const auto dispatch_of = [&](Launch way) {
    way.step = launch.step;
    way.step.label = way.way;
    Dispatch dispatch(std::move(way), device, programs);
    if (tuned && tuned->way == dispatch.launch().way) dispatch.set_group(tuned->group);
    return dispatch;
  };
  if (!launch.ways) return dispatch_of(launch);
  try {
    if (!tuned || tuned->way == launch.way) return dispatch_of(launch);
    const std::vector<Launch> ways = launch.ways();
    const auto found = std::ranges::find(ways, tuned->way, &Launch::way);
    return dispatch_of(found == ways.end() ? ways.front() : *found);
  } catch (const Error&) {
    return dispatch_of(launch.ways().front());
  }
}

void tune(const Launch& launch, std::span<const Location> locations, const Device& device, Programs& programs) {
  const std::string sizes = sizes_of(launch);
  if (programs.tuning(launch.program, sizes)) return;
  if (launch.ways) return programs.keep_tuning(launch.program, sizes, fastest_way(launch, locations, device, programs));
  Dispatch dispatch(launch, device, programs);
  settle_group(dispatch, locations, device.timing_queue(), HUGE_VAL);
  programs.keep_tuning(launch.program, sizes, {launch.way, dispatch.group()});
}

}  // namespace ferrule::opencl
