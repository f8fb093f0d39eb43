#include "quantize/data/tensor_store.h"

#include <cerrno>
#include <system_error>

#include "base/fail.h"
#include "base/system/output_file.h"

namespace ferrule::quantizer {
namespace {

void check(bool worked) {
  if (!worked) fail("cannot keep samples in a temporary file: ", std::generic_category().message(errno));
}

}  // namespace

TensorStore::TensorStore() : file_(open_temporary_file(), std::fclose) { check(file_ != nullptr); }

size_t TensorStore::add(const Tensors& tensors) {
  Record& record = records_.emplace_back();
  check(std::fseek(file_.get(), 0, SEEK_END) == 0 && std::fgetpos(file_.get(), &record.position) == 0);
  for (const Tensor& tensor : tensors) {
    record.tensors.emplace_back(tensor.type(), tensor.shape());
    const size_t bytes = tensor.byte_size();
    check(bytes == 0 || std::fwrite(tensor.contiguous().data(), 1, bytes, file_.get()) == bytes);
  }
  return records_.size() - 1;
}

Tensors TensorStore::operator[](size_t index) const {
  check(std::fsetpos(file_.get(), &records_[index].position) == 0);
  Tensors tensors;
  for (const auto& [type, shape] : records_[index].tensors) {
    const Tensor& tensor = tensors.emplace_back(type, shape);
    const size_t bytes = tensor.byte_size();
    check(bytes == 0 || std::fread(tensor.data(), 1, bytes, file_.get()) == bytes);
  }
  return tensors;
}

}  // namespace ferrule::quantizer
