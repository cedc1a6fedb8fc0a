#pragma once

#include "formats/format.hpp"
#include "io/joined_source.hpp"

namespace forebay {

// The FrameDecoder of several formats whose sources are joined, if any has one. The records of the
// others are copied as they are.
class JoinedFrames final : public FrameDecoder {
 public:
  // `space` has a piece for each of `formats`. All must outlive it.
  JoinedFrames(std::vector<const Format*> formats, const JoinedSource& space)
      : formats_(std::move(formats)), space_(space), input_(space.name(), inputs_of(formats_)) {}

  [[nodiscard]] const Source& input() const override { return input_; }

  [[nodiscard]] std::vector<Task> plan(std::span<const Extent> records,
                                       std::string_view only_field) const override {
    std::vector<Task> all;
    for (std::size_t first = 0, end = 0; first < records.size(); first = end) {
      const std::size_t member = space_.piece_at(records[first].offset);
      std::vector<Extent> own;
      for (; end < records.size() && records[end].offset < space_.start_of(member + 1); ++end)
        own.push_back({records[end].offset - space_.start_of(member), records[end].size});
      const FrameDecoder* const frames = formats_[member]->frame_decoder();
      for (Task& task : frames != nullptr ? frames->plan(own, only_field)
                                          : std::vector{Task{own, copy_inputs}}) {
        for (Extent& input : task.inputs) input.offset += input_.start_of(member);
        task.decode = [first, decode = std::move(task.decode)](std::span<const Bytes> inputs,
                                                               const Emit& emit) {
          decode(inputs, [&](std::size_t record, Bytes bytes) { emit(first + record, bytes); });
        };
        all.push_back(std::move(task));
      }
    }
    return all;
  }

  [[nodiscard]] Sizes sizes_of(Extent stretch) const override {
    Sizes all;
    for (std::uint64_t offset = stretch.offset; offset < std::min(stretch.end(), space_.size());) {
      const std::size_t member = space_.piece_at(offset);
      const Extent own{offset - space_.start_of(member),
                       std::min(stretch.end(), space_.start_of(member + 1)) - offset};
      const FrameDecoder* const frames = formats_[member]->frame_decoder();
      const Sizes sizes = frames != nullptr ? frames->sizes_of(own) : Sizes{own.size, own.size};
      all = {all.input_bytes + sizes.input_bytes, all.record_bytes + sizes.record_bytes};
      offset += own.size;
    }
    return all;
  }

  [[nodiscard]] std::uint64_t table_bytes() const override {
    std::uint64_t bytes = 0;
    for (const Format* const format : formats_)
      bytes += format->frame_decoder() == nullptr ? 0 : format->frame_decoder()->table_bytes();
    return bytes;
  }

  [[nodiscard]] std::uint64_t scratch_bytes() const override {
    std::uint64_t most = 0;
    for (const Format* const format : formats_) {
      if (const FrameDecoder* const frames = format->frame_decoder())
        most = std::max(most, frames->scratch_bytes());
    }
    return most;
  }

  // All of a source that something else owns.
  static JoinedSource::Piece whole(const Source& source) {
    return {{std::shared_ptr<void>(), &source}, {0, source.size()}};
  }

 private:
  static std::vector<JoinedSource::Piece> inputs_of(std::span<const Format* const> formats) {
    std::vector<JoinedSource::Piece> pieces;
    for (const Format* const format : formats) {
      const FrameDecoder* const frames = format->frame_decoder();
      pieces.push_back(whole(frames != nullptr ? frames->input() : format->source()));
    }
    return pieces;
  }

  std::vector<const Format*> formats_;
  const JoinedSource& space_;
  JoinedSource input_;
};

}  // namespace forebay
