#include "language/decoder.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/budget.h"
#include "base/fail.h"
#include "base/system/pages.h"
#include "base/thread_pool.h"
#include "runtime/model/packed_constants.h"
#include "tensor/types.h"

namespace ferrule::language {

Decoder::Decoder(const ModelSource& source, const LanguageOptions& options)
    : backends_({.backends = options.backends,
                 .precision = options.precision,
                 .plugin_folders = options.plugin_folders,
                 .backend_options = options.backend_options}),
      workspace_{{thread_count(options.threads), options.cancelled}, options.limits} {
  require(options.cache == DataType::Float16 || options.cache == DataType::Float32,
          "the cache must be float16 or float32, not ", name_of(options.cache));
  require(options.context >= 0, "a context cannot hold ", options.context, " tokens");
  const int threads = workspace_.options.threads;
  const OpenedFile opened = source.open();
  within(options.limits, [&] {
    DecoderGraph decoder(*opened.file, options.cache, !backends_.all().front()->takes_device_memory());
    vocabulary = decoder.vocabulary;
    has_logits_for_each_token = decoder.has_logits_for_each_token;
    context = decoder.most_positions;
    if (options.context > 0) context = std::min(options.context, context.value_or(INT64_MAX));
    for (const DecoderGraph::State& form : decoder.states) {
      states_.push_back({form, {form.shape}});
      can_cut_ &= form.grows;
    }
    PackedConstants packed(decoder.graph, opened.own);
    packed.release_the_rest();
    trim_heap();  // Packing is when the load takes the most memory.
    program_ = compile(std::make_shared<Graph>(std::move(decoder.graph)), backends_.all(),
                       {options.precision == Precision::Fast, threads, [&](const Tensor& x) { packed.release(x); }});
  });
  drop_absorbed_constants(program_);
  execution_.emplace(program_);
  for (size_t k = 0; k < states_.size(); ++k)
    states_[k].keeper = keeper_of(program_, DecoderGraph::kFirstState + k, 1 + k);
  // The rows past a cache's length mean nothing, so only other states have anything to undo.
  if (!can_cut_) workspace_.undo = &undo_;
  trim_heap();
}

void Decoder::cut(int64_t length) {
  if (length < length_) length_ = can_cut_ ? length : 0;
}

void Decoder::start_afresh(State& state) {
  const size_t bytes = byte_size(state.form.type, element_count(state.form.shape));
  check_working_bytes(workspace_.limits, static_cast<double>(bytes));
  state.now = state.current.resize(state.form.type, state.form.shape);
  std::memset(state.now.data, 0, bytes);
}

void Decoder::grow(State& state, int64_t room) const {
  Shape shape = state.now.shape;
  const size_t row_bytes = byte_size(state.form.type, shape[3]);
  const int64_t old_room = std::exchange(shape[2], room);
  const size_t bytes = std::max<size_t>(byte_size(state.form.type, element_count(shape)), 1);
  std::shared_ptr<void> memory = state.keeper ? state.keeper->allocate(bytes) : allocate_pages(bytes);
  auto* host = state.keeper ? nullptr : static_cast<std::byte*>(memory.get());
  if (host) allow_huge_pages({host, bytes}, false);
  for (int64_t head = 0; head < shape[1] && length_ * row_bytes > 0; ++head) {
    const size_t from = head * old_room * row_bytes;
    const size_t to = head * room * row_bytes;
    if (host) {
      std::memcpy(host + to, static_cast<const std::byte*>(state.now.data) + from, length_ * row_bytes);
    } else {
      state.keeper->copy({.device = state.cache.get()}, from, {.device = memory.get()}, to, length_ * row_bytes);
    }
  }
  state.now = {shape, host, host ? nullptr : memory.get()};
  state.cache = std::move(memory);
}

/// The room doubles, so the copies cost next to nothing for each token. Pages take memory only once they are written.
void Decoder::make_room(int64_t length) {
  constexpr int64_t kLeastRoom = 512;
  if (length <= room_) return;
  const int64_t room = std::min(std::max({length, 2 * room_, kLeastRoom}), context.value_or(INT64_MAX));
  double all_bytes = 0;
  for (State& state : states_) {
    if (!state.form.grows) continue;
    const Shape& shape = state.form.shape;
    all_bytes += static_cast<double>(byte_size(state.form.type, element_count({shape[1], room, shape[3]})));
    check_working_bytes(workspace_.limits, all_bytes);
    grow(state, room);
  }
  counting_.resize(room + 1);
  std::iota(counting_.begin(), counting_.end(), 0);
  ones_.resize(room, 1);
  room_ = room;
}

Binding Decoder::memory_for_state(size_t index, const Shape& shape) {
  State& state = states_[index];
  const bool is_updated = program_.updated_inputs[1 + index] == DecoderGraph::kFirstState + index;
  state.is_replaced = !state.form.grows && !(is_updated && shape == state.now.shape);
  return state.is_replaced ? state.next.resize(state.form.type, shape, state.keeper) : state.now;
}

bool Decoder::has_overflowed(const State& state, int64_t end) const {
  constexpr uint16_t kExponent = 0x7C00;
  if (!state.form.is_narrowed) return false;
  if (state.keeper) return workspace_.cache_overflowed;
  const Shape& shape = state.now.shape;
  uint16_t highest = 0;
  for (int64_t head = 0; head < shape[1]; ++head) {
    const auto* rows = static_cast<const uint16_t*>(state.now.data) + head * shape[2] * shape[3];
    for (int64_t k = length_ * shape[3]; k < end * shape[3]; ++k)
      highest = std::max<uint16_t>(highest, rows[k] & kExponent);
  }
  return highest == kExponent;
}

std::optional<std::span<const float>> Decoder::run(std::span<const Token> tokens, int64_t wanted) {
  const auto count = std::ssize(tokens);
  const int64_t end = length_ + count;
  make_room(end);
  tokens_.assign(tokens.begin(), tokens.end());
  inputs_.assign({{{1, count}, tokens_.data()},
                  {{1, count}, &counting_[length_]},
                  {{1}, &counting_[length_]},
                  {{1}, &counting_[end]},
                  {{1, end}, ones_.data()},
                  {{length_, 0}, ones_.data()},
                  {{wanted, 0}, ones_.data()}});
  for (State& state : states_) {
    if (length_ == 0 && !state.form.grows) start_afresh(state);
    inputs_.push_back(state.now);
  }
  UndoLog::Transaction transaction(undo_);
  workspace_.trips = 0;
  workspace_.cache_overflowed = false;
  execution_->run(workspace_, inputs_, [&](size_t output, const Shape& shape) {
    return output == 0 ? logits_.resize(DataType::Float32, shape) : memory_for_state(output - 1, shape);
  });
  const int64_t logits = element_count(logits_.binding.shape);
  require(logits >= wanted * vocabulary, "the model gave logits of shape ", logits_.binding.shape);
  if (std::ranges::any_of(states_, [&](const State& state) { return has_overflowed(state, end); })) return std::nullopt;
  transaction.commit();
  for (State& state : states_) {
    if (!state.is_replaced) continue;
    std::swap(state.current, state.next);
    state.now = state.current.binding;
  }
  length_ = end;
  return std::span(static_cast<const float*>(logits_.binding.data), logits).last(wanted * vocabulary);
}

}  // namespace ferrule::language
