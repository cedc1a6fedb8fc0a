#pragma once

#include <string>
#include <vector>

#include "caffe/layer_factory.hpp"
#include "caffe/layers/base_data_layer.hpp"

// All that the layer uses of Caffe where its derivatives differ. This is BVLC Caffe 1.0.
namespace forebay_caffe {

template <typename Dtype>
using PrefetchingLayer = caffe::BasePrefetchingDataLayer<Dtype>;

// The solvers that share an epoch's records.
struct Ranks {
  unsigned rank;
  unsigned count;
  bool in_one_process;
};

inline Ranks ranks_in(caffe::Phase phase) {
  // Only the first solver tests.
  if (phase == caffe::TEST) return {0, 1, false};
  return {static_cast<unsigned>(caffe::Caffe::solver_rank()),
          static_cast<unsigned>(caffe::Caffe::solver_count()), !caffe::Caffe::multiprocess()};
}

inline const std::string& settings_of(const caffe::LayerParameter& layer) {
  return layer.python_param().param_str();
}

// What the prefetch thread fills, given the layer's own list of it.
template <typename Dtype>
caffe::Batch<Dtype>& batch_of(const boost::shared_ptr<caffe::Batch<Dtype>>& entry) {
  return *entry;
}

}  // namespace forebay_caffe
