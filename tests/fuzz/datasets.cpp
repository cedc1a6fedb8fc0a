#include "tests/fuzz/datasets.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/index/block_layout.hpp"
#include "formats/registry/detect.hpp"
#include "io/extent_reader.hpp"
#include "io/queue/read_queue.hpp"
#include "runtime/dataset/dataset.hpp"
#include "tests/support/process.hpp"

namespace forebay::fuzz {
namespace {

class InlineQueue final : public ReadQueue {
 public:
  void push(const Call& call) override {
    const ssize_t count =
        ::pread(call.fd, call.into.data(), call.into.size(), static_cast<off_t>(call.offset));
    ready_.push_back({call.id, count < 0 ? -errno : count});
  }
  void collect(std::vector<Result>& results, unsigned /*at_least*/) override {
    results.insert(results.end(), ready_.begin(), ready_.end());
    ready_.clear();
  }

 private:
  std::vector<Result> ready_;
};

class MemoryCopy final : public CopyStore::File {
 public:
  explicit MemoryCopy(const UniqueFd& file) : file_(::dup(file.get())) {}
  [[nodiscard]] int fd() const override { return file_.get(); }
  void make_room(std::uint64_t size_bytes) override {
    if (size_bytes > kMiB) throw Error("there is no room");
  }
  void keep(std::uint64_t /*size_bytes*/) override {}

 private:
  UniqueFd file_;
};

// Gives each value an allocation of just its size.
class StrictWriter final : public FieldWriter {
 public:
  explicit StrictWriter(const Decoder& decoder) : is_added_(decoder.fields().size()) {}

  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    std::uint64_t shaped_bytes = size_of(type);
    for (const std::int64_t length : shape) {
      expect(length >= 0, "an axis is negative");
      shaped_bytes *= length;
    }
    const bool is_null = shape.empty() && size_bytes == 0;
    expect(shaped_bytes == size_bytes || is_null, "a value is not as large as its shape");
    expect(!is_added_.at(field), "a field is added twice");
    is_added_[field] = true;
    value_ = std::vector<std::byte>(size_bytes);
    return value_.data();
  }

  [[nodiscard]] std::size_t added() const { return std::ranges::count(is_added_, true); }

 private:
  std::vector<bool> is_added_;
  std::vector<std::byte> value_;
};

void decode_strictly(const Decoder& decoder, Bytes bytes, std::uint64_t offset) {
  const std::vector<std::byte> copy(bytes.begin(), bytes.end());
  StrictWriter out(decoder);
  try {
    decoder.decode({copy, offset}, out);
    expect(out.added() == decoder.fields().size(), "a field is missing");
  } catch (const BadRecord&) {
    expect(out.added() == 0, "a bad record has left a field behind");
  }
}

// Not `root`, which may name a server; nor `classes`, which may name any file.
Options options_in(const Parts& parts) {
  constexpr auto kAllowed = std::to_array<std::string_view>(
      {"format", "database", "label", "categorical", "continuous", "ignore", "header", "skip-lines",
       "delimiter", "decimal", "encoding", "fields", "sequence-length", "token-type", "masks"});
  Options options{.order = has(parts, kBalanced) ? Order::balanced : Order::stored,
                  .on_error = has(parts, kSkip) ? OnError::skip : OnError::fail};
  for (auto rest = std::string_view(parts[0]).substr(parts[0].empty() ? 0 : 1); !rest.empty();) {
    std::string_view value = take_until(rest, '\n');
    const std::string_view name = take_until(value, '=');
    if (std::ranges::count(kAllowed, name) > 0) options.set(name, value);
  }
  return options;
}

std::string deflated(const std::string& content) {
  uLongf size = ::compressBound(content.size());
  std::string packed(size, '\0');
  ::compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
              reinterpret_cast<const Bytef*>(content.data()), content.size(), Z_BEST_SPEED);
  return packed.substr(0, size);
}

}  // namespace

Files shards_of(const Parts& parts, std::size_t first, const std::string& extension,
                std::string (*frame)(const std::string& payload)) {
  Files files;
  for (std::size_t number = first; number < parts.size(); ++number) {
    const bool is_second = has(parts, kShards) && 2 * number > first + parts.size() - 1;
    files[(is_second ? "b" : "a") + extension] +=
        has(parts, kVerbatim) ? parts[number] : frame(parts[number]);
  }
  return files;
}

std::string written_by_python(const std::string& program) {
  const char* const python = std::getenv("FOREBAY_TEST_PYTHON");
  if (python == nullptr) return "";
  const test::TempDirectory directory(folder());
  test::Process writer(
      {python, "-c", "import sys; path = sys.argv[1]\n" + program, directory / "file"});
  expect(writer.wait().status == 0, "Python cannot write a first input");
  return test::read_file(directory / "file");
}

std::unique_ptr<CopyStore::File> MemoryCopies::find(const Source::Identity& /*original*/) {
  return file_ ? std::make_unique<MemoryCopy>(file_) : nullptr;
}

std::unique_ptr<CopyStore::File> MemoryCopies::create(const Source::Identity& original) {
  replace("");
  return find(original);
}

std::string MemoryCopies::content() const {
  return test::read_file(fmt::format("/proc/self/fd/{}", file_.get()));
}

void MemoryCopies::replace(const std::string& content) {
  file_ = memory_file("copy", 0);
  expect(write_at(file_.get(), 0, as_bytes(content)) == 0, "memory is full");
}

void put_files(const fs::path& directory, const Files& files) {
  fs::remove_all(directory);
  for (const auto& [name, content] : files) test::write_file(directory / name, content);
}

const IoSetup& inline_io() {
  static const IoSetup io{"inline", [] { return std::make_unique<InlineQueue>(); }};
  return io;
}

std::unique_ptr<Format> open_quietly(const fs::path& name, const Options& options, Notes& notes,
                                     CopyStore& copies) {
  return open_format(name, {options, inline_io(), notes, copies});
}

void read_records(const Format& format, const Index& index, const Decoder& decoder) {
  constexpr std::uint64_t kMostRecords = 64;
  const BlockLayout layout(index, 2 * kPageBytes);
  const auto extent_at = [&](std::uint64_t position) {
    return index.extent_at(Position{position});
  };
  format.open_records(ExtentReader::buffer_bytes_for(index.largest_record_bytes()))
      ->read(std::min(index.records(), kMostRecords), extent_at,
             [&](std::uint64_t position, Bytes bytes) {
               const Extent record = extent_at(position);
               const std::span<const BlockExtent> pages =
                   layout.extents(layout.block_at(record.offset));
               expect(record.end() <= format.source().size(), "a record lies outside its source");
               expect(pages.front().pages.offset <= record.offset &&
                          record.end() <= pages.back().pages.end(),
                      "a record lies outside its block");
               decode_strictly(decoder, bytes, record.offset);
             });
}

void read_dataset(const Parts& parts, Files files, const std::string& name) {
  Options options = options_in(parts);
  if (files.contains(kClassesFile)) options.classes = folder() / "data" / kClassesFile;
  if (has(parts, kDeflate)) {
    for (auto& file : files) file.second = deflated(file.second);
  }
  put_files(folder() / "data", files);
  test::QuietNotes notes;
  MemoryCopies copies;
  const Dataset dataset(open_quietly(folder() / "data" / name, options, notes, copies), nullptr,
                        options, notes, {});
  const Format& format = dataset.format();
  read_records(format, dataset.index(), dataset.decoder());
  read_records(format, dataset.index(), *format.raw_decoder());
}

}  // namespace forebay::fuzz
