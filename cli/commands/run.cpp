#include <utility>

#include "commands/commands.h"
#include "conversion.h"
#include "files/files.h"
#include "inputs/batch.h"
#include "inputs/labels.h"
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
  bool probabilities = false;
  bool detect = false;
  DetectionOptions detection;
  bool spans = false;
  std::string draw;
  std::string mask;
};

void declare(CLI::App& command, RunOptions& options) {
  const auto add_output = [&options](const std::string& name) { options.load.outputs.push_back(name); };

  add_model_flags(command, options);
  command.add_option("files", options.files, "Run on each of these files, folders or patterns")->type_name("FILE");
  add_input_flags(command, options);
  add_action(command, "--output", "NAME", "Give this tensor, an inner one too; `inspect --nodes` lists them",
             add_output);
  command.add_option("-o,--output-dir", options.output_dir, "Write output_0.npy and so on here")->type_name("DIR");
  command.add_flag("--dequantize", options.dequantize, "Give quantised outputs as float32");
  command
      .add_option("--labels", options.labels,
                  "Name the classes, and print the best: lines, JSON, or `model` for its own")
      ->type_name("FILE");
  command.add_option("--top", options.top, "How many classes (default: 5)")->check(between(1, 1e6));
  command.add_flag("--probabilities", options.probabilities, "Turn scores that are logits into probabilities");
  command.add_flag("--detect", options.detect, "Print the objects that a detector finds");
  command.add_option("--draw", options.draw, "Draw them, or the mask, on the photo: a .png or .jpg file, or a folder")
      ->type_name("PATH");
  command.add_option("--mask", options.mask, "Save the class of each pixel: a .png file, or a folder")
      ->type_name("PATH");
  command.add_flag("--spans", options.spans, "Print when the score of a stream's chunks is above the threshold");
  command.add_option("--threshold", options.detection.threshold, "The score to exceed (default: 0.5)")
      ->check(between(-1e9, 1e9));
  command.add_option("--overlap", options.detection.overlap, "The most that detections may overlap (default: 0.45)")
      ->check(between(0, 1));
  add_json_flag(command, options.json);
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
        session_(load_model(options), options.session),
        labels_(read_labels(options.labels, session_.model())) {}

  void run() {
    for (size_t r = 0; r < options_.runs.size(); ++r) {
      const std::vector<Port> ports = with_shapes(session_.model().inputs(options_.signature), options_.runs[r].shapes);
      const PerPort values = bind_to_ports(ports, options_.runs[r].files);
      const std::vector<BatchItem> items = expand_batch(values, options_.files);
      // Each archive of a batch may have other arrays.
      if (!items.empty() && extension_of(items[0].file) != ".npz") require_all(ports, items[0].values, output_ports());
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
      if (!failure || !options_.json) continue;
      job.identity["error"] = *failure;
      print(job, {.json = job.identity});
    }
    progress_ = nullptr;
    batch.finish();
  }

  void require_folders() const {
    for (const std::string& path : {options_.draw, options_.mask}) {
      if (names_picture(path)) throw UsageError("there are several photos, so give a folder in place of " + path);
    }
  }

  void run_job(const std::vector<Port>& ports, const PerPort& given, const Job& job) {
    const PerPort values = with_archives_shared(ports, given);
    require_all(ports, values, output_ports());
    Sample sample(ports, values, options_.image, stream_options_for(session_.model(), options_.stream));
    if (options_.spans && !sample.stream()) fail("--spans needs a sound, or a tensor and --chunk");
    if (options_.runs.size() > 1 || sample.is_video()) require_folders();
    is_heading_due_ = true;
    if (sample.stream() || sample.is_video()) return run_in_turn(sample, job);
    sample.advance();
    const std::vector<Tensor> outputs = infer(sample.inputs());
    Result result{.json = job.identity};
    interpret(result, outputs, sample, job);
    print(job, result);
    if (!options_.output_dir.empty()) write_tensors(options_.output_dir + '/' + job.name, outputs);
  }

  std::vector<Tensor> infer(const Inputs& inputs) {
    std::vector<Tensor> outputs = session_.run(inputs, options_.signature);
    for (Tensor& output : outputs) {
      if (options_.dequantize && output.type().quantization()) output = converted(output, DataType::Float32);
    }
    return outputs;
  }

  Scores scores_in(std::span<const Tensor> outputs) const {
    const Scores scores = find_scores(outputs, labels_);
    return options_.probabilities ? as_probabilities(scores) : scores;
  }

  /// Each chunk of a stream, or each frame of a video.
  void run_in_turn(Sample& sample, const Job& job) {
    Spans spans(options_.detection.threshold);
    Stacks stacks;
    for (size_t k = 0; sample.advance(); ++k) {
      const std::vector<Tensor> outputs = infer(sample.inputs());
      if (!options_.output_dir.empty()) stacks.add_run(outputs);
      if (options_.spans) {
        spans.add_chunk(scores_in(outputs));
        continue;
      }
      const Stream* stream = sample.stream();
      Result result{.json = job.identity};
      result.json.update(stream ? Json::object({{"start", stream->time_of(k)}, {"end", stream->time_of(k + 1)}})
                                : Json::object({{"frame", k}}));
      interpret(result, outputs, sample, stream ? job : Job{.name = fmt::format("{}/frame_{:06}", job.name, k)});
      const std::string place = stream ? describe_time(*stream, k, k + 1) : fmt::format("frame {}", k);
      for (std::string& line : result.lines) line = fmt::format("{}  {}", place, line);
      print(job, result);
    }
    if (options_.spans) {
      Result result{.json = job.identity};
      spans.add_to(result, *sample.stream());
      print(job, result);
    }
    if (!options_.output_dir.empty()) write_tensors(options_.output_dir + '/' + job.name, stacks.tensors());
  }

  void interpret(Result& result, std::span<const Tensor> outputs, const Sample& sample, const Job& job) {
    if (options_.detect || !options_.draw.empty() || !options_.mask.empty()) {
      if (!sample.photo()) fail("--detect, --draw and --mask need a photo as an input");
      interpret_on_photo(result, outputs, *sample.photo(), job);
    } else if (!labels_.empty() || options_.probabilities) {
      add_classes(result, scores_in(outputs), options_.top);
    } else {
      add_tensors(result, output_ports(), outputs, options_.json && options_.output_dir.empty());
    }
  }

  void interpret_on_photo(Result& result, std::span<const Tensor> outputs, const Photo& photo, const Job& job) {
    const auto path_for = [&](const std::string& given) {
      return names_picture(given) ? given : fmt::format("{}/{}.png", given, job.name.empty() ? "photo" : job.name);
    };
    std::optional<Canvas> canvas;
    if (!options_.draw.empty()) canvas.emplace(photo);
    if (!options_.mask.empty()) {
      const Mask mask = find_mask(outputs, photo.framing, options_.detection.threshold);
      add_mask(result, mask, labels_for(mask.classes));
      save_mask(path_for(options_.mask), mask);
      if (canvas) draw_mask(*canvas, mask);
    }
    if (options_.detect || options_.mask.empty()) {
      const FoundObjects objects = find_objects(outputs, photo.framing, options_.detection);
      const Labels labels = labels_for(objects.classes);
      add_detections(result, objects.found, labels);
      if (canvas) draw_detections(*canvas, objects.found, labels);
    }
    if (canvas) canvas->save(path_for(options_.draw));
  }

  Labels labels_for(const ClassCount& classes) {
    if (!labels_.empty()) return fitted_labels(labels_, classes, options_.labels);
    // Nobody asked for the model's own, so if those cannot be read or do not fit, the classes keep their numbers.
    try {
      if (!own_labels_) {
        own_labels_.emplace();
        own_labels_ = own_labels(session_.model());
      }
      return fitted_labels(*own_labels_, classes, "");
    } catch (const Error&) {
      return {};
    }
  }

  void print(const Job& job, const Result& result) {
    if (progress_ && is_terminal(stdout)) progress_->hide();
    if (options_.json) {
      print_json(result.json);
    } else {
      if (std::exchange(is_heading_due_, false) && !job.heading.empty()) {
        fmt::print("{}\n", styled(printable(job.heading), Style::Bold));
      }
      for (const std::string& line : result.lines) fmt::print("{}\n", printable(line));
    }
    std::fflush(stdout);  // For whoever reads the lines as they come.
  }

  const RunOptions& options_;
  Session session_;
  Labels labels_;
  /// Read when they are first needed.
  std::optional<Labels> own_labels_;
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

void add_run_command(CLI::App& app) {
  define(
      add_command(app, "run", "Run a model on tensors, photos or sounds",
                  {"ferrule run model.onnx -i input.npy -o out",
                   "ferrule run mobilenet.tflite photos/ --labels labels.txt --json > results.jsonl",
                   "ferrule run yolox.onnx -i pets.jpg --bgr --letterbox --labels coco.txt --draw found.png",
                   ("ffmpeg -v error -i clip.mp4 -f rawvideo -pix_fmt rgb24 -s 640x360 - | ferrule run ssd.tflite -i "
                    "- --frames 640x360 --detect"),
                   ("ferrule run vad.onnx -i talk.wav --rate 16000 -i sr=16000 "
                    "--state stateN=state --chunk 512 --context 64 --spans")}),
      declare, run);
}

}  // namespace ferrule::cli
