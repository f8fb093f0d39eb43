#include "files/sound.h"

#include "files/files.h"
#include "files/kinds.h"
#include "terminal/describe.h"

#if FERRULE_WITH_SNDFILE && FERRULE_WITH_SOXR
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "files/bytes.h"

namespace ferrule::cli {
namespace {

/// What a program states as the length of a WAV file's samples when it writes to a pipe: this, more, or 0.
constexpr int64_t kUnknownLength = 0x7FFF0000;
constexpr int64_t kLeastWavHeader = 44;
constexpr int64_t kBlockFrames = 4096;
/// Resampling by more is a mistake, and its filters would take gigabytes.
constexpr int64_t kLargestRatio = 1024;

/// The file, as libsndfile sees it.
struct VirtualFile {
  explicit VirtualFile(std::unique_ptr<std::istream> file) : stream(std::move(file)) {
    head = head_of(*stream, kHeadBytes);
    size = stream->seekg(0, std::ios::end).tellg();
    stream->seekg(0);
    const size_t data = head.find(std::string_view("data\0\0\0\0", 8));
    if (head.starts_with("RIFF") && data != std::string::npos && integer_at(head, 4, 4) <= data)
      zero_length_at = static_cast<int64_t>(data) + 4;
  }

  /// Of a WAV file with `length` bytes of them, or a lower bound if they start far in.
  int64_t start_of_samples(uint64_t length) const {
    for (size_t at = head.find("data"); at != std::string::npos && at + 8 <= head.size();
         at = head.find("data", at + 1)) {
      if (integer_at(head, at + 4, 4) == length) return static_cast<int64_t>(at) + 8;
    }
    return kLeastWavHeader;
  }

  static VirtualFile& of(void* self) { return *static_cast<VirtualFile*>(self); }
  static sf_count_t length(void* self) { return of(self).size; }
  static sf_count_t tell(void* self) { return of(self).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    VirtualFile& file = of(self);
    const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file.position : file.size;
    if (offset < -origin || offset > INT64_MAX - origin) return -1;
    return file.position = origin + offset;
  }

  static sf_count_t read(void* to, sf_count_t count, void* self) {
    VirtualFile& file = of(self);
    if (file.position >= file.size) return 0;
    file.stream->clear();
    count = file.stream->seekg(file.position).read(static_cast<char*>(to), count).gcount();
    file.has_failed |= file.stream->bad();
    for (int64_t k = 0; k < 4 && file.zero_length_at > 0; ++k) {
      const int64_t at = file.zero_length_at + k - file.position;
      if (at >= 0 && at < count) static_cast<char*>(to)[at] = '\xFF';
    }
    file.position += count;
    return count;
  }

  std::unique_ptr<std::istream> stream;
  std::string head;
  int64_t size = 0;
  int64_t position = 0;
  /// libsndfile takes a length of 0 at its word, so it is shown the other way to say "to the end".
  int64_t zero_length_at = 0;
  bool has_failed = false;
};

}  // namespace

class SoundReader::Decoder {
 public:
  explicit Decoder(std::unique_ptr<std::istream> stream) : file_(std::move(stream)) {
    sound_.reset(sf_open_virtual(&calls_, SFM_READ, &info, &file_));
    if (!sound_) fail("cannot decode the sound: {}", sf_strerror(nullptr));
    // libsndfile would read as much as there is, without a word.
    SF_CHUNK_INFO chunk{.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR* samples = sf_get_chunk_iterator(sound_.get(), &chunk);
    if (samples && sf_get_chunk_size(samples, &chunk) == 0 && chunk.datalen < kUnknownLength &&
        file_.start_of_samples(chunk.datalen) + chunk.datalen > file_.size) {
      fail("the sound is truncated");
    }
  }

  void resample_to(int rate) {
    if (rate == info.samplerate) return;
    if (std::max(rate, info.samplerate) > kLargestRatio * std::min(rate, info.samplerate)) {
      fail("cannot resample from {} to {} samples a second", info.samplerate, rate);
    }
    soxr_error_t error = nullptr;
    resampler_.reset(soxr_create(info.samplerate, rate, 1, &error, nullptr, nullptr, nullptr));
    if (error) fail("cannot resample the sound: {}", error);
  }

  /// Gives none only at the end.
  size_t read_some(std::span<float> out) {
    for (size_t made = 0;;) {
      if (unread_.empty()) decode_block();
      size_t used = std::min(unread_.size(), out.size());
      if (!resampler_) {
        made = std::copy_n(unread_.begin(), used, out.begin()) - out.begin();
      } else if (const soxr_error_t error = soxr_process(resampler_.get(), unread_.empty() ? nullptr : unread_.data(),
                                                         unread_.size(), &used, out.data(), out.size(), &made)) {
        fail("cannot resample the sound: {}", error);
      }
      const bool has_ended = unread_.empty();
      unread_ = unread_.subspan(used);
      if (made > 0 || has_ended) return made;
    }
  }

  SF_INFO info{};

 private:
  void decode_block() {
    block_.resize(kBlockFrames * info.channels);
    const int64_t frames = std::max<int64_t>(sf_readf_float(sound_.get(), block_.data(), kBlockFrames), 0);
    if (file_.has_failed) fail("cannot read the sound");
    if (sf_error(sound_.get()) != 0) fail("cannot decode the sound: {}", sf_strerror(sound_.get()));
    decoded_ += frames;
    const bool states_its_length = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX;
    if (frames == 0 && states_its_length && decoded_ < info.frames) fail("the sound is truncated");
    if (decoded_ == 0) fail("the sound has no samples");
    for (int64_t k = 0; k < frames; ++k) {
      const float* first = &block_[k * info.channels];
      block_[k] = static_cast<float>(std::accumulate(first, first + info.channels, 0.0) / info.channels);
    }
    unread_ = std::span(block_).first(frames);
  }

  VirtualFile file_;
  SF_VIRTUAL_IO calls_{VirtualFile::length, VirtualFile::seek, VirtualFile::read, nullptr, VirtualFile::tell};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
  std::unique_ptr<soxr, void (*)(soxr_t)> resampler_{nullptr, soxr_delete};
  std::vector<float> block_;
  std::span<const float> unread_;
  int64_t decoded_ = 0;
};

SoundReader::SoundReader(std::unique_ptr<std::istream> file) : decoder_(std::make_unique<Decoder>(std::move(file))) {}

int SoundReader::rate() const { return decoder_->info.samplerate; }

void SoundReader::resample_to(int rate) { decoder_->resample_to(rate); }

std::vector<float> SoundReader::read(int64_t count) {
  std::vector<float> samples;
  std::array<float, kBlockFrames> piece;
  while (std::ssize(samples) < count) {
    const size_t made =
        decoder_->read_some(std::span(piece).first(std::min(kBlockFrames, count - std::ssize(samples))));
    if (made == 0) break;
    samples.insert(samples.end(), piece.data(), piece.data() + made);
  }
  return samples;
}

#else

namespace ferrule::cli {

class SoundReader::Decoder {};

SoundReader::SoundReader(std::unique_ptr<std::istream> file) {
  fail_for_lack_of(FERRULE_WITH_SNDFILE ? "soxr" : "libsndfile", format_of(head_of(*file, kHeadBytes)).name);
}
int SoundReader::rate() const { return 0; }
void SoundReader::resample_to(int /*rate*/) {}
std::vector<float> SoundReader::read(int64_t /*count*/) { return {}; }

#endif

SoundReader::~SoundReader() = default;

}  // namespace ferrule::cli
