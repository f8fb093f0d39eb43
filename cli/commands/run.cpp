#include <utility>

#include "commands/commands.h"
#include "conversion.h"
#include "files/labels.h"
#include "inputs/batch.h"
#include "inputs/model.h"
#include "inputs/sample.h"
#include "results/classes.h"
#include "results/detections.h"
#include "results/masks.h"
#include "results/spans.h"
#include "results/tensors.h"
#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

struct RunOptions : Options {
  std::vector<std::string> files;
  std::string output_dir;
  bool dequantize = false;

  std::string labels;
  size_t top = 5;
  bool detect = false;
  DetectionOptions detection;
  bool spans = false;
  std::string draw;
  std::string mask;
};

void declare(Flags& flags, RunOptions& options) {
  const auto add_file = [&options](const std::string& file) { options.files.push_back(file); };
  const auto add_output = [&options](const std::string& name) { options.load.outputs.push_back(name); };

  add_model_flags(flags, options);
  flags.add({"files", "FILE", "Run on each of these files, folders or patterns", add_file, false, true});
  add_input_flags(flags, options);
  flags.add({"--output", "NAME", "Give this tensor, an inner one too; `inspect --nodes` lists them", add_output});
  flags.text("-o,--output-dir", "DIR", options.output_dir, "Write output_0.npy and so on here");
  flags.toggle("--dequantize", options.dequantize, "Give quantised outputs as float32");
  flags.text("--labels", "FILE", options.labels, "Name the classes, and print the best; one label on each line");
  flags.number("--top", options.top, 1, 1e6, "How many classes (default: 5)");
  flags.toggle("--detect", options.detect, "Print the objects that a detector finds");
  flags.text("--draw", "PATH", options.draw, "Draw them, or the mask, on the photo: a .png or .jpg file, or a folder");
  flags.text("--mask", "PATH", options.mask, "Save the class of each pixel: a .png file, or a folder");
  flags.toggle("--spans", options.spans, "Print when the score of a stream's chunks is above the threshold");
  flags.number("--threshold", options.detection.threshold, -1e9, 1e9, "The score to exceed (default: 0.5)");
  flags.number("--overlap", options.detection.overlap, 0, 1, "The most that detections may overlap (default: 0.45)");
  add_json_flag(flags, options.json);
}

/// A set of inputs, and what tells its results from those of others.
struct Job {
  /// For the text and for the JSON.
  std::string heading;
  Json identity = Json::object();
  /// Its folder under the output's; empty if it is alone.
  std::string name;
};

class Runner {
 public:
  explicit Runner(const RunOptions& options)
      : options_(options),
        labels_(options.labels.empty() ? Labels() : read_labels(options.labels)),
        session_(load_model(options), options.session) {}

  void run() {
    for (size_t r = 0; r < options_.runs.size(); ++r) {
      const std::vector<Port> ports = with_shapes(session_.model().inputs(options_.signature), options_.runs[r].shapes);
      const PerPort values = bind_to_ports(ports, options_.runs[r].files);
      const std::vector<BatchItem> items = expand_batch(values, options_.files);
      require_all(ports, items.empty() ? values : items[0].values, output_ports());
      if (!items.empty()) return run_batch(ports, items);
      const Job in_turn{fmt::format("run {}", r), Json::object({{"run", r}}), fmt::format("run_{}", r)};
      run_job(ports, values, options_.runs.size() > 1 ? in_turn : Job());
    }
  }

 private:
  const std::vector<Port>& output_ports() const { return session_.model().outputs(options_.signature); }

  void run_batch(const std::vector<Port>& ports, const std::vector<BatchItem>& items) {
    if (options_.runs.size() > 1) throw UsageError("--then takes single files, not folders or patterns");
    if (items.size() > 1) require_folders();
    Batch batch("run", items.size());
    progress_ = &batch.progress;
    for (const BatchItem& item : items) {
      Job job{item.file, Json::object({{"file", item.file}}), item.name};
      session_.reset_state();
      const auto failure = batch.attempt(item.file, [&] { run_job(ports, item.values, job); });
      if (failure && options_.json) print(job, {.json = job.identity.set("error", *failure)});
    }
    progress_ = nullptr;
    batch.finish();
  }

  void require_folders() const {
    for (const std::string& path : {options_.draw, options_.mask}) {
      if (names_picture(path)) throw UsageError("there are several photos, so give a folder in place of " + path);
    }
  }

  void run_job(const std::vector<Port>& ports, const PerPort& values, const Job& job) {
    const Sample sample(ports, values, options_.image, stream_options_for(session_.model(), options_.stream));
    if (options_.spans && !sample.stream()) fail("--spans needs a sound, or a tensor and --chunk");
    if (options_.runs.size() > 1) require_folders();
    is_heading_due_ = true;
    const std::vector<Tensor> outputs = sample.stream() ? run_chunks(sample, job) : run_once(sample, job);
    if (!options_.output_dir.empty()) write_tensors(options_.output_dir + '/' + job.name, outputs);
  }

  std::vector<Tensor> infer(const Inputs& inputs) {
    std::vector<Tensor> outputs = session_.run(inputs, options_.signature);
    for (Tensor& output : outputs) {
      if (options_.dequantize && output.type().quantization()) output = converted(output, DataType::Float32);
    }
    return outputs;
  }

  std::vector<Tensor> run_once(const Sample& sample, const Job& job) {
    std::vector<Tensor> outputs = infer(sample.inputs(0));
    Result result{.json = job.identity};
    interpret(result, outputs, sample, job);
    print(job, result);
    return outputs;
  }

  /// Returns the outputs only if they are to be written.
  std::vector<Tensor> run_chunks(const Sample& sample, const Job& job) {
    const Stream& stream = *sample.stream();
    Spans spans(stream, options_.detection.threshold);
    std::vector<std::vector<Tensor>> kept;
    for (size_t k = 0; k < sample.run_count(); ++k) {
      const std::vector<Tensor> outputs = infer(sample.inputs(k));
      if (!options_.output_dir.empty()) kept.push_back(outputs);
      if (options_.spans) {
        spans.add_chunk(find_scores(outputs, labels_));
        continue;
      }
      Result result{.json = job.identity};
      result.json.set("start", stream.time_of(k)).set("end", stream.time_of(k + 1));
      interpret(result, outputs, sample, job);
      for (std::string& line : result.lines) line = describe_time(stream, k, k + 1) + "  " + line;
      print(job, result);
    }
    if (options_.spans) {
      Result result{.json = job.identity};
      spans.add_to(result);
      print(job, result);
    }
    return kept.empty() ? std::vector<Tensor>() : stacked(kept);
  }

  void interpret(Result& result, std::span<const Tensor> outputs, const Sample& sample, const Job& job) const {
    if (options_.detect || !options_.draw.empty() || !options_.mask.empty()) {
      if (!sample.photo()) fail("--detect, --draw and --mask need a photo as an input");
      interpret_on_photo(result, outputs, *sample.photo(), job);
    } else if (!labels_.empty()) {
      add_classes(result, find_scores(outputs, labels_), options_.top);
    } else {
      add_tensors(result, output_ports(), outputs, options_.json && options_.output_dir.empty());
    }
  }

  void interpret_on_photo(Result& result, std::span<const Tensor> outputs, const Photo& photo, const Job& job) const {
    const auto path_for = [&](const std::string& given) {
      return names_picture(given) ? given : fmt::format("{}/{}.png", given, job.name.empty() ? "photo" : job.name);
    };
    std::optional<Canvas> canvas;
    if (!options_.draw.empty()) canvas.emplace(photo);
    if (!options_.mask.empty()) {
      const Mask mask(outputs, photo, options_.detection.threshold);
      mask.add_to(result, labels_for(mask.classes()));
      mask.save(path_for(options_.mask));
      if (canvas) mask.draw(*canvas);
    }
    if (options_.detect || options_.mask.empty()) {
      const Detections detections = find_detections(outputs, photo, options_.detection);
      const Labels labels = labels_for(detections.classes);
      add_detections(result, detections.found, labels);
      if (canvas) draw_detections(*canvas, detections.found, labels);
    }
    if (canvas) canvas->save(path_for(options_.draw));
  }

  Labels labels_for(const ClassCount& classes) const { return fitted_labels(labels_, classes, options_.labels); }

  void print(const Job& job, const Result& result) {
    if (progress_ && is_terminal(stdout)) progress_->hide();
    if (options_.json) {
      result.json.print();
    } else {
      if (std::exchange(is_heading_due_, false) && !job.heading.empty()) {
        fmt::print("{}\n", styled(printable(job.heading), Style::Bold));
      }
      for (const std::string& line : result.lines) fmt::print("{}\n", printable(line));
    }
    std::fflush(stdout);  // For whoever reads the lines as they come.
  }

  const RunOptions& options_;
  Labels labels_;
  Session session_;
  Progress* progress_ = nullptr;
  bool is_heading_due_ = false;
};

void run(const RunOptions& options) {
  if (!options.load.outputs.empty() && !options.signature.empty()) {
    throw UsageError("--output works on the main entry point, so leave out --signature");
  }
  if (names_picture(options.mask) && !names_png(options.mask)) throw UsageError("--mask: a mask is a .png file");
  Runner(options).run();
}

}  // namespace

Command run_command() {
  return {{.name = "run",
           .summary = "Run a model on tensors, photos or sounds",
           .examples = {"ferrule run model.onnx -i input.npy -o out",
                        "ferrule run mobilenet.tflite photos/ --labels labels.txt --json > results.jsonl",
                        "ferrule run yolox.onnx -i pets.jpg --bgr --letterbox --labels coco.txt --draw found.png",
                        "ferrule run vad.onnx -i talk.wav --rate 16000 -i sr=16000 "
                        "--state stateN=state --chunk 512 --context 64 --spans"}},
          declare,
          run};
}

}  // namespace ferrule::cli
