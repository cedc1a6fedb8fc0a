"""Pins what programs may rely on. Python's names are pinned in frontends/python/test_torch.py."""

import re

import rig
from surface import check


def test_exported_symbols(run):
    library = next(run.forebay.command.parents[1].glob("lib*/libforebay.so"))
    listing = run.plain("nm", "--dynamic", "--demangle", "--defined-only", library).out
    # Parameters are left out, since each standard library spells them in its own way.
    names = (line.split(maxsplit=2)[2] for line in listing.splitlines())
    check("symbols.txt", {re.sub(r"(\[abi:\w+\])?\(.*", "", name) for name in names})


def test_commands_and_flags(run):
    def flags_of(command):
        text = run.plain(run.forebay.command, command, "--help").out
        return set(re.findall(r"^  (?:-\w \[ )?(--[a-z-]+)", text, re.MULTILINE))

    usage = run.plain(run.forebay.command, "--help").out
    flags = {
        name: flags_of(name) for name in re.findall(r"^  ([a-z][a-z-]+)  ", usage, re.MULTILINE)
    }
    takers = ["info", "index", "plan", "read", "warm", "convert", "run"]
    loaders = set.intersection(*(flags[command] for command in takers))
    own = {name: each - loaders if name in takers else each for name, each in flags.items()}
    check("loader_options.txt", loaders)
    check("flags.txt", {f"{command} {flag}" for command, each in own.items() for flag in each})


def keys_of(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    if isinstance(value, dict) and value:
        return {key for name, item in value.items() for key in keys_of(item, f"{path}.{name}")}
    return {path}


def test_json_keys(run, make_lmdb, work):
    database = make_lmdb("source/db", 300, 5000)
    options = {"cache": run.cache, "cache_size": "700K", "block_size": "64K", "tier": "emulated"}
    report = run.forebay.report
    reports = {
        "info": report("info", database, **options),
        "index": report("index", database, **options, index=work / "index"),
        "plan": report("plan", database, **options, disk_profile="hdd"),
        "read": report("read", database, **options, epochs=2, disk_rate="150MB"),
        "warm": report("warm", database, **options),
        "convert": report("convert", database, work / "copy", to="lmdb"),
        "run": run.shim(database, "cksum", database / "data.mdb").report,
        "cache": report("cache", "clear", cache=work) | report("cache", "ls", cache=run.cache),
        "doctor": report("doctor"),
    }
    with run.forebay.emulated_disk(work / "source", work / "mount", 0) as mount:
        reports["emulate-disk"] = rig.disk_counters(mount)
    for each in reports.values():  # Whether these lists are empty depends on the machine.
        each |= {name: None for name in ["notes", "gpus", "io"] if name in each}
    check("json_keys.txt", {key for name, each in reports.items() for key in keys_of(each, name)})
