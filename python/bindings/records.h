#pragma once

#include "arrays.h"
#include "ferrule/model.h"

// The small records that cross to Python as plain tuples. The package gives them their classes.
namespace ferrule::python {

/// A string, or bytes if it is not UTF-8.
nb::object text_or_bytes(std::string_view text);
/// A string in any case.
nb::object lenient_text(std::string_view text);

/// (dtype name, None or (scales, zero points, axis, block size))
nb::tuple type_record(const ElementType& type);
ElementType type_from(nb::handle record);
/// (name, type record, None or sizes), where a free size is its name or None.
nb::tuple port_record(const Port& port);
nb::tuple node_record(const NodeInfo& node);
nb::tuple step_record(const StepInfo& step);

/// `adapter` has a `name`, and methods `infer` and `run` on records and arrays. It must outlive the model: a reference
/// from here would hide cycles from the garbage collector.
CustomOp custom_op_from(nb::handle adapter);

}  // namespace ferrule::python
