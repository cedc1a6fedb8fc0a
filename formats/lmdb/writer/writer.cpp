#include "formats/lmdb/writer/writer.hpp"

#include <fmt/format.h>
#include <lmdb.h>

#include "forebay/error.hpp"
#include "formats/datum/datum.hpp"
#include "formats/fields/image_header.hpp"
#include "io/local/pending_file.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_writer;

bool is_channel_count(std::int64_t length) { return length == 1 || length == 3 || length == 4; }

// Whether an array is height x width x channels. Throws Error if it could be either.
bool has_channels_last(Shape shape, std::optional<Layout> stated, const std::string& dataset) {
  if (shape.size() > 3) {
    throw Error(
        fmt::format("{}: its records are {}, and a Datum has only channels, height and width; "
                    "convert to recordio-protobuf, which keeps any shape",
                    dataset, fmt::join(shape, " x ")));
  }
  if (shape.size() < 3 || stated) return shape.size() == 3 && stated == Layout::hwc;
  if (!is_channel_count(shape[0]) || !is_channel_count(shape[2])) return is_channel_count(shape[2]);
  throw Error(fmt::format(
      "{}: its records are {}, so the channels could be first or last; set `layout` to chw or hwc",
      dataset, fmt::join(shape, " x ")));
}

template <class Element>
std::vector<Element> with_channels_first(std::span<const Element> pixels, std::size_t channels) {
  std::vector<Element> planes;
  planes.reserve(pixels.size());
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t at = channel; at < pixels.size(); at += channels) planes.push_back(pixels[at]);
  }
  return planes;
}

// A file's bytes have no shape.
void add_datum_file(pbf_writer& datum, Bytes file) {
  add_bytes(datum, caffe::kData, file);
  datum.add_bool(caffe::kEncoded, looks_like_image(as_text(file)));
}

// A vector of N values becomes N channels of 1 x 1, as in Caffe's own tools.
void add_datum_array(pbf_writer& datum, const DecodedField& data, bool is_last) {
  const Shape shape = data.shape;
  std::array<std::int64_t, 3> sides{1, 1, 1};
  std::ranges::copy(shape, sides.begin() + (shape.size() == 2 ? 1 : 0));
  if (is_last) std::rotate(sides.begin(), sides.end() - 1, sides.end());
  datum.add_int64(caffe::kChannels, sides[0]);
  datum.add_int64(caffe::kHeight, sides[1]);
  datum.add_int64(caffe::kWidth, sides[2]);
  const std::size_t interleaved = is_last ? sides[0] : 1;
  if (data.type == ElementType::uint8) {
    add_bytes(datum, caffe::kData, with_channels_first(data.bytes, interleaved));
  } else {
    for (const float number : with_channels_first<float>(numbers_of<float>(data), interleaved))
      datum.add_float(caffe::kFloats, number);
  }
}

std::int32_t datum_label(const DecodedField& label) {
  const Bytes bytes = label.bytes;
  const auto whole =
      bytes.size() == size_of(label.type) ? load_whole(label.type, bytes.data()) : std::nullopt;
  if (whole && std::in_range<std::int32_t>(*whole)) return static_cast<std::int32_t>(*whole);
  throw BadRecord("its label is not one whole number of 32 bits, as a Datum's is",
                  "convert to recordio-protobuf");
}

Encoder datum_encoder(const ConvertInput& input) {
  const InputRoles roles = roles_for_one_feature(input, "lmdb");
  // Files without labels need no Datum around them.
  if (roles.holds_arrays || !has_only_bytes(input, roles)) require_label(roles, input, "lmdb");
  return [roles, pixels = input.pixels, dataset = input.name()](auto fields, std::uint64_t /*id*/,
                                                                std::string& out) {
    const DecodedField& data = fields[roles.features[0]];
    if (!roles.label && roles.is_file(data)) {
      out += as_text(data.bytes);
      return;
    }
    pbf_writer datum(out);
    if (roles.is_file(data)) {
      add_datum_file(datum, data.bytes);
    } else {
      const Shape shape = data.shape;
      const bool is_last = has_channels_last(shape, pixels.layout, dataset);
      add_datum_array(datum, data, is_last);
      if (shape.size() == 3 && shape[is_last ? 2 : 0] == 3 && !pixels.is_bgr)
        datum.add_bool(caffe::kIsRgb, true);
    }
    if (roles.label) datum.add_int32(caffe::kLabel, datum_label(fields[*roles.label]));
  };
}

class LmdbWriter final : public DatasetWriter {
 public:
  explicit LmdbWriter(const fs::path& output) : path_(output), file_(output) {
    MDB_env* environment = nullptr;
    check(::mdb_env_create(&environment));
    environment_.reset(environment);
    const std::string name = fmt::format("/proc/self/fd/{}", file_.fd());
    check(::mdb_env_open(environment, name.c_str(), MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0));
  }

  void add(Bytes record) override {
    // An upper bound on the growth of the file, since no page is less than half full.
    const std::uint64_t cost = 2 * record.size() + 64;
    if (!transaction_ || uncommitted_bytes_ + cost > kCommitBytes) begin(cost);
    uncommitted_bytes_ += cost;
    std::string name = fmt::format("{:010}", records_++);
    MDB_val key{name.size(), name.data()};
    MDB_val value{record.size(), const_cast<std::byte*>(record.data())};
    check(::mdb_put(transaction_.get(), database_, &key, &value, MDB_APPEND));
  }

  void finish(bool may_replace) override {
    commit();
    environment_.reset();
    file_.sync();
    if (fs::is_directory(path_)) return file_.publish(paths()[0], may_replace);
    const fs::path folder = hidden_beside(path_);
    std::error_code ignored;  // Publishing reports it.
    fs::create_directory(folder, ignored);
    try {
      file_.publish(folder / "data.mdb", false);
      rename_output(folder, path_, false);
    } catch (const Error&) {
      fs::remove_all(folder, ignored);
      throw;
    }
  }
  [[nodiscard]] std::vector<fs::path> paths() const override { return {path_ / "data.mdb"}; }

 private:
  static constexpr std::uint64_t kCommitBytes = 32 * kMiB;

  void commit() {
    if (transaction_) check(::mdb_txn_commit(transaction_.release()));
    uncommitted_bytes_ = 0;
  }

  void begin(std::uint64_t first_bytes) {
    commit();
    // Mapping it anew also takes the pages touched so far out of this process.
    MDB_envinfo used{};
    MDB_stat pages{};
    check(::mdb_env_info(environment_.get(), &used));
    check(::mdb_env_stat(environment_.get(), &pages));
    check(::mdb_env_set_mapsize(
        environment_.get(),
        round_up(used.me_last_pgno * pages.ms_psize + first_bytes + 2 * kCommitBytes, kMiB)));
    MDB_txn* transaction = nullptr;
    check(::mdb_txn_begin(environment_.get(), nullptr, 0, &transaction));
    transaction_.reset(transaction);
    check(::mdb_dbi_open(transaction, nullptr, 0, &database_));
  }

  void check(int code) const {
    if (code == MDB_SUCCESS) return;
    throw Error(
        fmt::format("{}: cannot write it: {}; name an output in a writable directory with room",
                    path_.string(), ::mdb_strerror(code)));
  }

  fs::path path_;
  PendingFile file_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, ::mdb_env_close};
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_{nullptr, ::mdb_txn_abort};
  MDB_dbi database_ = 0;
  std::uint64_t records_ = 0;
  std::uint64_t uncommitted_bytes_ = 0;
};

std::unique_ptr<DatasetWriter> make_lmdb_writer(const fs::path& output) {
  if (fs::exists(output) && !fs::is_directory(output))
    throw Error(fmt::format("{}: it is a file, and an LMDB is a directory; name another output",
                            output.string()));
  return std::make_unique<LmdbWriter>(output);
}

}  // namespace

const OutputFormat kLmdbOutput{"lmdb", make_lmdb_writer, datum_encoder};

}  // namespace forebay
