// The ForebayData layer: Caffe's Data layer, with its records from Forebay. Unless Forebay is told
// to decode the images, Caffe itself parses and transforms the records, so in stored order the
// blobs are the same to the bit. C++11, as Caffe is.

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "forebay_dialect.hpp"
#include "forebay_feed.hpp"
#include "forebay_pixels.hpp"

namespace forebay_caffe {
namespace {

// Empty if `param_str` does not set it.
std::string setting_of(const caffe::LayerParameter& layer, const std::string& name) {
  std::string value;
  for (auto setting : parse_settings(settings_of(layer))) {
    std::replace(setting.first.begin(), setting.first.end(), '-', '_');
    if (setting.first == name) value = setting.second;
  }
  return value;
}

// Whether Forebay, and not Caffe, is to decode the images.
bool decodes(const caffe::LayerParameter& layer) {
  for (const char* const name : {"image_size", "pad", "views", "masks"}) {
    if (!setting_of(layer, name).empty()) return true;
  }
  const std::string asked = setting_of(layer, "decode");
  return asked == "true" || asked == "yes" || asked == "1";
}

Feed::Request request_for(const caffe::LayerParameter& layer, caffe::Phase phase) {
  const caffe::DataParameter& data = layer.data_param();
  const Ranks ranks = ranks_in(phase);
  if (data.source().empty() || data.batch_size() == 0)
    throw std::runtime_error("data_param needs a source and a batch_size");
  const caffe::TransformationParameter& transform = layer.transform_param();
  if (!setting_of(layer, "masks").empty() && (transform.crop_size() > 0 || transform.mirror()))
    throw std::runtime_error(
        "transform_param would move images without their masks; crop and flip in param_str");
  // Whatever the variables say of the training set, a test set keeps its order.
  Settings settings = phase == caffe::TEST
                          ? Settings{{"order", "stored"}, {"repeat", "1"}, {"class_weights", ""}}
                          : Settings{};
  // As OpenCV decodes them, which mean files and trained nets expect.
  if (decodes(layer)) settings.emplace_back("channels", "bgr");
  Settings fixed{{"batch_size", std::to_string(std::uint64_t{data.batch_size()} * ranks.count)},
                 {"drop_last", "false"},
                 {"rank", "0"},
                 {"world_size", "1"},
                 {"lanes", "1"},
                 {"device", "cpu"},
                 {"raw", decodes(layer) ? "false" : "true"}};
  if (decodes(layer))
    fixed.insert(fixed.end(), {{"mean", ""}, {"std", ""}, {"dtype", "uint8"}, {"layout", "chw"}});
  for (auto setting : parse_settings(settings_of(layer))) {
    std::replace(setting.first.begin(), setting.first.end(), '-', '_');
    for (const auto& own : fixed) {
      if (own.first == setting.first)
        throw std::runtime_error("param_str: Caffe decides `" + own.first + "`; leave it out");
    }
    settings.push_back(setting);
  }
  settings.insert(settings.end(), fixed.begin(), fixed.end());

  const bool shares = ranks.count > 1 && ranks.in_one_process;
  const std::string group = shares ? std::to_string(ranks.count) + layer.SerializeAsString() : "";
  return {data.source(), settings, ranks.rank,
          ranks.count,   group,    std::uint64_t{data.prefetch() + 2} * data.batch_size()};
}

}  // namespace

template <typename Dtype>
class ForebayDataLayer : public PrefetchingLayer<Dtype> {
 public:
  using Blobs = std::vector<caffe::Blob<Dtype>*>;

  explicit ForebayDataLayer(const caffe::LayerParameter& layer) : PrefetchingLayer<Dtype>(layer) {}
  ForebayDataLayer(const ForebayDataLayer&) = delete;
  ForebayDataLayer& operator=(const ForebayDataLayer&) = delete;
  ~ForebayDataLayer() override { this->StopInternalThread(); }

  const char* type() const override { return "ForebayData"; }
  int ExactNumBottomBlobs() const override { return 0; }
  int MinTopBlobs() const override { return 1; }
  int MaxTopBlobs() const override { return 2; }

  void DataLayerSetUp(const Blobs& /*bottom*/, const Blobs& top) override {
    or_die([&] {
      const Feed::Request request = request_for(this->layer_param_, this->phase_);
      rank_ = request.rank;
      decodes_ = decodes(this->layer_param_);
      mask_names_ = setting_of(this->layer_param_, "masks");
      feed_ = Feed::join(request);
      parse(feed_->peek(rank_));
    });
    shape_like_datum(*top[0], this->output_labels_ ? top[1] : nullptr);
    for (const auto& entry : this->prefetch_) shape_like_datum(batch_of(entry));
  }

 protected:
  void load_batch(caffe::Batch<Dtype>* batch) override {
    for (int item = 0; item < batch_size(); ++item) {
      or_die([&] { parse(feed_->take(rank_)); });
      // With a batch of one, records may differ in shape.
      if (item == 0) shape_like_datum(*batch);
      this->transformed_data_.set_cpu_data(batch->data_.mutable_cpu_data() +
                                           batch->data_.offset(item));
      this->data_transformer_->Transform(datum_, &this->transformed_data_);
      if (!this->output_labels_) continue;
      CHECK_EQ(labels_.size(), batch->label_.count(1)) << "The masks differ in their channels";
      std::copy(labels_.begin(), labels_.end(),
                batch->label_.mutable_cpu_data() + labels_.size() * item);
    }
  }

 private:
  int batch_size() const { return static_cast<int>(this->layer_param_.data_param().batch_size()); }

  // Caffe's way with errors.
  template <class Action>
  void or_die(Action action) const {
    try {
      action();
    } catch (const std::runtime_error& error) {
      LOG(FATAL) << "ForebayData layer '" << this->layer_param_.name() << "': " << error.what();
    }
  }

  void parse(const Feed::Record& record) {
    if (decodes_) {
      take_image(record, datum_);
    } else if (record.size > INT_MAX ||
               !datum_.ParseFromArray(record.data, static_cast<int>(record.size))) {
      throw std::runtime_error(this->layer_param_.data_param().source() + ": record " +
                               std::to_string(record.id) +
                               " is not a Datum; write the database with Caffe's tools");
    }
    if (!this->output_labels_) return;
    if (!mask_names_.empty()) return take_masks(record, mask_names_, labels_);
    labels_.assign(1, decodes_ ? label_of(record) : datum_.label());
  }

  void shape_like_datum(caffe::Blob<Dtype>& data, caffe::Blob<Dtype>* labels) {
    std::vector<int> shape = this->data_transformer_->InferBlobShape(datum_);
    this->transformed_data_.Reshape(shape);
    shape[0] = batch_size();
    data.Reshape(shape);
    if (labels == nullptr) return;
    shape[1] = static_cast<int>(labels_.size()) / (shape[2] * shape[3]);
    shape.resize(mask_names_.empty() ? 1 : 4);
    labels->Reshape(shape);
  }
  void shape_like_datum(caffe::Batch<Dtype>& batch) {
    shape_like_datum(batch.data_, this->output_labels_ ? &batch.label_ : nullptr);
  }

  std::shared_ptr<Feed> feed_;
  unsigned rank_ = 0;
  bool decodes_ = false;
  std::string mask_names_;
  // The latest record, and its label or its masks; kept, so that their memory is.
  caffe::Datum datum_;
  std::vector<double> labels_;
};

}  // namespace forebay_caffe

namespace caffe {

using forebay_caffe::ForebayDataLayer;
REGISTER_LAYER_CLASS(ForebayData);

}  // namespace caffe
