#!/usr/bin/env bash
# Records what the other frameworks compute, then replays it. `./run peers` builds what this needs,
# and calls it with the build directory; --fixtures also rewrites the committed fixtures.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build_dir=$1
fresh=$build_dir/tests/peers/cases
# shellcheck source=cmake/peers.sh
source "$here/../../cmake/peers.sh"
peers_environment "$build_dir"
export KERAS_BACKEND=torch ONEDNN_LAYER=$build_dir/tests/peers/onednn_layer

# The authors' own sLSTM and SRU. They would otherwise bring in a second PyTorch or GPU libraries.
"$PEERS_PREFIX/bin/python" -m pip install --quiet --root-user-action ignore --no-deps \
  flashrnn==1.0.8 sru==2.6.0 einops ninja packaging setuptools
# sru compiles an extension when it is imported, and needs ninja for that.
export PATH=$PATH:$PEERS_PREFIX/bin TORCH_EXTENSIONS_DIR=$build_dir/torch-extensions

# MXNet 1.9 needs an old NumPy, so it has an environment of its own.
mxnet=${MXNET_PREFIX:-$build_dir/peers-mxnet}
if ! conda_environment "$mxnet" python=3.9 pip 'numpy<1.24' ||
  ! "$mxnet/bin/python" -m pip install --quiet mxnet==1.9.1; then
  mxnet=
fi

# Takes the directory to write, then flags for the scripts.
record() {
  local peer
  for peer in pytorch onnxruntime keras onednn flashrnn sru; do
    "$PEERS_PREFIX/bin/python" "$here/record_$peer.py" "$@"
  done
  [[ -z $mxnet ]] || "$mxnet/bin/python" "$here/record_mxnet.py" "$@"
}

[[ ${2:-} != --fixtures ]] || record "$here/fixtures" --small
rm -f "$fresh"/*.jsonl
record "$fresh"
"$PEERS_PREFIX/bin/python" "$here/record_onnx_backend.py" "$fresh"
RNNKIT_PEER_CASES=$fresh "$build_dir/tests/peers/rnnkit_peers_test" --gtest_brief=1
[[ -n $mxnet ]] || echo "MXNet 1.9.1 does not install here, so it was not compared." >&2
