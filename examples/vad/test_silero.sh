#!/usr/bin/env bash
# The script behind ./run peers vad. Takes the build directory, then arguments for pytest. It installs
# into the build directory, not into PEERS_PREFIX, which has NumPy and PyTorch.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build_dir=$(realpath -m "$1")
shift

python=$PEERS_PREFIX/bin/python
export PYTHONPATH=$build_dir/python
export VAD_PROGRAM=$build_dir/examples/vad/vad
export VAD_WEIGHTS=$PYTHONPATH/silero_vad/data/silero_vad_16k.safetensors

pip_install() {
  "$python" -m pip install --quiet --root-user-action ignore --upgrade --target "$PYTHONPATH" "$@" >&2
}

if [[ ! -e $VAD_WEIGHTS ]]; then
  pip_install pytest cffi safetensors
  pip_install --no-deps soundfile silero-vad==6.3
fi
exec "$python" -m pytest -o cache_dir="$build_dir/pytest" "$here/test_silero.py" "$@"
