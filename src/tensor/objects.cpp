#include "tensor/objects.h"

#include "base/budget.h"
#include "base/fail.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// A table rides in the deleter of a tensor's owner, so that tensors of numbers pay nothing for it.
struct KeepsTable {
  std::shared_ptr<const ObjectTable> table;
  std::shared_ptr<const void> memory;
  void operator()(const void* /*nothing*/) const {}
};

template <class List>
const auto& checked_at(const List& objects, int64_t handle) {
  require(handle >= 0 && handle < std::ssize(objects), "a tensor holds ", handle, ", which stands for no object");
  return objects[handle];
}

std::shared_ptr<const ObjectTable> table_for(const Tensor& tensor, DataType type) {
  require(tensor && tensor.type() == type, "the tensor is ", tensor.type(), ", not ", type);
  std::shared_ptr<const ObjectTable> table = ObjectTable::of(tensor);
  require(table != nullptr, "a tensor of strings must come from string_tensor or from a run");
  return table;
}

Tensor listing(DataType type, const Shape& shape, ObjectTable table) {
  const Tensor handles = tensor_of_integers(type, shape, iota(0, element_count(shape)));
  return ObjectTable::attach(std::make_shared<const ObjectTable>(std::move(table)), handles);
}

}  // namespace

std::shared_ptr<const ObjectTable> ObjectTable::of(const Tensor& tensor) {
  const auto* keeper = holds_objects(tensor.type()) ? std::get_deleter<KeepsTable>(tensor.owner_) : nullptr;
  return keeper ? keeper->table : nullptr;
}

Tensor ObjectTable::attach(std::shared_ptr<const ObjectTable> table, Tensor handles) {
  handles.owner_ = std::shared_ptr<const void>(handles.storage(), KeepsTable{std::move(table), handles.owner_});
  return handles;
}

Tensor string_tensor(const Shape& shape, std::vector<std::string> strings) {
  require(element_count(shape) == std::ssize(strings), strings.size(), " strings do not fill shape ", shape);
  return listing(DataType::String, shape, {.strings = std::move(strings)});
}

std::vector<std::string> strings_of(const Tensor& tensor) {
  const auto table = table_for(tensor, DataType::String);
  std::vector<std::string> strings;
  strings.reserve(tensor.size());
  for (const int64_t handle : integers(tensor)) strings.push_back(checked_at(table->strings, handle));
  return strings;
}

std::vector<Tensor> items_of(const Tensor& sequence) {
  const auto table = table_for(sequence, DataType::Sequence);
  std::vector<Tensor> items;
  for (const int64_t handle : integers(sequence)) items.push_back(checked_at(table->items, handle));
  return items;
}

void RunObjects::spend(size_t bytes) {
  constexpr size_t kBookkeeping = 96;  // About that of a string in a deque and a hash map.
  bytes_ += static_cast<double>(bytes + kBookkeeping);
  check_working_bytes(limits_, bytes_);
}

int64_t RunObjects::add(std::string_view string) {
  if (string.empty()) return 0;
  if (const auto known = handles_.find(string); known != handles_.end()) return known->second;
  spend(string.size());
  if (!strings_) strings_ = std::make_unique<std::deque<std::string>>();
  const std::string& kept = strings_->emplace_back(string);
  return handles_[kept] = std::ssize(*strings_);
}

int64_t RunObjects::add(Tensor item) {
  spend(item.byte_size() + sizeof(Tensor));
  items_.push_back(std::move(item));
  return std::ssize(items_) - 1;
}

std::string_view RunObjects::string(int64_t handle) const {
  if (handle == 0) return {};
  require(strings_ && handle > 0, "a tensor holds ", handle, ", which stands for no string");
  return checked_at(*strings_, handle - 1);
}

void RunObjects::take_in(const Tensor& given, int64_t* handles) {
  const auto table = table_for(given, DataType::String);
  for (const int64_t own : integers(given)) *handles++ = add(checked_at(table->strings, own));
}

Tensor RunObjects::give_out(const Tensor& handles) const {
  if (!holds_objects(handles.type())) return handles;
  ObjectTable table;
  Ints own = integers(handles);
  if (handles.type() == DataType::Sequence) {
    for (const int64_t handle : own) table.items.push_back(give_out(checked_at(items_, handle)));
    return listing(DataType::Sequence, handles.shape(), std::move(table));
  }
  // Each string is held once, however many elements repeat it.
  Ints positions(handles_.size() + 1, -1);
  for (int64_t& handle : own) {
    const std::string_view text = string(handle);
    int64_t& position = positions.at(handle);
    if (position < 0) {
      position = std::ssize(table.strings);
      table.strings.emplace_back(text);
    }
    handle = position;
  }
  return ObjectTable::attach(std::make_shared<const ObjectTable>(std::move(table)),
                             tensor_of_integers(DataType::String, handles.shape(), own));
}

void RunObjects::clear() {
  if (bytes_ == 0) return;
  bytes_ = 0;
  handles_ = decltype(handles_)();
  if (strings_) strings_->clear();
  items_.clear();
}

}  // namespace ferrule
