#!/usr/bin/env bash
# Installs a build, then uses the command and the library as the README says to.
set -euo pipefail
build=$1 compiler=$2
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME=$work/cache

cmake --install "$build" --prefix prefix >/dev/null
library=$(find "$PWD/prefix" -name libforebay.so)
"$root/experiments/datasets.py" fashion-mnist train_lmdb

prefix/bin/forebay info train_lmdb | grep -E '^records +60000$'

"$compiler" -std=c++20 -Wall -Wextra -Werror "$root/examples/count_labels.cpp" -o count_labels \
  -Iprefix/include -L"${library%/*}" -Wl,-rpath,"${library%/*}" -lforebay
# Fashion-MNIST has 6,000 images in each of its ten classes.
test "$(./count_labels train_lmdb | grep -cE '^label [0-9]: 6000 records$')" = 10

"$compiler" -x c -std=c99 -pedantic -Wall -Wextra -Werror "$root/examples/count_labels.c" -o in_c \
  -Iprefix/include -L"${library%/*}" -Wl,-rpath,"${library%/*}" -lforebay
test "$(./in_c train_lmdb)" = "$(./count_labels train_lmdb)"

# The command finds the shim, and the shim its engine.
prefix/bin/forebay run --data train_lmdb --cache tier -- cksum train_lmdb/data.mdb 2>&1 |
  grep -E ' 0 B left to the source$'

# Both find the CUDA plug-in, if it was built.
if [[ -n $(find prefix -name libforebay_cuda.so) ]]; then
  for said in "$(prefix/bin/forebay read train_lmdb --device cuda:999 2>&1 || true)" \
    "$(FOREBAY_DEVICE=cuda:999 ./count_labels train_lmdb 2>&1 || true)"; do
    [[ $said == *cuda:999:* && $said != *"without CUDA"* ]]
  done
fi

# The library exports its API and nothing else.
strays=$(nm -DC --defined-only "$library" |
  grep -vE ' (forebay_(batch|error|loader|options)_|forebay::(Batch|Epoch|Loader|Options|Size|Tensor)::|(vtable|typeinfo|typeinfo name) for forebay::\w*Error$)' || true)
[[ -z $strays ]] || { echo "also exported: $strays"; exit 1; }
