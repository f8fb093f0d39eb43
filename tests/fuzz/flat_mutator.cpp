// There is no schema here: a word that leads to something like a table or a vector is taken for a link. A wrong guess
// only makes a blunter mutation. Links point forwards, so whatever grows is written anew at the end of the file.

#include "flat_mutator.h"

#include <unordered_set>
#include <vector>

#include "target.h"
#include "words.h"

namespace ferrule::fuzz {
namespace {

constexpr size_t kWord = 4;
/// A vtable has its own size, its table's, and the offset of each field.
constexpr size_t kEntry = 2;
constexpr size_t kVtableHeader = 2 * kEntry;
constexpr size_t kLargestVtable = 96;

enum class Kind { Scalar, Table, Vector, Tables };

struct Site {
  Kind kind;
  /// Of the scalar, or of the link to the object.
  size_t at;
  /// A hash of the field numbers that lead here. Sites that share it hold the same kind of thing.
  uint64_t path;
};

size_t follow(std::string_view file, size_t link) { return link + read_at<uint32_t>(file, link); }
size_t vtable_of(std::string_view file, size_t table) { return table - read_at<int32_t>(file, table); }

bool is_link(std::string_view file, size_t at) {
  const size_t target = follow(file, at);
  return at % kWord == 0 && target % kWord == 0 && target > at && target + kWord <= file.size();
}

bool links_to_table(std::string_view file, size_t link) {
  if (!is_link(file, link)) return false;
  const size_t vtable = vtable_of(file, follow(file, link));
  const size_t size = read_at<uint16_t>(file, vtable);
  const size_t table_size = read_at<uint16_t>(file, vtable + kEntry);
  return vtable % kEntry == 0 && size % kEntry == 0 && size >= kVtableHeader && size <= kLargestVtable &&
         table_size >= kWord && table_size <= 4 * kLargestVtable;
}

class Survey {
 public:
  explicit Survey(std::string_view file) : file_(file) { visit(0, 0); }

  std::vector<Site> sites;

 private:
  void visit(size_t at, uint64_t path) {
    if (!seen_.insert(at).second) return;
    const size_t target = follow(file_, at);
    const size_t length = read_at<uint32_t>(file_, target);
    if (links_to_table(file_, at)) {
      sites.push_back({Kind::Table, at, path});
      const size_t vtable = vtable_of(file_, target);
      for (size_t entry = kVtableHeader; entry < read_at<uint16_t>(file_, vtable); entry += kEntry) {
        if (const size_t offset = read_at<uint16_t>(file_, vtable + entry)) visit(target + offset, path * 131 + entry);
      }
    } else if (!is_link(file_, at) || target + kWord + length > file_.size()) {
      sites.push_back({Kind::Scalar, at, path});
    } else if (length > 0 && links_to_table(file_, target + kWord) && links_to_table(file_, target + kWord * length)) {
      sites.push_back({Kind::Tables, at, path});
      for (size_t k = 1; k <= length; ++k) visit(target + kWord * k, path * 131);
    } else {
      sites.push_back({Kind::Vector, at, path});
    }
  }

  std::string_view file_;
  std::unordered_set<size_t> seen_;
};

/// Returns where the bytes start, which is `lead` bytes before a multiple of 8.
size_t append(std::string& file, std::string_view bytes, size_t lead = 0) {
  while ((file.size() + lead) % 8 != 0) file += '\0';
  file += bytes;
  return file.size() - bytes.size();
}

void point(std::string& file, size_t link, size_t target) {
  write_at(file, link, static_cast<uint32_t>(target - link));
}

size_t guess_width(Dice& dice) { return dice.one_in(8) ? 8 : dice.one_in(8) ? 1 : kWord; }

void change_vector(std::string& file, size_t link, Dice& dice) {
  const size_t vector = follow(file, link);
  const size_t length = read_at<uint32_t>(file, vector);
  const size_t width = guess_width(dice);
  if (length > 0 && !dice.one_in(4)) {
    // The length of a buffer counts bytes, whatever numbers it holds.
    const size_t count = dice.one_in(3) ? std::max<size_t>(length / width, 1) : length;
    return change_number(file, vector + kWord + dice.below(count) * width, width, dice);
  }
  const size_t new_length =
      dice.one_in(4) ? dice.below(2 * length + 10) : length + dice.below(length ? 3 : 2) - (length ? 1 : 0);
  std::string copy = file.substr(vector, kWord + std::min(length, new_length) * width);
  while (copy.size() < kWord + new_length * width) copy += copy[copy.size() - std::min(width, copy.size())];
  write_at(copy, 0, static_cast<uint32_t>(new_length));
  point(file, link, append(file, copy, kWord));
}

/// Gives the table a vtable of its own, in which a field is absent, or lies at the end of the file.
void add_or_drop_field(std::string& file, size_t table, Dice& dice) {
  const size_t old = vtable_of(file, table);
  std::string vtable = file.substr(old, read_at<uint16_t>(file, old));
  const size_t entry = kVtableHeader + kEntry * dice.below(vtable.size() / kEntry + 2);
  vtable.resize(std::max(vtable.size(), entry + kEntry));
  write_at(vtable, 0, static_cast<uint16_t>(vtable.size()));
  if (read_at<uint16_t>(vtable, entry) != 0) {
    write_at(vtable, entry, uint16_t{0});
  } else {
    // The field is a number, or a link to a vector of one.
    const size_t field = append(file, std::string(4 * kWord, '\0'));
    const bool is_vector = dice.one_in(4);
    if (is_vector) write_at(file, field, std::array<uint32_t, 2>{kWord, 1});
    change_number(file, is_vector ? field + 2 * kWord : field, kWord, dice);
    write_at(vtable, entry, static_cast<uint16_t>(field - table));
  }
  write_at(file, table, static_cast<int32_t>(table - append(file, vtable)));
}

/// Null if there is none.
const Site* pick_twin(const Site& site, const std::vector<Site>& sites, Dice& dice) {
  std::vector<const Site*> twins;
  for (const Site& other : sites) {
    if (other.path == site.path && other.kind == site.kind) twins.push_back(&other);
  }
  return twins.empty() ? nullptr : dice.pick(twins);
}

}  // namespace

std::string mutate_flatbuffer(std::string_view original, Dice& dice) {
  std::string file(original);
  if (dice.one_in(16)) {
    scramble(file);
    return file;
  }
  const std::vector<Site> sites = Survey(original).sites;
  const Site& site = dice.pick(sites);
  const size_t target = follow(file, site.at);
  if (site.kind == Kind::Scalar || dice.one_in(32)) {
    change_number(file, site.at, site.at % kWord == 0 ? guess_width(dice) : 1, dice);
  } else if (dice.one_in(8)) {
    point(file, site.at, follow(file, pick_twin(site, sites, dice)->at));
  } else if (site.kind == Kind::Table) {
    add_or_drop_field(file, target, dice);
  } else if (site.kind == Kind::Tables) {
    write_at(file, target, read_at<uint32_t>(file, target) - 1);
  } else {
    change_vector(file, site.at, dice);
  }
  return file;
}

std::string cross_flatbuffers(std::string_view original, std::string_view donor, Dice& dice) {
  std::string file(original);
  const std::vector<Site> sites = Survey(original).sites;
  const Site& site = dice.pick(sites);
  const std::vector<Site> donor_sites = Survey(donor).sites;
  const Site* twin = pick_twin(site, donor_sites, dice);
  if (!twin) return mutate_flatbuffer(original, dice);
  if (site.kind == Kind::Scalar) {
    write_at(file, site.at, read_at<uint8_t>(donor, twin->at));
  } else {
    point(file, site.at, append(file, donor) + follow(donor, twin->at));
  }
  return file;
}

}  // namespace ferrule::fuzz
