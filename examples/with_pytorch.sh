#!/usr/bin/env bash
# The script behind ./run pytorch. Takes the build directory, then test or speed, then arguments for
# pytest or torch_speed.py. It installs into the build directory, not into PEERS_PREFIX.
set -euo pipefail
examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build_dir=$(realpath -m "$1") action=$2
shift 2

packages=$build_dir/python
python=$PEERS_PREFIX/bin/python
export PYTHONPATH=$packages

pip_install() {
  "$python" -m pip install --quiet --root-user-action ignore --upgrade --target "$packages" "$@" >&2
}

echo "Building the PyTorch extension; the first time takes a minute or two." >&2
pip_install --no-build-isolation --no-deps "$examples/pytorch"
[[ $action == test ]] ||
  exec "$python" "$examples/../bench/python/torch_speed.py" training --package rnnkit_torch "$@"

export VAD_PROGRAM=$build_dir/examples/vad/vad
export VAD_WEIGHTS=$packages/silero_vad/data/silero_vad_16k.safetensors
if [[ ! -e $VAD_WEIGHTS ]]; then
  pip_install pytest cffi safetensors
  pip_install --no-deps soundfile silero-vad==6.3  # The environment has NumPy and PyTorch.
fi
exec "$python" -m pytest -o cache_dir="$build_dir/pytest" \
  "$examples/pytorch/test_modules.py" "$examples/vad/test_silero.py" "$@"
