#pragma once

#include <string>
#include <vector>

#include "caffe/proto/caffe.pb.h"
#include "forebay_feed.hpp"

// A record that Forebay has decoded, in the forms that Caffe takes. Views lie one after another
// along the channels, as in Caffe's Siamese nets. All calls throw std::runtime_error.
namespace forebay_caffe {

void take_image(const Feed::Record& record, caffe::Datum& datum);
int label_of(const Feed::Record& record);
// `names` is the value of the option `masks`. Each mask gives whole planes of its image's size.
void take_masks(const Feed::Record& record, const std::string& names, std::vector<double>& values);

}  // namespace forebay_caffe
