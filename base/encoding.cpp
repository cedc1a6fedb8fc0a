#include "base/encoding.hpp"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>
#include <utf8proc.h>

#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {

std::string checked_encoding(const std::string& stated) {
  std::string name = lower_case(stated);
  // Python's spellings too, such as utf_16_le, utf-8-sig and latin-1.
  std::string bare = name;
  std::erase_if(bare, [](char letter) { return letter == '-' || letter == '_'; });
  if (is_one_of(bare, {"", "utf8", "utf8sig"})) return std::string(kUtf8);
  if (bare.starts_with("utf")) name = "utf-" + bare.substr(3);
  if (bare.starts_with("latin")) name = bare;
  // With a suffix such as //IGNORE, iconv would drop characters silently.
  if (name.find('/') != std::string::npos)
    throw OptionError(fmt::format("encoding: {} has a suffix; give the name alone", quote(stated)));
  return Transcoder(name).encoding();
}

std::string_view marked_encoding(std::string_view head) {
  using namespace std::string_view_literals;
  if (head.starts_with(kUtf8Bom)) return kUtf8;
  // UTF-32 first: one of its marks starts as UTF-16's does.
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "utf-32";
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ? "utf-16" : "";
}

std::optional<std::string_view> to_utf8(std::string_view text, std::string_view encoding,
                                        std::string& spare) {
  if (is_ascii(text)) return text;
  thread_local std::optional<Transcoder> transcoder;
  if (!transcoder || transcoder->encoding() != encoding) transcoder.emplace(encoding);
  spare.clear();
  transcoder->append(text, true, spare);
  if (spare.find('\xFF') != std::string::npos) return std::nullopt;
  return spare;
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string_view composed(std::string_view text) {
  // Nothing below U+0300 ever changes, and most text has nothing else.
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0xCC; })) return text;
  thread_local std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> copy(nullptr, std::free);
  utf8proc_uint8_t* made = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &made,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  copy.reset(made);
  return size < 0 ? text : std::string_view(reinterpret_cast<const char*>(made), size);
}

Transcoder::Transcoder(std::string_view encoding) : encoding_(encoding) {
  iconv_t state = ::iconv_open("utf-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(state) == -1) {
    throw OptionError(fmt::format(
        "encoding: this system cannot convert from {}; `iconv --list` shows what it can",
        quote(encoding)));
  }
  state_.reset(state);
}

Transcoder Transcoder::of_file(std::string_view head, const std::string& stated) {
  const std::string_view marked = marked_encoding(head);
  return Transcoder(marked.empty() ? checked_encoding(stated) : marked);
}

std::size_t Transcoder::unit_bytes() const {
  if (encoding_.starts_with("utf-32")) return 4;
  return encoding_.starts_with("utf-16") ? 2 : 1;
}

void Transcoder::append(std::string_view piece, bool is_last, std::string& out) {
  const auto convert = [&](char** next, std::size_t* left) {
    std::array<char, 4096> buffer;
    char* end = buffer.data();
    std::size_t room = buffer.size();
    const int code = ::iconv(state_.get(), next, left, &end, &room) == SIZE_MAX ? errno : 0;
    out.append(buffer.data(), end);
    return code;
  };
  pending_ += piece;
  char* next = pending_.data();
  std::size_t left = pending_.size();
  while (left > 0) {
    const int code = convert(&next, &left);
    if (code == EINVAL && !is_last) break;
    if (code == 0 || code == E2BIG) continue;
    out += '\xFF';
    const std::size_t skipped = std::min(unit_bytes(), left);
    next += skipped;
    left -= skipped;
  }
  pending_.erase(0, pending_.size() - left);
  // Flushes a letter that iconv held back in case an accent followed.
  if (is_last) convert(nullptr, nullptr);
}

}  // namespace forebay
