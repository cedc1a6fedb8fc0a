#include "frontends/cli/loader/preview.hpp"

#include <fmt/core.h>
#include <stb/stb_easy_font.h>

#include <cmath>

#include "runtime/image/png_writer.hpp"

namespace forebay::cli {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr std::uint32_t kGap = 6;
constexpr std::uint32_t kCaptionHeight = 14;

// One record's view or mask.
class Tile {
 public:
  Tile(const ImageTransform& images, const Output& output, const Tensor& field, std::size_t record)
      : images_(images),
        is_mask_(output.kind == Output::Kind::mask),
        type_(field.type()),
        bytes_(field.record(record)) {
    Shape shape = field.record_shape(record);
    // A mask's channels are taken to lie on the side that has fewer.
    const bool is_planar =
        is_mask_ ? shape.size() > 2 && shape.front() < shape.back() : images.is_planar();
    if (is_planar) shape = shape.last(2);
    size_ = {static_cast<std::uint32_t>(shape[1]), static_cast<std::uint32_t>(shape[0])};
    const std::size_t pixels = std::size_t{size_.width} * size_.height;
    const std::size_t channels = bytes_.size() / size_of(type_) / pixels;
    pixel_step_ = is_planar ? 1 : channels;
    channel_step_ = channels < 3 ? 0 : is_planar ? pixels : 1;
    for (std::size_t pixel = 0; shows_amounts() && pixel < pixels; ++pixel) {
      if (const double amount = amount_at(pixel * pixel_step_); std::isfinite(amount)) {
        least_ = std::min(least_, amount);
        most_ = std::max(most_, amount);
      }
    }
  }

  [[nodiscard]] Dimensions size() const { return size_; }

  [[nodiscard]] Colour at(std::uint32_t x, std::uint32_t y) const {
    const std::size_t first = (std::size_t{y} * size_.width + x) * pixel_step_;
    if (shows_amounts()) {
      const double share = (amount_at(first) - least_) / (most_ - least_);
      const auto level = static_cast<std::uint8_t>(std::isfinite(share) ? 255 * share : 0);
      return {level, level, level};
    }
    if (is_mask_ && (channel_step_ == 0 || type_ != ElementType::uint8))
      return colour_of_value(first);
    Colour colour{};
    for (std::size_t channel = 0; channel < 3; ++channel)
      colour.at(channel) =
          level_at(first + channel * channel_step_, channel_step_ == 0 ? 0 : channel);
    if (!is_mask_ && images_.channels() == Channels::bgr) std::swap(colour[0], colour[2]);
    return colour;
  }

 private:
  // Such as depths, which are drawn in grey.
  [[nodiscard]] bool shows_amounts() const {
    return is_mask_ && (type_ == ElementType::float32 || type_ == ElementType::float64);
  }
  [[nodiscard]] double amount_at(std::size_t element) const {
    const std::byte* const at = &bytes_[element * size_of(type_)];
    return type_ == ElementType::float32 ? load<float>(at) : load<double>(at);
  }

  [[nodiscard]] std::uint8_t level_at(std::size_t element, std::size_t channel) const {
    const std::optional<Normalization>& levels = images_.to_float();
    if (is_mask_ || !levels) return static_cast<std::uint8_t>(bytes_[element]);
    const float level = load<float>(&bytes_[element * sizeof(float)]) / levels->factor.at(channel) +
                        levels->offset.at(channel);
    return static_cast<std::uint8_t>(std::clamp(std::lround(level), 0L, 255L));
  }

  // Pascal VOC's colours: a class's bits are dealt to the channels, from their high ends.
  [[nodiscard]] Colour colour_of_value(std::size_t element) const {
    const auto value = static_cast<std::uint64_t>(
        load_whole(type_, &bytes_[element * size_of(type_)]).value_or(0));
    Colour colour{};
    for (unsigned bit = 0; bit < 24; ++bit)
      colour.at(bit % 3) |= static_cast<std::uint8_t>((value >> bit & 1U) << (7 - bit / 3));
    return colour;
  }

  const ImageTransform& images_;
  bool is_mask_;
  ElementType type_;
  Bytes bytes_;
  Dimensions size_{};
  std::size_t pixel_step_;
  std::size_t channel_step_;
  double least_ = HUGE_VAL;
  double most_ = -HUGE_VAL;
};

class Sheet {
 public:
  explicit Sheet(Dimensions size)
      : size_(size), pixels_(std::size_t{size.width} * size.height, {255, 255, 255}) {}

  // By the nearest pixel, so that nothing is smoothed over.
  void draw(const Tile& tile, std::uint32_t left, std::uint32_t top, double zoom) {
    const View view = View::whole(tile.size(), zoomed(tile.size(), zoom));
    for (std::uint32_t y = 0; y < view.down.delivered; ++y) {
      for (std::uint32_t x = 0; x < view.across.delivered; ++x)
        at(left + x, top + y) = tile.at(view.across.under(x), view.down.under(y));
    }
  }

  void write(std::string text, Rect box) {
    struct Corner {
      float x, y, z;
      std::uint32_t colour;
    };
    // The font has only ASCII.
    std::ranges::replace_if(
        text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    std::vector<std::array<Corner, 4>> strokes(1024);
    strokes.resize(stb_easy_font_print(static_cast<float>(box.left), static_cast<float>(box.top),
                                       text.data(), nullptr, strokes.data(),
                                       static_cast<int>(std::span(strokes).size_bytes())));
    for (const std::array<Corner, 4>& stroke : strokes) {
      const auto end = [](float edge, std::uint32_t most) {
        return std::min(static_cast<std::uint32_t>(edge), most);
      };
      for (auto y = static_cast<std::uint32_t>(stroke[0].y); y < end(stroke[2].y, box.bottom);
           ++y) {
        for (auto x = static_cast<std::uint32_t>(stroke[0].x); x < end(stroke[2].x, box.right); ++x)
          at(x, y) = {};
      }
    }
  }

  [[nodiscard]] std::string to_png() const {
    return encode_png(std::as_bytes(std::span(pixels_)), size_);
  }

  static Dimensions zoomed(Dimensions size, double zoom) {
    return {std::max(1U, static_cast<std::uint32_t>(size.width * zoom)),
            std::max(1U, static_cast<std::uint32_t>(size.height * zoom))};
  }

 private:
  Colour& at(std::uint32_t x, std::uint32_t y) {
    return pixels_.at(std::size_t{y} * size_.width + x);
  }

  Dimensions size_;
  std::vector<Colour> pixels_;
};

std::string caption_of(const Job& job, const Batch& batch, std::size_t record) {
  std::string caption = fmt::format("#{}", batch.ids()[record]);
  const std::span<const std::string> names = job.dataset.class_names();
  for (const Tensor& field : batch.fields()) {
    if (field.name() != job.dataset.survey().label ||
        field.record(record).size() != size_of(field.type()))
      continue;
    const std::optional<std::int64_t> label = load_whole(field.type(), field.record(record).data());
    if (label)
      caption +=
          fmt::format("  {} {}", *label,
                      static_cast<std::uint64_t>(*label) < names.size() ? names[*label] : "");
  }
  return caption;
}

}  // namespace

std::string contact_sheet(const Job& job, const Batch& batch) {
  constexpr std::size_t kMostRecords = 64;
  constexpr std::uint32_t kSheetWidth = 1900;
  const ImageTransform& images = *job.batches.images;
  const std::vector<Tensor> fields = batch.fields();
  std::vector<std::vector<Tile>> records(std::min(batch.size() - batch.padding(), kMostRecords));
  std::uint32_t longest = 1;
  for (std::size_t record = 0; record < records.size(); ++record) {
    for (const Output& output : images.outputs()) {
      const bool has_pixels =
          output.kind == Output::Kind::image || output.kind == Output::Kind::mask;
      if (!has_pixels || fields[output.field].record(record).empty()) continue;
      const Dimensions size =
          records[record].emplace_back(images, output, fields[output.field], record).size();
      longest = std::max({longest, size.width, size.height});
    }
  }

  // Small images are enlarged to make room for their captions.
  const double zoom = longest > 320 ? 320.0 / longest : std::ceil(96.0 / longest);
  Dimensions cell{1, 1};
  for (const std::vector<Tile>& tiles : records) {
    std::uint32_t width = kGap;
    for (const Tile& tile : tiles) {
      const Dimensions size = Sheet::zoomed(tile.size(), zoom);
      width += size.width + 1;
      cell = {std::max(cell.width, width),
              std::max(cell.height, size.height + kCaptionHeight + kGap)};
    }
  }
  const auto count = static_cast<std::uint32_t>(std::max<std::size_t>(1, records.size()));
  const std::uint32_t columns = std::clamp(kSheetWidth / cell.width, 1U, count);
  Sheet sheet({kGap + columns * cell.width, kGap + (count + columns - 1) / columns * cell.height});
  for (std::uint32_t record = 0; record < records.size(); ++record) {
    std::uint32_t left = kGap + record % columns * cell.width;
    const std::uint32_t top = kGap + record / columns * cell.height;
    const std::uint32_t bottom = top + cell.height - kGap;
    sheet.write(caption_of(job, batch, record),
                {left, bottom - kCaptionHeight + 3, left + cell.width - kGap, bottom});
    for (const Tile& tile : records[record])
      sheet.draw(tile, std::exchange(left, left + Sheet::zoomed(tile.size(), zoom).width + 1), top,
                 zoom);
  }
  return sheet.to_png();
}

}  // namespace forebay::cli
