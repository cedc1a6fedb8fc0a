#include "tests/support/format_files.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <protozero/pbf_writer.hpp>

#include "base/units.hpp"
#include "formats/crc32c.hpp"

namespace forebay::test {

std::vector<std::string> random_payloads(std::mt19937_64& random, std::size_t count,
                                         std::size_t limit) {
  std::vector<std::string> payloads(count);
  for (std::string& payload : payloads) payload = random_bytes(random, random() % limit);
  return payloads;
}

std::string recordio_part(std::uint32_t flag, const std::string& data) {
  std::string part =
      kRecordIoMagic +
      stored<std::uint32_t>({flag << 29U | static_cast<std::uint32_t>(data.size())}) + data;
  part.resize(round_up(part.size(), 4));
  return part;
}

std::string tfrecord(const std::string& data) {
  const auto with_crc = [](const std::string& bytes) {
    return bytes + stored<std::uint32_t>({masked(crc32c(as_bytes(bytes)))});
  };
  return with_crc(stored<std::uint64_t>({data.size()})) + with_crc(data);
}

std::string field(std::uint32_t tag, const std::string& content) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(tag, content);
  return message;
}

std::string map_entry(std::uint32_t tag, const std::string& key, const std::string& value) {
  return field(tag, field(1, key) + field(2, value));
}

std::string tar_member(const std::string& name, const std::string& data, char type) {
  std::string member(512, '\0');
  const auto set = [&](std::size_t at, const std::string& text) {
    member.replace(at, text.size(), text);
  };
  set(0, name);
  set(124, fmt::format("{:011o}", data.size()));
  set(148, std::string(8, ' ') + type);
  set(257, "ustar");
  unsigned sum = 0;
  for (const unsigned char byte : member) sum += byte;
  set(148, fmt::format("{:06o}", sum));
  member += data;
  member.resize(round_up(member.size(), 512));
  return member;
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                bool is_fortran) {
  std::string header = fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}", descr,
                                   is_fortran ? "True" : "False", shape);
  header.resize(round_up(header.size() + 13, 64) - 13, ' ');
  return std::string("\x93NUMPY\2\0", 8) +
         stored<std::uint32_t>({static_cast<std::uint32_t>(header.size() + 1)}) + header + '\n' +
         data;
}

std::string gzipped(const std::string& content) {
  const TempDirectory directory;
  gzFile file = ::gzopen((directory / "gz").c_str(), "wb1");
  EXPECT_EQ(::gzwrite(file, content.data(), static_cast<unsigned>(content.size())), content.size());
  ::gzclose(file);
  return read_file(directory / "gz");
}

}  // namespace forebay::test
