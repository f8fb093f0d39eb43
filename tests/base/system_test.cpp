#include <unistd.h>

#include <algorithm>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/system/console.h"
#include "base/system/output_file.h"
#include "base/system/pages.h"
#include "base/system/paths.h"
#include "base/system/processors.h"
#include "base/system/shared_library.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  Files() { fs::create_directory(path_of(folder)); }
  ~Files() override { fs::remove_all(path_of(folder)); }

  static std::string contents(const std::string& path) {
    const SharedBytes file = map_file(path);
    return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
  }

  const std::string folder = utf8_of(path_of(text(::testing::TempDir(), "modèles 模型 ", getpid())));
};

TEST_F(Files, AreReplacedWholeUnderNamesInUtf8) {
  const std::string path = folder + "/größe.bin";
  write_atomically(path, {"old"}, Survives::Kill);
  write_atomically(path, {"new\n", "bytes"}, Survives::PowerCut);
  EXPECT_EQ(contents(path), "new\nbytes");
  EXPECT_EQ(paths_matching(folder + "/*"), std::vector{path});
  EXPECT_EQ(std::ranges::count(names_in_folder(folder), "größe.bin"), 1);
  EXPECT_EQ(std::distance(fs::directory_iterator(path_of(folder)), {}), 1);
  EXPECT_TRUE(error_of([&] {
                write_atomically(folder + "/none/x", {""}, Survives::Kill);
              }).ends_with("No such file or directory"));
}

TEST_F(Files, AreKnownByAnyPath) {
  for (const char* name : {"/a", "/b"}) write_atomically(folder + name, {"same"}, Survives::Kill);
  EXPECT_TRUE(is_same_file(folder + "/a", folder + "/./a"));
  EXPECT_FALSE(is_same_file(folder + "/a", folder + "/b"));
  EXPECT_FALSE(identity_of(folder));
}

TEST(Pages, ReadAsZerosOnceTheyAreDiscarded) {
  const size_t page = page_size();
  const std::shared_ptr<std::byte> memory = allocate_pages(3 * page);
  const std::span all(memory.get(), 3 * page);
  std::ranges::fill(all, std::byte{1});
  EXPECT_TRUE(discard_pages(all.subspan(1, 3 * page - 2)));
  EXPECT_EQ(std::ranges::count(all, std::byte{0}), page);
}

TEST(System, KnowsItsCoresAndItsProgram) {
  EXPECT_GE(usable_cores().count, 1);
  EXPECT_GE(core_traits().level2_bytes, core_traits().level1_bytes);
  EXPECT_EQ(path_of(own_binary()).stem(), "base_tests");
}

}  // namespace
}  // namespace ferrule::testing
