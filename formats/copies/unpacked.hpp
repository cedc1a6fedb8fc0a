#pragma once

#include <functional>
#include <memory>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "formats/opening.hpp"
#include "io/file_set.hpp"

// Copies of input that cannot be addressed by offset. docs/stored-formats.md has their layout.
namespace forebay {

// Where such copies are kept. Failures throw Error.
class CopyStore {
 public:
  // It is not taken away while it is open.
  class File {
   public:
    virtual ~File() = default;
    [[nodiscard]] virtual int fd() const = 0;
    // Due before it is written that far.
    virtual void make_room(std::uint64_t size_bytes) = 0;
    // It is whole, at this size: later runs may find it.
    virtual void keep(std::uint64_t size_bytes) = 0;
  };

  virtual ~CopyStore() = default;
  // Null if there is none. It waits for one that another process is making.
  virtual std::unique_ptr<File> find(const Source::Identity& original) = 0;
  // In place of any that there is.
  virtual std::unique_ptr<File> create(const Source::Identity& original) = 0;
  // What to do if a copy does not fit, given how to do without one.
  [[nodiscard]] virtual std::string remedy(std::string_view without_copy) const = 0;
};

// Takes the unpacked files, one after the other.
class CopyWriter {
 public:
  virtual ~CopyWriter() = default;
  virtual void write(Bytes bytes) = 0;
  // The file in hand lacks its end. Each opening of the copy gives that warning.
  virtual void mark_cut(const std::string& warning) = 0;
  // Each opening of the copy gives this note.
  virtual void remark(const std::string& note) = 0;
  // `name` is relative to the packed files' root.
  virtual void end_file(std::string_view name) = 0;
};

struct Packing {
  std::string_view description;  // "compressed"; the copy is kept under it.
  std::string_view remedy;       // How to do without a copy, and lose nothing.
  std::function<void(CopyWriter& out)> unpack;
};

// The files that `packing` makes of `packed`: from the copy that is kept, if that is there and
// sound, and otherwise from a new one. Throws Error.
FileSet unpacked(const FileSet& packed, const Packing& packing, const Opening& opening);

// Of a copy's whole file, without its original. The name is empty if the copy is damaged.
std::string original_of_copy(Bytes copy);
bool is_sound_copy(Bytes copy, const std::function<void()>& shed);

}  // namespace forebay
