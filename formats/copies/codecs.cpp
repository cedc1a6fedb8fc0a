#include "formats/copies/codecs.hpp"

#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/shared_library.hpp"
#include "base/units.hpp"

namespace forebay {
namespace {

bool starts_like_zstd(std::string_view head) {
  // A frame, or one to skip, as pzstd writes first.
  return head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18");
}

bool starts_like_xz(std::string_view head) {
  return head.starts_with(
      "\xFD"
      "7zXZ");
}

// zlib and liblzma name these four alike.
template <class Stream, class Run>
auto run_on(Stream& stream, Bytes& input, std::span<std::byte>& output, Run run) {
  stream.next_in = reinterpret_cast<const unsigned char*>(input.data());
  stream.avail_in = static_cast<unsigned>(std::min(input.size(), kGiB));
  stream.next_out = reinterpret_cast<unsigned char*>(output.data());
  stream.avail_out = static_cast<unsigned>(std::min(output.size(), kGiB));
  const auto status = run();
  input = input.subspan(reinterpret_cast<const std::byte*>(stream.next_in) - input.data());
  output = output.subspan(reinterpret_cast<std::byte*>(stream.next_out) - output.data());
  return status;
}

class Gzip final : public Decompressor {
 public:
  Gzip() {
    constexpr int kEitherHeader = 32;
    if (::inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { ::inflateEnd(&stream_); }

  const char* advance(Bytes& input, std::span<std::byte>& output) override {
    skip_padding(input);
    if (is_between_streams_ && input.empty()) return nullptr;
    const int status =
        run_on(stream_, input, output, [&] { return ::inflate(&stream_, Z_NO_FLUSH); });
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      return stream_.msg != nullptr ? stream_.msg : ::zError(status);
    is_between_streams_ = status == Z_STREAM_END;
    if (is_between_streams_) ::inflateReset(&stream_);
    return nullptr;
  }

 private:
  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  Zstd() {
    // `zstd --long=31` is how some of the largest corpora are packed.
    constexpr int kLongestWindowLog = 31;
    if (!stream_) throw std::bad_alloc();
    FOREBAY_SYMBOL(library_, ZSTD_DCtx_setParameter)
    (stream_.get(), ZSTD_d_windowLogMax, kLongestWindowLog);
  }

  const char* advance(Bytes& input, std::span<std::byte>& output) override {
    skip_padding(input);
    if (is_between_streams_ && input.empty()) return nullptr;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = decompress_(stream_.get(), &out, &in);
    input = input.subspan(in.pos);
    output = output.subspan(out.pos);
    is_between_streams_ = status == 0;
    return is_error_(status) != 0 ? FOREBAY_SYMBOL(library_, ZSTD_getErrorName)(status) : nullptr;
  }

 private:
  SharedLibrary library_{"libzstd.so.1", "libzstd1"};
  decltype(&ZSTD_decompressStream) decompress_ = FOREBAY_SYMBOL(library_, ZSTD_decompressStream);
  decltype(&ZSTD_isError) is_error_ = FOREBAY_SYMBOL(library_, ZSTD_isError);
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream_{
      FOREBAY_SYMBOL(library_, ZSTD_createDCtx)(), FOREBAY_SYMBOL(library_, ZSTD_freeDCtx)};
};

class Xz final : public Decompressor {
 public:
  Xz() { start(); }
  Xz(const Xz&) = delete;
  Xz& operator=(const Xz&) = delete;
  ~Xz() override { end_(&stream_); }

  const char* advance(Bytes& input, std::span<std::byte>& output) override {
    skip_padding(input);
    if (is_between_streams_ && input.empty()) return nullptr;
    const lzma_ret status =
        run_on(stream_, input, output, [&] { return code_(&stream_, LZMA_RUN); });
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    is_between_streams_ = status == LZMA_STREAM_END;
    if (is_between_streams_) start();
    return status == LZMA_OK || status == LZMA_BUF_ERROR || is_between_streams_
               ? nullptr
               : "it fails xz's checks";
  }

 private:
  void start() {
    if (FOREBAY_SYMBOL(library_, lzma_stream_decoder)(&stream_, 2 * kGiB, 0) != LZMA_OK)
      throw std::bad_alloc();
  }

  SharedLibrary library_{"liblzma.so.5", "liblzma5"};
  decltype(&lzma_code) code_ = FOREBAY_SYMBOL(library_, lzma_code);
  decltype(&lzma_end) end_ = FOREBAY_SYMBOL(library_, lzma_end);
  lzma_stream stream_{};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_file(std::string_view head) {
  if (starts_like_zstd(head)) return std::make_unique<Zstd>();
  if (starts_like_xz(head)) return std::make_unique<Xz>();
  return std::make_unique<Gzip>();
}

bool starts_like_zstd_or_xz(std::string_view head) {
  return starts_like_zstd(head) || starts_like_xz(head);
}

std::optional<std::string> inflate_head(std::string_view head) {
  const std::unique_ptr<Decompressor> decompressor = Decompressor::for_file(head);
  std::string start(kPageBytes, '\0');
  Bytes input = as_bytes(head);
  std::span output = std::as_writable_bytes(std::span(start));
  const char* trouble = nullptr;
  while (trouble == nullptr && !input.empty() && !output.empty())
    trouble = decompressor->advance(input, output);
  start.resize(start.size() - output.size());
  // zlib's header is only two bytes, and text may start with the same two.
  const bool has_magic = head.starts_with("\x1F\x8B\x08") || starts_like_zstd_or_xz(head);
  const bool has_shown_it =
      trouble == nullptr && (start.size() >= kPageBytes / 2 || decompressor->is_between_streams());
  if (!has_magic && !has_shown_it) return std::nullopt;
  return start;
}

}  // namespace forebay
