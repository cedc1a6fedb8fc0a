#pragma once

#include "io/source.hpp"

namespace forebay {

// Stretches of other sources, end to end, each from the start of a page.
class JoinedSource final : public Source {
 public:
  struct Piece {
    std::shared_ptr<const Source> source;
    Extent extent;  // It starts at a page, and zeros follow it in its last page.
  };

  // Some piece must not be empty.
  JoinedSource(std::string name, std::vector<Piece> pieces);

  [[nodiscard]] std::uint64_t start_of(std::size_t piece) const { return starts_[piece]; }
  [[nodiscard]] std::size_t piece_at(std::uint64_t offset) const;

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint64_t size() const override { return starts_.back(); }
  [[nodiscard]] Identity identity() const override;
  // That of the largest source.
  [[nodiscard]] const Source& storage() const override;
  [[nodiscard]] std::span<const Frame> frames() const override { return frames_; }
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override;
  [[nodiscard]] bool is_in_memory(Extent pages) const override;
  [[nodiscard]] bool is_unpacked_copy() const override;
  [[nodiscard]] std::string method() const override { return sources_.front()->method(); }
  void require_unchanged() const override;
  [[nodiscard]] std::vector<Extent> take_touched() const override;
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override;
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override;

 private:
  class SplittingReader;

  std::string name_;
  std::vector<Piece> pieces_;
  std::vector<std::uint64_t> starts_{0};  // By piece, and one more.
  std::vector<const Source*> sources_;    // Each once.
  std::vector<Frame> frames_;
};

}  // namespace forebay
