#pragma once

#include <unordered_map>

#include "base/copy.hpp"
#include "runtime/job/earlier_blocks.hpp"

namespace forebay {

// A source's bytes: from earlier blocks where those have them, and otherwise from the source. It
// serves one reader at a time.
class SalvagedSource final : public Source {
 public:
  // Both must outlive it.
  SalvagedSource(const Source& source, EarlierBlocks& earlier)
      : source_(source), earlier_(earlier) {}

  // From the source itself.
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

  [[nodiscard]] std::string name() const override { return source_.name(); }
  [[nodiscard]] std::uint64_t size() const override { return source_.size(); }
  [[nodiscard]] Identity identity() const override { return source_.identity(); }
  [[nodiscard]] bool is_on_device(std::uint64_t /*device*/) const override { return false; }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] std::string method() const override { return source_.method(); }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<SplittingReader>(*this);
  }

 private:
  class SplittingReader final : public Reader {
   public:
    explicit SplittingReader(const SalvagedSource& owner)
        : owner_(owner), reader_(owner.source_.open_reader()) {}

    void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
                Target target) override {
      Read& read = reads_[tag];
      for (std::uint64_t done = 0; done < into.size();) {
        std::uint64_t end = done;
        Bytes held;
        while (end < into.size() && (held = owner_.earlier_.read(offset + end)).empty())
          end += kPageBytes;
        if (end > done) {
          reader_->submit(offset + done, into.subspan(done, end - done), tag, target);
          owner_.bytes_read_ += end - done;
          ++read.parts;
        }
        held = held.first(std::min(held.size(), into.size() - end));
        done = end + round_up(held.size());
        std::fill(copy_bytes(held, into.data() + end), into.data() + done, std::byte{0});
      }
      end_part({tag, nullptr});
    }

    std::span<const Finished> poll() override { return take(reader_->poll()); }
    std::span<const Finished> wait() override {
      return take(ended_.empty() ? reader_->wait() : reader_->poll());
    }

   private:
    struct Read {
      std::uint64_t parts = 1;  // Its reads of the source, and its copying.
      std::exception_ptr error;
    };

    void end_part(const Finished& part) {
      Read& read = reads_.at(part.tag);
      if (part.error) read.error = part.error;
      if (--read.parts > 0) return;
      ended_.push_back({part.tag, read.error});
      reads_.erase(part.tag);
    }

    std::span<const Finished> take(std::span<const Finished> parts) {
      for (const Finished& part : parts) end_part(part);
      return returned_ = std::exchange(ended_, {});
    }

    const SalvagedSource& owner_;
    std::unique_ptr<Reader> reader_;
    std::unordered_map<std::uint64_t, Read> reads_;  // By tag; those must differ.
    std::vector<Finished> ended_;
    std::vector<Finished> returned_;
  };

  const Source& source_;
  EarlierBlocks& earlier_;
  mutable std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
