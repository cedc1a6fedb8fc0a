// RecordIO, of MXNet's images or SageMaker's Records. The parts are the .idx, and the records.

#include "formats/recordio/framing.hpp"
#include "formats/recordio/sagemaker_record.hpp"
#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

std::vector<Parts> recordio_seeds() {
  using namespace sagemaker;
  using test::field;
  using test::map_entry;
  using test::recordio_part;
  const std::string image = test::stored<recordio::ImageHeader>({{0, 1, 7, 0}}) + "JPEG";
  const std::string labelled = test::stored<recordio::ImageHeader>({{1, 0, 8, 0}}) + "fourJPEG";

  const std::string two = field(kValues, test::stored<float>({1, 2}));
  const std::string label =
      map_entry(kLabels, "values", field(kFloat32Tensor, field(kValues, test::stored<float>({1}))));
  const std::string dense =
      map_entry(kFeatures, "values", field(kFloat32Tensor, two + field(kShape, "\1\2"))) + label;
  const std::string sparse =
      map_entry(kFeatures, "values",
                field(kFloat32Tensor, two + field(kKeys, "\3\5") + field(kShape, "\7"))) +
      label;
  const std::string others =
      map_entry(kFeatures, "a", field(kFloat64Tensor, two)) +
      map_entry(kFeatures, "b", field(kInt32Tensor, field(kValues, "\1\2\3"))) +
      map_entry(kFeatures, "data", field(kStrings, field(kValues, "x") + field(kValues, "yz")));
  const auto in_parts = [](const std::string& data) {
    return recordio_part(1, data.substr(0, 8)) + recordio_part(2, data.substr(8, 8)) +
           recordio_part(3, data.substr(16));
  };
  return {{reading(kBalanced), "0\t0\n1\t36\n", image, image},
          {reading(kSkip | kShards, "ignore=id"), "", image, labelled, image},
          {reading(kVerbatim | kSkip), "", in_parts(image), test::recordio_record(image)},
          {reading(kBalanced), "", dense, sparse},
          {reading(kSkip, "format=recordio-protobuf"), "", dense, others, sparse},
          {reading(kVerbatim), "", in_parts(dense), in_parts(others)}};
}

void run_recordio(const Parts& parts) {
  Files files = shards_of(parts, 2, ".rec", test::recordio_record);
  if (!part(parts, 1).empty()) files["a.idx"] = parts[1];
  read_dataset(parts, files, has(parts, kShards) ? "" : "a.rec");
}

}  // namespace

const Target kRecordIo{"recordio", recordio_seeds, run_recordio};

}  // namespace forebay::fuzz
