"""A real Caffe 1.0, under the shim and with the layer."""

import pytest

from rig import datasets, real_caffe
from rig.real_caffe import LENET, PERCEPTRON, mnist_net, train

TESTING = "test_iter: 3 test_interval: 20"
SMALL = {"block_size": "64K", "dram": "2M", "cache_size": "1M"}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Those for LeNet are short, so that it goes round them several times."""
    directory = tmp_path_factory.mktemp("sets")
    images = list(datasets.fashion_mnist())
    for name, values in {
        "short": images[:1500],
        "short test": images[-250:],
        "shuffled": images,
        "sorted": datasets.sorted_set(),
        "test": datasets.fashion_mnist(part="t10k"),
    }.items():
        datasets.write_lmdb(directory / name, values)
    return directory


def lenet(sets, launcher=(), settings=None):
    return train(
        mnist_net(LENET, sets / "short", sets / "short test", settings), 60, 1, launcher, TESTING
    )


@pytest.fixture(scope="module")
def stock_losses(sets):
    losses = lenet(sets).losses
    assert len(set(losses)) > 60
    return losses


@pytest.fixture
def with_layer(run):
    return ["env", f"LD_PRELOAD={run.forebay.library('caffe')}"]


@pytest.mark.parametrize("strategy", ["auto", "sliding", "fixed", "none"])
def test_the_shim_changes_no_loss(run, sets, stock_losses, evict, strategy):
    evict(sets)
    launcher = run.launcher(sets / "short", sets / "short test", strategy=strategy, **SMALL)
    assert lenet(sets, launcher).losses == stock_losses
    report = run.last_report()
    assert report["passed_bytes"] < report["bytes"] / 2


def test_the_layer_in_stored_order_changes_no_loss(sets, stock_losses, with_layer):
    assert lenet(sets, with_layer, {"order": "stored"}).losses == stock_losses


@pytest.mark.parametrize("order", ["sub-dataset", "balanced"])
def test_the_layer_and_the_shim_shuffle_alike_and_leave_the_test_set_alone(
    run, sets, stock_losses, with_layer, order
):
    options = {"block_size": "64K", "sub_dataset_size": "256K", "repeat": 2, "seed": 3}
    options |= {"order": order} | ({"class_weights": "3:2"} if order == "balanced" else {})
    variables = [f"FOREBAY_{name.upper()}={value}" for name, value in options.items()]
    by_layer = lenet(sets, [*with_layer, *variables], {}).losses
    by_shim = lenet(sets, run.launcher(sets / "short", sets / "short test", **options)).losses
    assert by_layer == by_shim != stock_losses


def test_the_shim_lets_stock_caffe_learn_from_sorted_data(run, sets):
    steps = 4 * 60_000 // 64

    def accuracy(name, launcher=()):
        net = mnist_net(PERCEPTRON, sets / name, sets / "test")
        return train(net, steps, steps, launcher, f"test_iter: 100 test_interval: {steps}").accuracy

    shim = run.launcher(
        sets / "sorted",
        order="sub-dataset",
        block_size="80K",
        sub_dataset_size="2400K",
        cache_size="30M",
    )
    shuffled = accuracy("shuffled")
    assert accuracy("sorted") < shuffled - 20
    assert accuracy("sorted", shim) > shuffled - 1


def test_the_layer_crops_mirrors_and_decodes_as_data_does(run, work, with_layer):
    code = (
        "import numpy as np; from PIL import Image\n"
        "for i in range(40):\n"
        "    pixels = np.random.randint(0, 256, (200 + i, 260 - i, 3), np.uint8)\n"
        "    Image.fromarray(pixels).save('%d.jpg' % i)"
    )
    run.plain(real_caffe.PREFIX / "bin/python", "-c", code)
    (work / "list").write_text("".join(f"{i}.jpg {i}\n" for i in range(40)))
    tool = real_caffe.PREFIX / "bin/convert_imageset"
    run.plain(tool, "-logtostderr", "-encoded", "./", "list", "db")
    run.plain(tool, "-logtostderr", "-encoded", "-backend=leveldb", "./", "list", "level")
    stock = train(real_caffe.hungry_net(work / "db"), 5, 1).losses
    for source in ["db", "level"]:
        net = real_caffe.hungry_net(work / source, {"order": "stored"})
        assert train(net, 5, 1, with_layer).losses == stock


@pytest.mark.parametrize("kind", ["png", "jpg"])
def test_the_layer_decodes_a_list_of_images_as_caffe_would(run, work, with_layer, kind):
    """That process has a libjpeg and a libpng of its own."""
    code = (
        "import numpy as np; from PIL import Image\n"
        "for i in range(40):\n"
        "    grey = np.random.randint(0, 256, (200, 210), np.uint8)\n"
        f"    pixels = grey if '{kind}' == 'jpg' else np.dstack([grey, grey // 2, ~grey])\n"
        f"    Image.fromarray(pixels).save('%d.{kind}' % i)"
    )
    run.plain(real_caffe.PREFIX / "bin/python", "-c", code)
    (work / "list").write_text("".join(f"{i}.{kind} {i}\n" for i in range(40)))
    run.plain(real_caffe.PREFIX / "bin/convert_imageset", "-logtostderr", "./", "list", "db")
    stock = train(real_caffe.hungry_net(work / "db"), 5, 1).losses
    for source, asking in [("list", {"decode": "true"}), ("db", {"image_size": "200x210"})]:
        net = real_caffe.hungry_net(work / source, {"order": "stored"} | asking)
        assert train(net, 5, 1, with_layer).losses == stock


CHECK_VIEWS_AND_MASKS = """
import os, caffe, numpy as np
from PIL import Image
os.makedirs("pets/images"), os.makedirs("pets/masks")
for i in range(6):
    classes = np.random.randint(0, 21, (40, 50), np.uint8)
    Image.fromarray(classes).save("pets/masks/%d.png" % i)
    Image.fromarray(np.dstack([classes, classes + 50, classes * 9])).save("pets/images/%d.png" % i)
net = caffe.Net("net", caffe.TRAIN)
blobs = net.forward()
images, masks = blobs["data"], blobs["label"]
assert images.shape == (4, 6, 16, 16) and masks.shape == (4, 2, 16, 16)
assert (images[:, 2::3] == masks).all() and (images[:, ::3] == 9 * masks).all()
assert (masks[:, 0] != masks[:, 1]).mean() > 0.5
"""


def test_the_layer_stacks_views_and_gives_masks_for_labels(run, work, with_layer):
    settings = {"image_size": 16, "crop": "random", "flip": "true", "interpolation": "nearest"}
    settings |= {"views": 2, "masks": "masks"}
    (work / "net").write_text(real_caffe.data_layer(work / "pets", 4, "", "TRAIN", settings))
    run.plain(*with_layer, real_caffe.PREFIX / "bin/python", "-c", CHECK_VIEWS_AND_MASKS)


@pytest.mark.parametrize("solvers", [1, 3])
def test_each_solver_gets_what_data_would_give_it(run, sets, solvers):
    """That program has the layer compiled in, as a Caffe tree would."""
    result = run.plain(
        run.forebay.command.with_name("caffe_solvers"),
        sets / "short test",
        solvers,
        GLOG_minloglevel=1,
    )
    labels = {}
    for line in result.out.splitlines():
        kind, phase, rank, *values = line.split()
        labels.setdefault(kind, {})[phase, rank] = values
    assert labels["ForebayData"] == labels["Data"]
    assert len({tuple(labels["Data"]["TRAIN", str(rank)]) for rank in range(solvers)}) == solvers


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("absent", {}, "absent: cannot open it"),
        ("short", {"cache_sise": 1}, "there is no option 'cache_sise'"),
        ("short", {"masks": "label"}, "would move images without their masks"),
        ("short", {"views": "image_size=200; image_size=96"}, "views differ in size"),
        ("short", {"batch-size": 1}, "Caffe decides `batch_size`"),
    ],
)
def test_the_layers_errors_name_it_and_the_cause(sets, with_layer, source, settings, message):
    with pytest.raises(RuntimeError, match=f"ForebayData layer 'data': .*{message}"):
        train(real_caffe.hungry_net(sets / source, settings), 1, 1, with_layer)
