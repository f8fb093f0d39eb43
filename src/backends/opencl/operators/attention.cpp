// Attention, and the KV cache that it reads.

#include "ferrule/ops/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

/// The sizes that kernels/attention.cl explains.
struct Teams {
  int64_t members;
  int64_t queries;
  int64_t keys;
  int64_t group_tiles = 1;
  int64_t shares = 1;

  int64_t items() const { return members * group_tiles * shares; }
  int64_t local_bytes() const { return items() * (4 * queries * (1 + keys) + (shares > 1 ? 24 : 0)); }
  bool operator==(const Teams&) const = default;
};

struct AttentionWork {
  int64_t heads() const { return v.shape()[0] * v.shape()[1]; }
  int64_t rows_per_head() const { return q.shape()[1] / v.shape()[1] * q.shape()[2]; }
  int64_t keys() const { return v.shape()[2]; }
  int64_t columns() const { return v.shape()[3]; }

  const Node* node;
  Epilogue epilogue;
  /// By Attention::Input. The masks have the shape of the scores, and the vectors a number for each of their rows.
  Place q, k, v, bias, visible, lengths, positions, sinks;
};

/// Fills a group of at most `items`. Where the rows alone would leave the device idle, teams share out the keys.
Teams teams_for(const AttentionWork& work, const DeviceTraits& device, int64_t queries, int64_t keys, int64_t items) {
  constexpr int64_t kLeastMembers = 4;
  constexpr int64_t kMostMembers = 64;
  items = std::min(items, device.largest_group);
  const auto vectors = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(work.columns(), 4))));
  Teams teams{std::min(std::clamp(vectors, kLeastMembers, kMostMembers), items), queries, keys};
  const int64_t tiles = ceil_div(work.rows_per_head(), queries);
  while (teams.items() < items) {
    Teams larger = teams;
    const bool is_idle = work.heads() * tiles * teams.members * teams.shares < device.occupancy;
    const bool can_share = teams.shares * teams.members * keys < work.keys();
    if (can_share && (is_idle || teams.group_tiles >= tiles)) {
      larger.shares *= 2;
    } else if (teams.group_tiles < tiles) {
      larger.group_tiles *= 2;
    }
    if (larger == teams || larger.local_bytes() > device.local_bytes) break;
    teams = larger;
  }
  return teams;
}

Launch attention_launch(const AttentionWork& work, const Teams& teams) {
  using enum Attention::Input;
  const Node& node = *work.node;
  const Attention& op = *node.as<Attention>();
  const Frame frame{3};
  const int64_t depth = work.q.shape()[3];
  const int64_t tiles = round_up(ceil_div(work.rows_per_head(), teams.queries), teams.group_tiles);
  const auto window = [](int64_t places) { return static_cast<int32_t>(std::clamp<int64_t>(places, -1, INT32_MAX)); };
  const Int4 band{narrow(work.q.shape()[2]), window(op.left_window), window(op.look_ahead()),
                  node.input(kPositions) != nullptr};
  Launch launch("attention");
  launch.way = text(teams.queries, "x", teams.keys, " in teams of ", teams.members, ", ", teams.group_tiles, " by ",
                    teams.shares);
  return launch.define("MEMBERS", teams.members)
      .define("TILE_QUERIES", teams.queries)
      .define("TILE_KEYS", teams.keys)
      .define("GROUP_TILES", teams.group_tiles)
      .define("SHARES", teams.shares)
      .define("RAGGED", depth % 4 != 0)
      .define("BANDED", op.is_banded())
      .define("MASKED", node.input(kVisible) != nullptr)
      .define("HIDES", "(BANDED || MASKED)")
      .define("BIASED", node.input(kBias) != nullptr)
      .define("CAPPED", op.softcap != 0)
      .in_groups_of(teams.members, teams.group_tiles, teams.shares)
      .input("q", work.q, frame)
      .input("k", work.k, frame)
      .input("v", work.v, frame)
      .input("bias", work.bias, frame)
      .input("visible", work.visible, frame, Reading::Stored)
      .input("lengths", work.lengths, frame, Reading::Stored)
      .input("positions", work.positions, frame, Reading::Stored)
      .input("sinks", work.sinks, frame)
      .output(work.epilogue, frame)
      .with(work.rows_per_head(), tiles, work.keys(), depth, work.columns(), band)
      .with(op.scale, op.softcap, op.hidden_score, op.zero_masked_rows, op.zero_nan_weights)
      .over(ceil_div(work.columns(), 4), work.heads() * tiles);
}

std::vector<Launch> attention_ways(const AttentionWork& work, const DeviceTraits& device) {
  std::vector<Teams> all{teams_for(work, device, 1, 1, 16)};
  for (const auto& [queries, keys] : {std::pair{1, 1}, {4, 1}, {4, 2}, {8, 2}}) {
    for (const int64_t items : {64, 256}) {
      const Teams teams = teams_for(work, device, queries, keys, items);
      const bool fits = queries < 2 * work.rows_per_head() && teams.local_bytes() <= device.local_bytes;
      if (fits && std::ranges::count(all, teams) == 0) all.push_back(teams);
    }
  }
  std::vector<Launch> ways;
  ways.reserve(all.size());
  for (const Teams& teams : all) ways.push_back(attention_launch(work, teams));
  return ways;
}

/// A vector along one axis of a tensor of rank 4, as a number for each of its rows.
Place along(size_t axis, const Place& vector, const Shape& shape) {
  Shape sizes(4, 1);
  sizes[axis] = vector.view.size();
  return vector.with(vector.view.reshape(sizes)).broadcast({shape[0], shape[1], shape[2], 1});
}

}  // namespace

void write_attention(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  using enum Attention::Input;
  const Shape& result = node.output().shape;
  const Shape scores{result[0], result[1], result[2], node.input(kValues)->shape[2]};
  const auto operand = [&](size_t index, int64_t heads, int64_t rows) {
    const Place x = commands.place(*node.input(index));
    return x.broadcast({result[0], heads, rows, x.shape()[3]});
  };
  const int64_t kv_heads = node.input(kValues)->shape[1];
  const AttentionWork work{&node,
                           epilogue,
                           operand(kQueries, result[1], result[2]),
                           operand(kKeys, kv_heads, scores[3]),
                           operand(kValues, kv_heads, scores[3]),
                           commands.input_or(node, kBias, DataType::Float32, 0).broadcast(scores),
                           commands.input_or(node, kVisible, DataType::Bool, 1).broadcast(scores),
                           along(0, commands.input_or(node, kLengths, DataType::Int32, INT32_MAX), scores),
                           along(0, commands.input_or(node, kPositions, DataType::Int32, 0), scores),
                           along(1, commands.input_or(node, kSinks, DataType::Float32, -HUGE_VAL), scores)};
  const DeviceTraits& device = commands.device().traits();
  // The few rows of a decoder's step need large groups, to share a long cache among many teams.
  const bool is_few = work.rows_per_head() <= 8;
  const Teams teams =
      is_few ? teams_for(work, device, 1, 1, device.shares_memory ? 128 : 256) : teams_for(work, device, 4, 2, 64);
  Launch launch = attention_launch(work, teams);
  launch.ways = [work, &device] { return attention_ways(work, device); };
  commands.add(std::move(launch),
               2 * static_cast<double>(element_count(scores)) * static_cast<double>(work.q.shape()[3] + result[3]));
}

void write_cache_update(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  using enum UpdateCache::Input;
  const Place& whole = epilogue.writes.front().place;
  const int64_t room = whole.shape()[2];
  const int64_t kept = node.input(kCache)->shape[2];
  if (kept > 0)
    commands.copy_unless_same(commands.place(*node.input(kCache)), whole.with(whole.view.slice(2, 0, kept)));
  if (room > kept) {
    const Place spare = whole.with(whole.view.slice(2, kept, room - kept));
    commands.copy(commands.number(DataType::Float32, 0).broadcast(spare.shape()), spare);
  }
  const Place x = commands.place(*node.input(kUpdate));
  const Frame frame{3};
  const int64_t rows = product(x.shape(), 0, 3);
  const Reading reading = x.type() == whole.type() ? Reading::Stored : Reading::Real;
  commands.add(Launch("update_cache")
                   .define("ROWS_DO_NOT_FIT", int{kRowsDoNotFit})
                   .define("CACHE_OVERFLOWED", int{kCacheOverflowed})
                   .define("TO_HALVES", whole.type() == DataType::Float16)
                   .input("x", x, frame, reading)
                   .input("starts", along(0, commands.place(*node.input(kStarts)), x.shape()), frame, Reading::Stored)
                   .input("in_use", commands.input_or(node, kInUse, DataType::Int32, INT32_MAX), {}, Reading::Stored)
                   .output(epilogue, frame, reading)
                   .with(commands.faults(), rows, x.shape()[3], x.shape()[2], room)
                   .over(ceil_div(x.shape()[3], 4), rows));
}

}  // namespace ferrule::opencl
