/* Counts a dataset's labels, through the C API. */

#include <forebay/forebay.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostLabels = 65536 };

static void check(forebay_status status) {
  if (status == FOREBAY_OK) return;
  fprintf(stderr, "%s\n", forebay_error_message());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: count_labels DATASET\n");
    return 2;
  }
  forebay_options* options = NULL;
  forebay_loader* loader = NULL;
  check(forebay_options_from_environment(&options));
  check(forebay_options_set(options, "batch_size", "256"));
  check(forebay_options_set(options, "device", "cpu"));
  check(forebay_loader_create(argv[1], options, &loader));
  forebay_options_destroy(options);

  static long counts[kMostLabels];
  forebay_batch* batch = NULL;
  check(forebay_loader_start_epoch(loader, 0, NULL));
  while (check(forebay_loader_next(loader, &batch)), batch != NULL) {
    forebay_tensor labels;
    check(forebay_batch_field(batch, "label", &labels));
    for (size_t i = 0; i < forebay_batch_size(batch); ++i) {
      const int64_t label = ((const int64_t*)labels.data)[i];
      if (label >= 0 && label < kMostLabels) ++counts[label];
    }
    forebay_batch_destroy(batch);
  }
  forebay_loader_destroy(loader);

  for (int label = 0; label < kMostLabels; ++label) {
    if (counts[label] > 0) printf("label %d: %ld records\n", label, counts[label]);
  }
  return 0;
}
