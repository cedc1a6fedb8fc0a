// Prints the labels that each of several solvers in one process gets from Data and from
// ForebayData.

#include <iostream>

#include "caffe/layer.hpp"
#include "caffe/layer_factory.hpp"

namespace {

constexpr int kSteps = 40;

struct Solver {
  boost::shared_ptr<caffe::Layer<double>> layer;
  caffe::Blob<double> data;
  caffe::Blob<double> labels;
  std::string seen;
};

void print_labels(const caffe::LayerParameter& layer, int count) {
  std::vector<Solver> solvers(count);
  caffe::Caffe::set_solver_count(count);
  for (int rank = 0; rank < count; ++rank) {
    Solver& solver = solvers[rank];
    caffe::Caffe::set_solver_rank(rank);
    solver.layer = caffe::LayerRegistry<double>::CreateLayer(layer);
    solver.layer->SetUp({}, {&solver.data, &solver.labels});
  }
  for (int step = 0; step < kSteps; ++step) {
    for (Solver& solver : solvers) {
      solver.layer->Forward({}, {&solver.data, &solver.labels});
      for (int i = 0; i < solver.labels.count(); ++i) {
        solver.seen += ' ' + std::to_string(solver.labels.cpu_data()[i]);
      }
    }
  }
  for (int rank = 0; rank < count; ++rank) {
    std::cout << layer.type() << ' ' << caffe::Phase_Name(layer.phase()) << ' ' << rank
              << solvers[rank].seen << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  caffe::LayerParameter layer;
  layer.mutable_data_param()->set_source(argv[1]);
  layer.mutable_data_param()->set_batch_size(7);
  layer.mutable_data_param()->set_backend(caffe::DataParameter::LMDB);
  layer.mutable_python_param()->set_param_str("order=stored");
  for (const char* const type : {"Data", "ForebayData"}) {
    for (const caffe::Phase phase : {caffe::TRAIN, caffe::TEST}) {
      layer.set_type(type);
      layer.set_phase(phase);
      print_labels(layer, std::atoi(argv[2]));
    }
  }
}
