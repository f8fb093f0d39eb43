#pragma once

#include "ops/term.h"

// TensorFlow's tensor lists, which Keras puts round a recurrent layer. Here a list is its items, stacked along axis 0.
//
// A list is often made before the shape of its items is known. Such a *blank* list has 0 for each size that is not
// known, or no further axes at all, and grows to suit the first item that it gets.
namespace ferrule::tflite {

/// A blank list that is as long as `list`, with the type and the rank of `other`.
Term blank_list_like(Term list, const TensorInfo& other);

}  // namespace ferrule::tflite
