#pragma once

#include <fmt/core.h>

#include "base/units.hpp"
#include "runtime/engine.hpp"
#include "tests/faults/dice.hpp"
#include "tests/support/computing.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/image_files.hpp"
#include "tests/support/lmdb_fixture.hpp"

namespace forebay::test {

// Up to a few megabytes, with records from a byte to several blocks: in any of four formats, or
// images that are shrunk, or records that workers compute.
class RandomDataset {
 public:
  RandomDataset(fs::path path, Dice& dice)
      : path_(std::move(path)),
        kind_(dice.pick({Kind::lmdb, Kind::lmdb, Kind::shards, Kind::folders, Kind::array})),
        layout_seed_(dice.any()) {
    const std::uint64_t usual = dice.between(8, 40'000);
    const std::uint64_t spread = dice.pick({1, 4, 100});
    const std::uint64_t most_records = kind_ == Kind::folders ? 300 : 1200;
    const std::uint64_t total = dice.one_in(20) ? 1 : dice.between(300 * kKiB, 5 * kMiB);
    for (std::uint64_t sum = 0; sizes_.size() < 2 || (sum < total && sizes_.size() < most_records);
         sum += sizes_.back()) {
      sizes_.push_back(kind_ == Kind::array ? usual
                       : dice.one_in(300)   ? dice.between(usual, 300 * kKiB)
                                            : dice.between(usual / spread + 1, usual + 1));
    }
    if (kind_ == Kind::folders && layout_seed_ % 2 == 0) kind_ = Kind::photos;
    if (kind_ == Kind::shards && layout_seed_ % 2 == 0) kind_ = Kind::computed;
    write(dice);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool has_labels() const {
    return kind_ == Kind::lmdb || kind_ == Kind::folders || kind_ == Kind::photos;
  }
  [[nodiscard]] FormatOpener opener() const {
    return kind_ == Kind::computed ? computing(records_) : opener_for(path_);
  }
  // With which the field "data" has records().
  [[nodiscard]] Options options() const {
    if (kind_ == Kind::photos) return {.shrink = kShorterSide};
    return {.raw = true, .cache_key = "simulated"};
  }
  // By id.
  [[nodiscard]] const std::vector<std::string>& records() const { return records_; }

  // With new bytes each time, at the same paths and sizes.
  void write(Dice& dice) {
    static const std::string noise = [] {
      std::mt19937_64 random(0);
      return random_bytes(random, 2 * kMiB);
    }();
    records_.clear();
    for (const std::uint64_t size : sizes_)
      records_.push_back(noise.substr(dice.below(kMiB), size));
    fs::remove_all(path_);
    fs::create_directories(path_);
    Dice layout(layout_seed_);
    switch (kind_) {
      case Kind::lmdb:
        return write_database(layout);
      case Kind::shards:
        return write_shards(layout);
      case Kind::folders:
        return write_folders(layout);
      case Kind::photos:
        return write_photos(layout);
      case Kind::computed:
        for (std::string& record : records_) record = computed_record(record);
        return;
      case Kind::array:
        return write_file(path_ / "rows.npy",
                          npy("'|u1'", fmt::format("({}, {})", sizes_.size(), sizes_[0]),
                              framed(records_, std::identity())));
    }
  }

 private:
  enum class Kind { lmdb, shards, folders, array, photos, computed };
  static constexpr std::uint32_t kShorterSide = 24;

  void write_database(Dice& layout) {
    const bool has_scattered_keys = layout.one_in(4);
    {
      LmdbWriter writer(path_, MDB_NOSYNC);
      for (std::size_t i = 0; i < records_.size(); ++i) {
        writer.put(key_for(has_scattered_keys ? i * 7919 % 10007 : i),
                   make_datum({1, 1, static_cast<int>(sizes_[i])}, records_[i],
                              static_cast<int>(layout.between(1, 8))));
      }
    }
    records_ = read_with_liblmdb(path_);
  }

  void write_shards(Dice& layout) const {
    for (auto first = records_.begin(); first != records_.end();) {
      const auto end =
          first + 1 + static_cast<std::ptrdiff_t>(layout.below(records_.end() - first));
      write_file(path_ / (key_for(first - records_.begin()) + ".rec"),
                 framed({first, end}, recordio_record));
      first = end;
    }
  }

  void write_folders(Dice& layout) const {
    fs::path folder;
    for (std::size_t i = 0; i < records_.size(); ++i) {
      if (i < 2 || layout.one_in(60)) fs::create_directory(folder = path_ / key_for(i));
      write_file(folder / (key_for(i) + ".bin"), records_[i]);
    }
  }

  // A few are long, so that their blocks outgrow their room. The right records are those that a job
  // with no cache and no faults makes.
  void write_photos(Dice& layout) {
    for (std::string& record : records_) {
      const auto width = static_cast<std::uint32_t>(layout.between(16, 48));
      const std::uint64_t height = layout.one_in(25) ? 700 : layout.between(16, 48);
      std::string pixels;
      while (pixels.size() < 3 * height * width) pixels += record;
      pixels.resize(3 * height * width);
      const std::uint64_t size_bytes = record.size() + pixels.size() * 9 / 8 + 1024;
      record = layout.one_in(4) ? png_of(pixels, width) : jpeg_of(pixels, width, false);
      record.resize(size_bytes);
    }
    write_folders(layout);
    Options plain = options();
    plain.strategy = Strategy::none;
    plain.cache = path_.parent_path() / "plain";
    Engine engine(path_, plain, choose_platform(plain, std::make_shared<QuietNotes>()), 1);
    for (const std::uint64_t ticket = engine.start_epoch(0);
         const auto batch = engine.next(ticket);) {
      for (std::size_t i = 0; i < batch->size(); ++i)
        records_.at(batch->ids()[i]) = as_text((*batch)["data"].record(i));
    }
  }

  fs::path path_;
  Kind kind_;
  std::uint64_t layout_seed_;
  std::vector<std::uint64_t> sizes_;
  std::vector<std::string> records_;
};

}  // namespace forebay::test
