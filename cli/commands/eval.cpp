#include <algorithm>

#include "commands/commands.h"
#include "files/dataset.h"
#include "files/files.h"
#include "inputs/batch.h"
#include "inputs/labels.h"
#include "inputs/model.h"
#include "inputs/sample.h"
#include "results/class_names.h"
#include "results/classes.h"
#include "terminal/describe.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

constexpr size_t kTop = 5;
constexpr size_t kWorstClasses = 10;

struct EvalOptions : Options {
  std::string data;
  std::string labels;
  size_t offset = 0;
};

void declare(CLI::App& command, EvalOptions& options) {
  add_model_flags(command, options);
  command.add_option("data", options.data, "A folder with a folder for each class, or a list of files and classes")
      ->type_name("PATH")
      ->required();
  command.add_option("--labels", options.labels, "The model's classes: lines, JSON, or `model` for its own")
      ->type_name("FILE");
  command.add_option("--offset", options.offset, "Add this to the data's classes, as for a model with a background")
      ->check(between(0, 1e6));
  add_input_flags(command, options);
  add_json_flag(command, options.json);
}

struct Tally {
  std::string name;
  size_t count = 0;
  size_t top1 = 0;
  size_t top5 = 0;

  double share(size_t right) const { return static_cast<double>(right) / static_cast<double>(count); }
  Json json() const { return Json::object({{"examples", count}, {"top1", share(top1)}, {"top5", share(top5)}}); }
};

/// One row of scores: for a stream, the sum over its chunks.
Scores classify(Session& session, Sample sample, const Labels& labels, const std::string& signature) {
  session.reset_state();
  Scores sum;
  for (size_t k = 0; sample.advance(); ++k) {
    const Scores scores = find_scores(session.run(sample.inputs(), signature), labels);
    if (scores.row_count() != 1)
      fail("the output has {} rows of scores, where a classifier has one", scores.row_count());
    if (k == 0) {
      sum = scores;
    } else if (scores.table.shape() == sum.table.shape()) {
      std::ranges::transform(sum.row(0), scores.row(0), sum.table.data<float>(), std::plus{});
    } else {
      fail("the number of classes changes between chunks");
    }
  }
  return sum;
}

void print_accuracy(const Tally& total, std::vector<Tally> classes) {
  const auto percent = [](double share) { return fmt::format("{:.2f}%", 100 * share); };
  print_field("examples", std::to_string(total.count));
  print_field("top-1", fmt::format("{} ({})", percent(total.share(total.top1)), total.top1));
  print_field("top-5", fmt::format("{} ({})", percent(total.share(total.top5)), total.top5));

  std::erase_if(classes, [](const Tally& tally) { return tally.top1 == tally.count; });
  std::ranges::stable_sort(classes, {}, [](const Tally& tally) { return tally.share(tally.top1); });
  classes.resize(std::min(classes.size(), kWorstClasses));
  std::vector<Row> rows{{"top-1", "top-5", "examples", "worst classes"}};
  for (const Tally& tally : classes) {
    rows.push_back(
        {percent(tally.share(tally.top1)), percent(tally.share(tally.top5)), std::to_string(tally.count), tally.name});
  }
  if (!classes.empty()) print_table(rows, 3);
}

void eval(const EvalOptions& options) {
  if (options.runs.size() > 1) throw UsageError("eval takes no --then");
  const Dataset dataset = read_dataset(options.data);
  const Model model = load_model(options);
  const Labels labels = read_labels(options.labels, model);
  const std::vector<Port> ports = with_shapes(model.inputs(options.signature), options.runs[0].shapes);
  PerPort values = bind_to_ports(ports, options.runs[0].files);
  const auto vacant = std::ranges::find(values, std::optional<std::string>());
  if (vacant == values.end()) fail("the model has no input left for the examples");
  *vacant = "";
  if (extension_of(dataset.examples[0].path) != ".npz") require_all(ports, values, model.outputs(options.signature));

  Session session(model, options.session);
  Tally total;
  std::vector<Tally> tallies;
  for (const std::string& name : dataset.classes) tallies.push_back({name});
  std::vector<std::vector<size_t>> answers;
  Json mistakes = Json::array();
  Json failures = Json::array();
  Batch batch("eval", dataset.examples.size());
  for (const Example& example : dataset.examples) {
    *vacant = example.path;
    Scores scores;
    const auto failure = batch.attempt(example.path, [&] {
      const PerPort shared = with_archives_shared(ports, values);
      require_all(ports, shared, model.outputs(options.signature));
      scores = classify(session, Sample(ports, shared, options.image, stream_options_for(model, options.stream)),
                        labels, options.signature);
    });
    if (failure) {
      failures.push_back(Json::object({{"file", example.path}, {"error", *failure}}));
      continue;
    }
    if (answers.empty()) answers = match_classes(dataset.classes, scores, options.offset);

    const std::vector<size_t> best = best_classes(scores.row(0), kTop);
    const auto right = std::ranges::find_first_of(best, answers[example.label]);
    for (Tally* tally : {&total, &tallies[example.label]}) {
      ++tally->count;
      tally->top1 += right == best.begin() ? 1 : 0;
      tally->top5 += right != best.end() ? 1 : 0;
    }
    if (right == best.begin()) continue;
    mistakes.push_back(Json::object({{"file", example.path},
                                     {"expected", dataset.classes[example.label]},
                                     {"got", label_of(scores.labels, best[0])}}));
  }

  batch.progress.hide();
  if (options.json) {
    Json json = total.json();
    for (const Tally& tally : tallies) json["classes"].emplace_back(tally.json())["name"] = tally.name;
    json.update({{"mistakes", mistakes}, {"failures", failures}});
    print_json(json);
  } else if (total.count > 0) {
    print_accuracy(total, tallies);
  }
  batch.finish();
}

}  // namespace

void add_eval_command(CLI::App& app) {
  define(add_command(app, "eval", "Measure a classifier's top-1 and top-5 accuracy",
                     {"ferrule eval digits.onnx digits/ --std 255",
                      "ferrule eval mobilenet.tflite val.txt --offset 1 --crop 0.875 --json"}),
         declare, eval);
}

}  // namespace ferrule::cli
