"""Small datasets under the names that the manual's pages on the Hub's data use."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig import hub_files


def write(work, image):
    table = hub_files.image_table([image] * 20, [0, 1] * 10, ["pie", "soup"])
    hub_files.write_images(table, work / "food101/data", "plain")
    hub_files.write_megatron(work / "web", [np.arange(2049 * 48)], "uint16")
    pq.write_table(pa.table({"input_ids": [np.arange(2049 * 16)]}), work / "code.parquet")
