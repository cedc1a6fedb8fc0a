#include "base/encoding.hpp"
#include "formats/copies/unpacked.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

// Empty if the files can be read in place.
std::string encoding_to_copy(const FileSet& files, const std::string& stated) {
  // The probe ends with the escapes that shift UTF-7 and ISO 2022 out of ASCII.
  constexpr std::string_view kProbe = "\t\n\r \",.;09AZaz+AGE-\x1B$B0!";
  constexpr std::size_t kMostFilesSeen = 16;
  std::string probe;
  Transcoder(stated).append(kProbe, true, probe);
  if (probe != kProbe) return stated;
  for (std::size_t file = 0, seen = 0; file < files.size() && seen < kMostFilesSeen; ++file) {
    const std::string head = files.read(file, 0, kPageBytes);
    seen += head.empty() ? 0 : 1;
    const std::string_view marked = marked_encoding(head);
    if (!marked.empty() && marked != stated) return std::string(marked);
    // In the encodings of East Asia, a bar can be the second byte of a letter.
    if (stated != kUtf8 && head.find('|') < head.find_first_of("\r\n")) return stated;
  }
  return "";
}

void copy_as_utf8(const FileSet& files, const OpenContext& context, CopyWriter& out) {
  SequentialReader reader(files.source(), 0, [&](std::uint64_t offset, Bytes /*pages*/) {
    context.notes.progress("converting to UTF-8, MiB", offset / kMiB,
                           divide_up(files.source().size(), kMiB));
  });
  for (std::size_t file = 0; file < files.size(); ++file) {
    const Extent extent = files.extent(file);
    if (extent.size > 0) {
      const std::string_view head =
          as_text(reader.peek(extent.offset, std::min(extent.size, kPageBytes)));
      Transcoder transcoder = Transcoder::of_file(head, context.options.encoding);
      const bool needs_mark = transcoder.encoding() != kUtf8;
      std::string text;
      std::uint64_t done = 0;
      reader.read(extent, [&](Bytes bytes) {
        text.clear();
        transcoder.append(as_text(bytes), done + bytes.size() == extent.size, text);
        // Resume states depend on the offsets in the copy, and so on this mark.
        if (done == 0 && needs_mark && !text.starts_with(kUtf8Bom)) out.write(as_bytes(kUtf8Bom));
        out.write(as_bytes(text));
        done += bytes.size();
      });
    }
    out.end_file(files.relative_name(file));
  }
}

}  // namespace

AsciiText as_ascii_text(const FileSet& files, const OpenContext& context) {
  const std::string stated = checked_encoding(context.options.encoding);
  const std::string from = encoding_to_copy(files, stated);
  if (from.empty()) return {files, stated, stated};
  // The description is part of the copy's key, so it names both encodings.
  const std::string description = "text in " + from + (stated == from ? "" : " or " + stated);
  const auto copy = [&](CopyWriter& out) { copy_as_utf8(files, context, out); };
  return {unpacked(files, {description, "save it as UTF-8", copy}, context), std::string(kUtf8),
          from};
}

}  // namespace forebay
