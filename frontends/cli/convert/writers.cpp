#include "frontends/cli/convert/writers.hpp"

#include <fmt/core.h>
#include <lmdb.h>

#include "forebay/error.hpp"
#include "formats/fields/decoder.hpp"
#include "formats/recordio/recordio_framing.hpp"
#include "frontends/cli/common/pending_file.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;
using recordio::Kind;

void append_part(PendingFile& file, Kind kind, Bytes data) {
  const std::array header{recordio::Header::of(kind, data.size())};
  const std::array<std::byte, 3> padding{};
  file.append(std::as_bytes(std::span(header)));
  file.append(data);
  file.append(std::span(padding).first(round_up(data.size(), 4) - data.size()));
}

void require_recordio_size(Bytes record) {
  if (record.size() > recordio::kLongestPartBytes)
    throw BadRecord("it takes 512 MiB or more, which RecordIO cannot hold", "convert to lmdb");
}

class ProtobufWriter final : public DatasetWriter {
 public:
  explicit ProtobufWriter(const fs::path& output) : path_(output), file_(output) {}

  void add(Bytes record) override {
    require_recordio_size(record);
    append_part(file_, Kind::whole, record);
  }
  void finish(bool may_replace) override {
    file_.sync();
    file_.publish(path_, may_replace);
  }
  [[nodiscard]] std::vector<fs::path> paths() const override { return {path_}; }

 private:
  fs::path path_;
  PendingFile file_;
};

class RecordIoWriter final : public DatasetWriter {
 public:
  explicit RecordIoWriter(const fs::path& output)
      : path_(output),
        idx_path_(output.extension() == ".rec" ? fs::path(output).replace_extension(".idx")
                                               : fs::path(output) += ".idx"),
        rec_(output),
        idx_(idx_path_) {}

  void add(Bytes record) override {
    require_recordio_size(record);
    idx_.append(as_bytes(fmt::format("{}\t{}\n", records_++, rec_.size())));
    // Readers find their way by the magic word, so none may stand in the data.
    std::size_t start = 0;
    for (std::size_t at = 0; at + 4 <= record.size(); at += 4) {
      if (load<std::uint32_t>(&record[at]) != recordio::kMagic) continue;
      append_part(rec_, start == 0 ? Kind::first : Kind::middle, record.subspan(start, at - start));
      start = at + 4;
    }
    append_part(rec_, start == 0 ? Kind::whole : Kind::last, record.subspan(start));
  }

  void finish(bool may_replace) override {
    rec_.sync();
    idx_.sync();
    // At no moment does either lie beside the other's earlier version.
    std::error_code absent;
    if (may_replace) fs::remove(idx_path_, absent);
    rec_.publish(path_, may_replace);
    idx_.publish(idx_path_, may_replace);
  }
  [[nodiscard]] std::vector<fs::path> paths() const override { return {path_, idx_path_}; }

 private:
  fs::path path_;
  fs::path idx_path_;
  PendingFile rec_;
  PendingFile idx_;
  std::uint64_t records_ = 0;
};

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
    // No page is less than half full.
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

}  // namespace

std::unique_ptr<DatasetWriter> make_recordio_writer(const fs::path& output) {
  return std::make_unique<RecordIoWriter>(output);
}

std::unique_ptr<DatasetWriter> make_protobuf_writer(const fs::path& output) {
  return std::make_unique<ProtobufWriter>(output);
}

std::unique_ptr<DatasetWriter> make_lmdb_writer(const fs::path& output) {
  if (fs::exists(output) && !fs::is_directory(output))
    throw Error(fmt::format("{}: it is a file, and an LMDB is a directory; name another output",
                            output.string()));
  return std::make_unique<LmdbWriter>(output);
}

}  // namespace forebay::cli
