#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <span>
#include <string>

#include "ferrule/objects.h"
#include "records.h"

namespace ferrule::python {
namespace {

struct Dtype {
  DataType type;
  int number;
  char kind;
  int bytes;
};

constexpr std::array<Dtype, 12> kDtypes{{
    {DataType::Float32, NPY_FLOAT32, 'f', 4},
    {DataType::Int8, NPY_INT8, 'i', 1},
    {DataType::UInt8, NPY_UINT8, 'u', 1},
    {DataType::Int64, NPY_INT64, 'i', 8},
    {DataType::Int32, NPY_INT32, 'i', 4},
    {DataType::Int16, NPY_INT16, 'i', 2},
    {DataType::UInt16, NPY_UINT16, 'u', 2},
    {DataType::UInt32, NPY_UINT32, 'u', 4},
    {DataType::UInt64, NPY_UINT64, 'u', 8},
    {DataType::Float16, NPY_FLOAT16, 'f', 2},
    {DataType::Float64, NPY_FLOAT64, 'f', 8},
    {DataType::Bool, NPY_BOOL, 'b', 1},
}};

/// Up to this size, a copy costs less than the object that would keep a tensor alive.
constexpr size_t kCopiedBytes = 512;

const Dtype& dtype_for(DataType type) {
  if (type == DataType::BFloat16) type = DataType::Float32;
  if (type == DataType::Int4) type = DataType::Int8;
  if (type == DataType::UInt4) type = DataType::UInt8;
  return *std::ranges::find(kDtypes, type, &Dtype::type);
}

/// By kind and size, since NumPy has two numbers for some integer types.
const Dtype* dtype_of(PyArrayObject* array) {
  const auto* found = std::ranges::find_if(kDtypes, [&](const Dtype& dtype) {
    return dtype.kind == PyArray_DESCR(array)->kind && dtype.bytes == PyArray_ITEMSIZE(array);
  });
  return found == kDtypes.end() ? nullptr : found;
}

PyArrayObject* as_array(const nb::object& object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

nb::object array_from(const nb::object& object, const Dtype* dtype, int flags = 0) {
  return checked(
      PyArray_FromAny(object.ptr(), dtype ? PyArray_DescrFromType(dtype->number) : nullptr, 0, 0, flags, nullptr));
}

nb::object coerced(const nb::object& object, const Dtype& wanted) {
  if (nb::hasattr(object, "__dlpack__")) return nb::module_::import_("numpy").attr("from_dlpack")(object);
  nb::object array = array_from(object, nullptr);
  PyObject* given = object.ptr();
  const bool is_untyped =
      PyList_Check(given) || PyTuple_Check(given) || PyLong_Check(given) || PyFloat_CheckExact(given);
  const Dtype* found = dtype_of(as_array(array));
  const bool keeps_meaning = found && (found->kind != 'f' || wanted.kind == 'f' || PyArray_SIZE(as_array(array)) == 0);
  return is_untyped && keeps_meaning ? array_from(object, &wanted) : array;
}

/// Whether a tensor's strides, which count elements in the machine's byte order, can describe it.
bool is_viewable(PyArrayObject* array, int bytes) {
  const std::span strides(PyArray_STRIDES(array), static_cast<size_t>(PyArray_NDIM(array)));
  return PyArray_ISNOTSWAPPED(array) && PyArray_ISALIGNED(array) &&
         std::ranges::all_of(strides, [&](npy_intp stride) { return (stride & (bytes - 1)) == 0; });
}

/// To NumPy any byte but 0 is true, and the masks that Pillow makes hold 255.
Tensor with_plain_bools(const Tensor& bools) {
  const Tensor bytes = bools.reinterpret(DataType::UInt8).clone();
  std::ranges::replace_if(std::span(bytes.data<uint8_t>(), bytes.byte_size()), std::identity{}, uint8_t{1});
  return bytes.reinterpret(DataType::Bool);
}

Tensor converted(const Tensor& tensor, DataType type) {
  Tensor result(type, tensor.shape());
  copy(tensor.reinterpret(tensor.data_type()), result);
  return result;
}

/// From an array or a list of `str` or `bytes`.
Tensor to_strings(const nb::object& object, std::string_view name) {
  const nb::object objects =
      checked(PyArray_FromAny(object.ptr(), PyArray_DescrFromType(NPY_OBJECT), 0, 0, NPY_ARRAY_CARRAY_RO, nullptr));
  PyArrayObject* array = as_array(objects);
  std::vector<std::string> strings;
  strings.reserve(PyArray_SIZE(array));
  for (PyObject* item : std::span(static_cast<PyObject**>(PyArray_DATA(array)), PyArray_SIZE(array))) {
    if (PyBytes_Check(item)) {
      strings.emplace_back(PyBytes_AsString(item), PyBytes_Size(item));
      continue;
    }
    if (!PyUnicode_Check(item))
      throw Error("'" + std::string(name) + "' must be strings, but holds " + nb::repr(item).c_str());
    Py_ssize_t size = 0;
    const char* letters = PyUnicode_AsUTF8AndSize(item, &size);
    if (!letters) throw nb::python_error();
    strings.emplace_back(letters, size);
  }
  return string_tensor(Shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)), std::move(strings));
}

nb::object array_of_strings(const Tensor& tensor) {
  std::array<npy_intp, kMaxRank> sizes;
  std::ranges::copy(tensor.shape(), sizes.begin());
  nb::object array = checked(PyArray_SimpleNew(static_cast<int>(tensor.rank()), sizes.data(), NPY_OBJECT));
  auto* slot = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string& string : strings_of(tensor)) *slot++ = text_or_bytes(string).release().ptr();
  return array;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

std::string_view dtype_name(DataType type) {
  return type >= DataType::String ? "object" : name_of(dtype_for(type).type);
}

DataType data_type_named(std::string_view name) {
  const auto* found = std::ranges::find_if(kDtypes, [&](const Dtype& dtype) { return name_of(dtype.type) == name; });
  if (found == kDtypes.end()) throw Error("tensors cannot hold " + std::string(name));
  return found->type;
}

Tensor to_tensor(nb::object& object, DataType wanted, std::string_view name) {
  if (wanted == DataType::String) return to_strings(object, name);
  const Dtype& wanted_dtype = dtype_for(wanted);
  if (!PyArray_Check(object.ptr())) object = coerced(object, wanted_dtype);
  const Dtype* dtype = dtype_of(as_array(object));
  if (!dtype) {
    throw Error("'" + std::string(name) + "' must be " + std::string(dtype_name(wanted)) + ", not " +
                nb::str("{}").format(object.attr("dtype")).c_str());
  }
  if (!is_viewable(as_array(object), dtype->bytes))
    object = array_from(object, dtype, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_ENSURECOPY);

  PyArrayObject* array = as_array(object);
  const int rank = PyArray_NDIM(array);
  Tensor tensor(dtype->type, Shape(PyArray_DIMS(array), PyArray_DIMS(array) + rank), PyArray_DATA(array));
  if (!PyArray_IS_C_CONTIGUOUS(array)) {
    Shape strides;
    for (int axis = 0; axis < rank; ++axis) strides.push_back(PyArray_STRIDE(array, axis) / dtype->bytes);
    tensor = tensor.as_strided(tensor.shape(), strides, 0);
  }
  if (dtype->type == DataType::Bool) tensor = with_plain_bools(tensor);
  if (dtype == &wanted_dtype && dtype->type != wanted) tensor = converted(tensor, wanted);
  return tensor;
}

nb::list to_maps(const Tensor& rows, const nb::list& keys) {
  if (rows.type() != DataType::Float32 && rows.type() != DataType::Float64) throw Error("a map must hold floats");
  nb::list maps;
  for (int64_t at = 0; at < rows.size();) {
    const nb::dict map;
    for (const nb::handle key : keys) {
      const nb::float_ value(rows.type() == DataType::Float32 ? rows.data<float>()[at] : rows.data<double>()[at]);
      if (PyDict_SetItem(map.ptr(), key.ptr(), value.ptr()) < 0) throw nb::python_error();
      ++at;
    }
    maps.append(map);
  }
  return maps;
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.data_type() == DataType::String) return array_of_strings(tensor);
  if (tensor.data_type() == DataType::Sequence) {
    nb::list items;
    for (const Tensor& item : items_of(tensor)) items.append(to_array(item));
    return items;
  }
  const Dtype& dtype = dtype_for(tensor.data_type());
  if (dtype.type != tensor.data_type()) return to_array(converted(tensor, dtype.type));
  std::array<npy_intp, kMaxRank> sizes;
  std::ranges::copy(tensor.shape(), sizes.begin());
  const int rank = static_cast<int>(tensor.rank());

  if (const size_t bytes = tensor.byte_size(); bytes <= kCopiedBytes) {
    nb::object array = checked(PyArray_SimpleNew(rank, sizes.data(), dtype.number));
    if (bytes > 0) std::memcpy(PyArray_DATA(as_array(array)), tensor.data(), bytes);
    return array;
  }
  nb::object array = checked(PyArray_SimpleNewFromData(rank, sizes.data(), dtype.number, tensor.data()));
  nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace ferrule::python
