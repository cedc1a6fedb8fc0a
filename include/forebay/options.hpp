#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "forebay/batch.hpp"
#include "forebay/export.hpp"

namespace forebay {

// A number of bytes: an integer, or text such as "64G". K, M, G, T and KiB, MiB... are binary;
// KB, MB, GB and TB are decimal. Malformed text throws OptionError.
struct FOREBAY_API Size {
  template <std::integral Integer>
  constexpr Size(Integer count) : bytes(static_cast<std::uint64_t>(count)) {}
  Size(const char* text);
  Size(const std::string& text) : Size(text.c_str()) {}

  std::uint64_t bytes;
};

enum class Order {
  sub_dataset,  // Sets of blocks drawn afresh each epoch, with their records shuffled together.
  stored,       // By id.
  full,         // One shuffle of everything. What is not cached is read a record at a time.
  balanced,     // The classes in turn, or by `class_weights`.
  rolling,      // Blocks open and close one by one, and the open ones are shuffled together.
};

enum class Strategy {
  automatic,  // A resident set in the tier, and a window wherever it fits.
  sliding,    // The whole tier is a window.
  fixed,      // The whole tier is a resident set; the window is in DRAM.
  none,       // No tier.
};

enum class Io { automatic, uring, pread };

enum class OnError {
  fail,
  skip,  // Leave out bad records, and count them.
};

// In pixels: one side of a square, or {height, width}.
struct ImageSize {
  constexpr ImageSize(std::uint32_t side) : height(side), width(side) {}
  constexpr ImageSize(std::uint32_t rows, std::uint32_t columns) : height(rows), width(columns) {}

  std::uint32_t height;
  std::uint32_t width;
};

enum class Crop {
  center,  // Resized with its proportions kept, and then its middle.
  random,  // A region of random area and shape, resized.
  none,    // All of it, stretched.
};

enum class Interpolation { bilinear, bicubic, nearest };

enum class Channels { rgb, bgr, gray };

enum class Layout { chw, hwc };

// docs/options.md describes each option. Set them by name, as in {.batch_size = 256}: later
// releases add members, and keep the present ones in their order.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): they are in order of topic.
struct FOREBAY_API Options {
  // These decide which records make each batch.
  std::uint32_t batch_size = 64;
  Order order = Order::rolling;
  std::uint64_t seed = 0;
  std::uint32_t repeat = 1;
  bool drop_last = false;
  std::optional<Size> block_size{};        // Unset: computed from the dataset and the budgets.
  std::optional<Size> sub_dataset_size{};  // Likewise.
  std::optional<std::uint32_t>
      run_blocks{};  // Likewise, or 1 if either is set; for Order::rolling.

  std::optional<Size> rare_size{};  // Likewise; for Order::balanced.
  std::string class_weights{};      // For Order::balanced: "7:2.5,9:0", or one for each class.
  std::string weights{};            // With several datasets, each one's share of the draws: "3,1".
  // Unset: as torchrun, Open MPI or Slurm gives them; otherwise 0 and 1.
  std::optional<std::uint32_t> rank{};
  std::optional<std::uint32_t> world_size{};
  std::optional<std::uint32_t> lanes{};  // Unset: the world size.

  // With the sizes above set, these change speed alone.
  std::filesystem::path cache{};     // Empty: "forebay" under the XDG cache home.
  std::optional<Size> cache_size{};  // Unset: 16G, or what is free.
  std::filesystem::path index{};     // Empty: each host's cache has indexes of its own.
  Size dram = std::uint64_t{2} << 30U;
  std::string tier = "auto";
  Strategy strategy = Strategy::automatic;
  std::string device = "cpu";
  std::optional<std::uint32_t> threads{};  // Unset: from the number of CPUs.
  Io io = Io::automatic;

  // These say how to read the dataset.
  std::string database{};  // An LMDB's named sub-database.
  bool raw = false;        // Deliver each record's stored bytes as "data", without parsing them.
  OnError on_error = OnError::fail;
  // Where one of these is empty, it is found from the data.
  std::string format{};
  std::string label{};
  std::string root{};  // What the paths in a list file are relative to.
  // Class names in the order of their numbers, with commas or line breaks between; or the path of a
  // file with one a line.
  std::string classes{};
  std::string fields{};  // Those to deliver, with commas between. Empty: all but "name".
  std::string subset{};  // A fixed part, such as "0:90%" or "90%:"; or ids, with commas between.
  std::optional<std::uint32_t> sequence_length{};  // Tokens in a record. Unset: a document each.
  std::string token_type{};                        // Of a file with no header, such as "uint16".

  // These say how to read CSV and TSV. Columns are given by name or by number, with commas between.
  std::string categorical{};
  std::string continuous{};
  std::string ignore{};
  std::optional<bool> header{};
  std::optional<std::uint32_t> skip_lines{};
  std::string delimiter{};
  std::string decimal{};
  std::string encoding{};

  // These make pixels of images, as docs/images.md says. A change to any implies `decode`.
  bool decode = false;
  std::string image{};                    // The field. Empty: found by its name.
  std::optional<ImageSize> image_size{};  // Unset: each image's own.
  Crop crop = Crop::center;
  std::optional<std::uint32_t> resize{};  // The shorter side, before Crop::center.
  std::array<double, 2> crop_area{0.08, 1};
  std::array<double, 2> crop_aspect{3.0 / 4, 4.0 / 3};
  bool flip = false;
  std::vector<float> mean{};  // On a scale of 0 to 1: one value, or one for each channel.
  std::vector<float> std{};
  std::optional<Channels> channels{};  // Unset: rgb, but an array of grey pixels stays grey.
  Layout layout = Layout::chw;
  std::optional<ElementType> dtype{};  // Unset: float32 with `mean` or `std`, else uint8.
  bool upright = false;                // Turn images as their EXIF orientation says.

  // So do these, as docs/recipes.md says. Chances are from 0 to 1.
  Interpolation interpolation = Interpolation::bilinear;
  std::optional<std::uint32_t> pad{};  // Black pixels on each side, before a random crop.
  std::string augment{};               // "trivial", or as "rand-m9-mstd0.5-inc1".
  std::vector<double> jitter{};        // Brightness, contrast, saturation, hue, and the chance.
  double grey = 0;                     // The chance.
  std::vector<double> blur{};          // The chance, and the bounds of its standard deviation.
  std::vector<double> solarize{};      // The chance, and the threshold.
  std::string erase{};                 // The chance, as in "0.1" or "0.25,noise".
  std::string views{};                 // As "2", or "count=2 blur=0.5; count=8 image-size=96".
  std::string masks{};                 // Fields that share the image's crop, with commas between.

  // Images whose shorter side is longer than this are cached, and delivered, at that size.
  std::optional<std::uint32_t> shrink{};
  std::uint32_t shrink_quality = 90;  // Of their JPEGs.
  std::string cache_key{};  // The version of a Python Dataset. Empty: its cache lasts for the run.

  // Not an option: resuming sets it, since a state's version decides how its dataset is read.
  std::uint32_t state_version = 2;

  // Sets one option from text, by its name with dashes or underscores. Throws OptionError.
  void set(std::string_view name, std::string_view value);

  // The defaults, overridden by any FOREBAY_* variables. Nothing else in the library reads those.
  [[nodiscard]] static Options from_environment();
};

}  // namespace forebay
