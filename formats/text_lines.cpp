#include "formats/text_lines.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr std::size_t kLongestLineBytes = 64 * kKiB;
constexpr std::uint64_t kTextPieceBytes = 4 * kMiB;

// read(offset) gives the piece of the file that starts there; a short one is its last.
void split_lines(const std::string& path, const std::function<std::string(std::uint64_t)>& read,
                 const std::string& encoding, const VisitLine& visit) {
  std::string piece = read(0);
  Transcoder transcoder = Transcoder::of_file(piece, encoding);
  std::string text;
  Line line{{}, 1, 0};
  for (std::uint64_t offset = 0;; piece = read(offset += kTextPieceBytes)) {
    const bool is_last = piece.size() < kTextPieceBytes;
    transcoder.append(piece, is_last, text);
    // Two newlines, since the loop looks one character past a carriage return.
    if (is_last) text += "\n\n";
    std::string_view rest = text;
    for (std::size_t end = 0; (end = rest.find_first_of("\r\n")) <
                              std::min(kLongestLineBytes, left_after(rest.size(), 1));) {
      // Concatenated files have a byte-order mark in the middle.
      const std::size_t start = rest.starts_with(kUtf8Bom) ? kUtf8Bom.size() : 0;
      line.text = trimmed(rest.substr(start, end - start));
      if (line.text.find_first_of(std::string_view("\xFF\0", 2)) != std::string_view::npos) {
        throw DataError(fmt::format("{}: line {} is not text in {}; {}", path, line.number,
                                    transcoder.encoding(), kAdviceOnEncoding));
      }
      if (!line.text.empty()) visit(line);
      const std::size_t used = end + (rest.substr(end, 2) == "\r\n" ? 2 : 1);
      rest.remove_prefix(used);
      ++line.number;
      line.offset += used * transcoder.unit_bytes();
    }
    if (rest.size() > kLongestLineBytes) {
      throw DataError(
          fmt::format("{}: line {} at offset {} is over 64 KiB long; it cannot be a list", path,
                      line.number, line.offset));
    }
    if (is_last) return;
    text.erase(0, text.size() - rest.size());
  }
}

}  // namespace

void each_line(const FileSet& files, std::size_t file, const std::string& encoding,
               const VisitLine& visit) {
  split_lines(
      files.path(file),
      [&](std::uint64_t offset) { return files.read(file, offset, kTextPieceBytes); }, encoding,
      visit);
}

void each_line(const std::string& path, const std::string& encoding, const VisitLine& visit) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto read = [&](std::uint64_t offset) {
    std::string piece(kTextPieceBytes, '\0');
    const ssize_t size =
        file ? ::pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(offset)) : -1;
    if (size < 0) {
      throw DataError(fmt::format("{}: cannot read it: {}; check the path and its permissions",
                                  path, errno_text()));
    }
    piece.resize(size);
    return piece;
  };
  split_lines(path, read, encoding, visit);
}

std::string decoded_text(std::string_view bytes, const std::string& encoding, bool is_whole) {
  std::string text;
  Transcoder::of_file(bytes, encoding).append(bytes, is_whole, text);
  return text.substr(text.starts_with(kUtf8Bom) ? kUtf8Bom.size() : 0);
}

std::string first_lines(const FileSet& files, std::size_t file, const std::string& encoding) {
  const std::string head = files.read(file, 0, kLongestLineBytes);
  const bool is_whole = head.size() == files.extent(file).size;
  std::string text = decoded_text(head, encoding, is_whole);
  if (!is_whole) text.resize(text.find_last_of("\r\n") + 1);
  return text;
}

}  // namespace forebay
