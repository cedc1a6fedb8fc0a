#pragma once

#include <functional>
#include <memory>

#include "base/text.hpp"
#include "formats/open_context.hpp"
#include "io/file_set.hpp"

// Copies of input that cannot be addressed by offset. docs/stored-formats.md has their layout.
namespace forebay {

// Where such copies are kept. Failures throw Error.
class CopyStore {
 public:
  // A copy is never evicted while it is open.
  class File {
   public:
    virtual ~File() = default;
    [[nodiscard]] virtual int fd() const = 0;
    // Call before writing up to this size.
    virtual void make_room(std::uint64_t size_bytes) = 0;
    // Marks the copy as complete, so that later runs can find it.
    virtual void keep(std::uint64_t size_bytes) = 0;
  };

  virtual ~CopyStore() = default;
  // Null if there is no copy. Waits if another process is making it.
  virtual std::unique_ptr<File> find(const Source::Identity& original) = 0;
  // Replaces any existing copy.
  virtual std::unique_ptr<File> create(const Source::Identity& original) = 0;
  // The advice for a copy that does not fit. `without_copy` says how to avoid needing one.
  [[nodiscard]] virtual std::string remedy(std::string_view without_copy) const = 0;
};

// Takes the unpacked files, one after the other.
class CopyWriter {
 public:
  virtual ~CopyWriter() = default;
  virtual void write(Bytes bytes) = 0;
  // Marks the current file as truncated. Each opening of the copy repeats `warning`.
  virtual void mark_cut(const std::string& warning) = 0;
  // Each opening of the copy gives this note.
  virtual void remark(const std::string& note) = 0;
  // `name` is relative to the packed files' root.
  virtual void end_file(std::string_view name) = 0;
};

struct Unpacker {
  std::string_view description;  // Such as "compressed". It is part of the copy's key.
  std::string_view remedy;       // How the user can avoid the copy without losing data.
  std::function<void(CopyWriter& out)> unpack;
};

// The unpacked form of `packed`: the cached copy if it is intact, and otherwise a new one. Throws
// Error.
FileSet unpacked(const FileSet& packed, const Unpacker& unpacker, const OpenContext& context);

// These inspect a mapped copy without its original. The name is empty if the copy is damaged.
std::string original_of_copy(Bytes copy);
bool is_sound_copy(Bytes copy, const std::function<void()>& drop_pages);

// What `find` learns from `files`, such as their footers. It is kept as a copy is, if there is
// room, so that it is found once. `subject` tells it from other such things, and gives its version.
std::string remembered(const FileSet& files, std::string_view subject, const OpenContext& context,
                       const std::function<std::string()>& find);

// Text whose delimiters, quotes and digits are the bytes that they are in ASCII, so that it can be
// split before it is decoded.
struct AsciiText {
  FileSet files;
  std::string encoding;
  std::string saved_encoding;  // The original encoding, if `files` are a copy.
};

// Returns `files` if they already qualify, and otherwise a copy in UTF-8. Throws Error.
AsciiText as_ascii_text(const FileSet& files, const OpenContext& context);

}  // namespace forebay
