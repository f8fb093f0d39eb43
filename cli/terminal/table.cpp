#include "terminal/table.h"

#include <algorithm>

#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {

void print_table(const std::vector<Row>& rows, size_t numbers) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  widths.back() = 0;
  fmt::print("\n");
  for (const Row& row : rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      line += fmt::format(fmt::runtime(c < numbers ? "  {:>{}}" : "  {:<{}}"), printable(row[c]), widths[c]);
    }
    fmt::print("{}\n", &row == rows.data() ? styled(line, Style::Bold) : line);
  }
}

std::string describe_bytes(size_t bytes) {
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 1024 ? fmt::format("{:.1f} KiB", kib) : fmt::format("{:.1f} MiB", kib / 1024);
}

void print_field(std::string_view name, std::string_view value) { fmt::print("{:<11}{}\n", name, printable(value)); }

}  // namespace ferrule::cli
