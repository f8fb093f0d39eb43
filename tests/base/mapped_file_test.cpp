#include "base/mapped_file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

class MappedFile : public ::testing::Test {
 protected:
  ~MappedFile() override { std::remove(path.c_str()); }

  SharedBytes map(const std::string& contents) const {
    std::ofstream(path) << contents;
    return map_file(path);
  }
  static std::string_view letters(const SharedBytes& file) {
    return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
  }

  const std::string path = text(::testing::TempDir(), "mapped_file_", getpid());
};

TEST_F(MappedFile, OutlivesItsName) {
  const SharedBytes file = map("some bytes");
  std::remove(path.c_str());
  EXPECT_EQ(letters(file), "some bytes");
}

TEST_F(MappedFile, MayBeEmpty) { EXPECT_TRUE(map("").bytes.empty()); }

TEST_F(MappedFile, SaysWhyItCannotMap) {
  EXPECT_EQ(error_of([&] { map_file(path); }), "cannot open the file: No such file or directory");
  EXPECT_EQ(error_of([] { map_file(::testing::TempDir()); }), "it is a folder, not a file");
}

TEST_F(MappedFile, ReleasingPagesLosesNothing) {
  const std::string contents(1 << 20, 'x');
  const SharedBytes file = map(contents);
  release_pages(file.bytes.data() + 100, file.bytes.size() - 100);
  EXPECT_TRUE(letters(file) == contents);

  // The system would refill pages of the heap with zeros.
  release_pages(contents.data(), contents.size());
  EXPECT_EQ(contents.find_first_not_of('x'), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
