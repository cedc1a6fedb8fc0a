"""The races on what people run. Each module has a workload's data, storage and entrants."""

from race.workloads import jpegs, mlperf, parquet, tokens

WORKLOADS = {
    "jpegs": jpegs.WORKLOAD,
    "parquet": parquet.WORKLOAD,
    "tokens": tokens.WORKLOAD,
    "mlperf": mlperf.WORKLOAD,
}
