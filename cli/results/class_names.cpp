#include "results/class_names.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "terminal/describe.h"
#include "terminal/suggest.h"

namespace ferrule::cli {
namespace {

using Classes = std::vector<size_t>;

/// The same for "Tabby_Cat" and " tabby cat".
std::string plain(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (letter != ' ' && letter != '_') result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

class LabelIndex {
 public:
  explicit LabelIndex(const Labels& labels) {
    for (size_t k = 0; k < labels.size(); ++k) {
      std::string_view label = labels[k];
      whole_[plain(label)].push_back(k);
      // As in "n01440764 tench, Tinca tinca".
      const std::string_view first_word = label.substr(0, label.find(' '));
      if (first_word.size() < label.size() && first_word.find_first_of("0123456789") != std::string_view::npos) {
        parts_[plain(first_word)].push_back(k);
        label.remove_prefix(first_word.size());
      }
      for (const std::string_view synonym : split(label, ',')) parts_[plain(synonym)].push_back(k);
    }
  }

  Classes find(const std::string& name) const {
    for (const auto* index : {&whole_, &parts_}) {
      if (const auto found = index->find(plain(name)); found != index->end()) return found->second;
    }
    return {};
  }

 private:
  std::map<std::string, Classes> whole_;
  std::map<std::string, Classes> parts_;
};

/// A table's column of floats has 3.0 for 3.
std::optional<size_t> as_index(std::string_view name) {
  if (name.ends_with(".0")) name.remove_suffix(2);
  size_t index = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
  return error == std::errc{} && end == name.data() + name.size() ? std::optional(index) : std::nullopt;
}

}  // namespace

std::vector<Classes> match_classes(const std::vector<std::string>& names, const Scores& scores, size_t offset) {
  const size_t count = scores.row(0).size();
  const LabelIndex labels(scores.labels);
  const bool are_labels =
      std::ranges::none_of(names, &Classes::empty, [&](const auto& name) { return labels.find(name); });
  const auto is_number = [](const std::string& name) { return as_index(name).has_value(); };
  const auto word = std::ranges::find_if_not(names, is_number);
  const bool are_numbers = word == names.end();
  if (!are_numbers && scores.labels.empty() && std::ranges::any_of(names, is_number)) {
    fail("some of the data's classes are numbers, but '{}' is not: mend it, or give --labels", *word);
  }

  std::vector<Classes> answers;
  for (const std::string& name : names) {
    if (are_numbers && !are_labels) {
      const size_t index = as_index(name).value_or(0);
      if (index >= count || index + offset >= count)
        fail("the data has a class {}, but the model has only {}", name, count);
      answers.push_back({index + offset});
    } else if (!scores.labels.empty()) {
      answers.push_back(labels.find(name));
      if (answers.back().empty())
        fail("the class '{}' is not among the labels{}", name, did_you_mean(name, scores.labels));
    } else if (names.size() + offset == count) {
      answers.push_back({answers.size() + offset});
    } else {
      fail(
          "the data has {} classes, such as '{}', and the model has {}, so their order cannot pair them: give --labels",
          names.size(), name, count);
    }
  }
  return answers;
}

}  // namespace ferrule::cli
