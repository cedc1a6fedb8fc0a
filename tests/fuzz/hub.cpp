// Parquet, Arrow, JSONL, MDS, ZIP, and files of tokens. After the options, the parts are a file's
// name and its content, and perhaps those of another.

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

std::string mds_shard() {
  const std::string columns =
      R"({"column_names":["a","b","c"],"column_encodings":["int","ndarray","pil"],)"
      R"("column_sizes":[8,null,null]})";
  const std::string sample = test::stored<std::uint32_t>({5, 14}) +
                             test::stored<std::int64_t>({7}) + "\x08\x04\x02xy" +
                             test::stored<std::uint32_t>({1, 1, 1}) + "Lp";
  const auto start = static_cast<std::uint32_t>(12 + columns.size());
  return test::stored<std::uint32_t>(
             {1, start, static_cast<std::uint32_t>(start + sample.size())}) +
         columns + sample;
}

std::string table_written_by(const std::string& call) {
  return written_by_python(
      "import pyarrow as pa, pyarrow.parquet as pq\n"
      "table = pa.table({'label': [1, 2], 'input_ids': [[1, 2, 3], None], 's': [{'t': 'x'}, "
      "{}]})\n" +
      call);
}

std::vector<Parts> hub_seeds() {
  const std::string parquet = table_written_by("pq.write_table(table, path, store_schema=False)");
  const std::string stream = table_written_by(
      "with pa.ipc.new_stream(path, table.schema) as out: out.write_table(table, 1)");
  const std::string zip = written_by_python(
      "import zipfile\n"
      "with zipfile.ZipFile(path, 'w') as out:\n"
      "  for n in [0, 8]: out.writestr(f'{n}/1.txt', 'x' * 40, n)");
  const std::string lines =
      "{\"label\": 1, \"a\": [[1.5], []], \"b\": [{\"c\": \"x\"}, null]}\r\n"
      "{\"label\": 2, \"a\": null, \"b\": [], \"d\": {\"e\": true}}\n";
  const std::string tokens = test::stored<std::uint16_t>({1, 2, 3, 4, 5});
  const std::string index = std::string("MMIDIDX\0\0", 9) + test::stored<std::uint64_t>({1}) +
                            '\x08' + test::stored<std::uint64_t>({2, 3}) +
                            test::stored<std::int32_t>({2, 3}) +
                            test::stored<std::int64_t>({0, 4, 0, 1, 2});
  std::string llmc = test::stored<std::int32_t>({20240520, 1, 5});
  llmc.resize(1024);
  return {
      {reading(kBalanced), "a.jsonl", lines},
      {reading(kSkip | kDeflate, "ignore=b"), "a.jsonl", lines, "b.jsonl", "{\"label\": \"x\"}\n{"},
      {reading(), "a.mds", mds_shard(), "b.mds", mds_shard()},
      {reading(), "a.mds", mds_shard(), "index.json",
       R"({"shards":[{"format":"mds","samples":1,"raw_data":{"basename":"a.mds"}}],"version":2})"},
      {reading(), "a.parquet", parquet},
      {reading(kSkip, "sequence-length=2"), "a.parquet", parquet},
      {reading(), "a.arrow", stream},
      {reading(0, "sequence-length=2"), "a.arrow", stream, "b.arrow", stream},
      {reading(), "a.zip", zip},
      {reading(), "a.bin", tokens, "a.idx", index},
      {reading(0, "sequence-length=2\nfields=tokens,boundaries"), "a.bin", tokens, "a.idx", index},
      {reading(0, "sequence-length=2"), "a.bin", llmc + tokens}};
}

void run_hub(const Parts& parts) {
  Files files;
  for (std::size_t name = 1; name + 1 < parts.size(); name += 2) {
    if (is_one_of(parts[name], {"a.jsonl", "b.jsonl", "a.mds", "b.mds", "index.json", "a.bin",
                                "a.idx", "a.parquet", "a.arrow", "b.arrow", "a.zip"}))
      files[parts[name]] = parts[name + 1];
  }
  read_dataset(parts, std::move(files));
}

}  // namespace

const Target kHub{"hub", hub_seeds, run_hub};

}  // namespace forebay::fuzz
