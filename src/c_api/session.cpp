#include "ferrule/session.h"

#include <memory>

#include "c_api/handles.h"

using namespace ferrule;
using namespace ferrule::c_api;

struct ferrule_session {
  ferrule_session(const Model& model, int threads)
      : session(model, {threads, [this] { return cancelled && cancelled(user) != 0; }}) {}

  int (*cancelled)(void*) = nullptr;
  void* user = nullptr;
  Session session;
  /// Kept from run to run for their capacity.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

namespace {

/// The tensors behind handles, in a list that is emptied again at the end of the call.
class Borrowed {
 public:
  Borrowed(std::vector<Tensor>& list, ferrule_tensor* const* handles, size_t count, std::string_view name)
      : list_(list) {
    if (count > 0) present(handles, name);
    list.reserve(count);  // Nothing fails after this, so no tensor is left in the list.
    for (size_t k = 0; k < count; ++k) list.push_back(handles[k] ? *unwrap(handles[k]) : Tensor());
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { list_.clear(); }
  operator ListView<Tensor>() const { return list_; }

 private:
  std::vector<Tensor>& list_;
};

}  // namespace

ferrule_status ferrule_session_new(const ferrule_model* model, int32_t threads, ferrule_session** session) {
  return guarded([&] {
    *present(session, "session") = nullptr;
    *session = new ferrule_session(present(model, "model")->model, threads);
  });
}

void ferrule_session_free(ferrule_session* session) { delete session; }

void ferrule_session_set_cancelled(ferrule_session* session, int (*cancelled)(void* user), void* user) {
  session->cancelled = cancelled;
  session->user = user;
}

ferrule_status ferrule_session_run(ferrule_session* session, const char* signature, ferrule_tensor* const* inputs,
                                   size_t input_count, ferrule_tensor** outputs, size_t output_count) {
  return guarded([&] {
    for (size_t k = 0; k < output_count; ++k) present(outputs, "outputs")[k] = nullptr;
    const size_t expected = present(session, "session")->session.model().outputs(signature_or_main(signature)).size();
    require(output_count == expected, "the model has ", expected, " outputs, but there is room for ", output_count);
    // Nothing may fail once the run has changed the state, so the handles come first.
    std::vector<std::unique_ptr<Tensor>> handles(output_count);
    for (auto& handle : handles) handle = std::make_unique<Tensor>();
    std::vector<Tensor> results =
        session->session.run(Borrowed(session->inputs, inputs, input_count, "inputs"), signature_or_main(signature));
    for (const Tensor& result : results) require_numbers(result.data_type());
    for (size_t k = 0; k < output_count; ++k) {
      *handles[k] = std::move(results[k]);
      outputs[k] = as_handle(std::move(handles[k]));
    }
  });
}

ferrule_status ferrule_session_run_into(ferrule_session* session, const char* signature, ferrule_tensor* const* inputs,
                                        size_t input_count, ferrule_tensor* const* outputs, size_t output_count) {
  return guarded([&] {
    present(session, "session")
        ->session.run_into(Borrowed(session->inputs, inputs, input_count, "inputs"),
                           Borrowed(session->outputs, outputs, output_count, "outputs"), signature_or_main(signature));
  });
}

ferrule_status ferrule_session_prepare(ferrule_session* session, const char* signature, const ferrule_spec* inputs,
                                       size_t input_count) {
  return guarded([&] {
    std::vector<Shape> shapes;
    for (size_t k = 0; k < input_count; ++k) shapes.push_back(checked_spec(present(inputs, "inputs")[k]).shape);
    present(session, "session")->session.prepare(shapes, signature_or_main(signature));
    session->inputs.reserve(input_count);
    session->outputs.reserve(session->session.model().outputs(signature_or_main(signature)).size());
  });
}

ferrule_status ferrule_session_state(const ferrule_session* session, const char* name, ferrule_tensor** value) {
  return guarded([&] {
    *present(value, "value") = nullptr;
    *value = new_handle(present(session, "session")->session.state(present(name, "name")));
  });
}

ferrule_status ferrule_session_set_state(ferrule_session* session, const char* name, const ferrule_tensor* value) {
  return guarded(
      [&] { present(session, "session")->session.set_state(present(name, "name"), *unwrap(present(value, "value"))); });
}

ferrule_status ferrule_session_reset_state(ferrule_session* session) {
  return guarded([&] { present(session, "session")->session.reset_state(); });
}
