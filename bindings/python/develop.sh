#!/usr/bin/env bash
# The script behind ./run python, and the comparisons that need the package. Takes the build
# directory, then an action:
#   test [ARGUMENT...]    test the package with the newest PyTorch; arguments go to pytest
#   oldest [ARGUMENT...]  likewise with the oldest, which comes from conda-forge
#   transformers [ARGUMENT...]  test the scans with the newest transformers, not the pinned one
#   scans [ARGUMENT...]   run bench/python/scan_speed.py
#   torch ARGUMENT...     run bench/python/torch_speed.py
#   onnx [ARGUMENT...]    run bench/python/onnx_models.py
# PACKAGE is what pip installs: by default this checkout, and in CI a git URL.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_dir=$(realpath -m "$1") action=$2
shift 2
# shellcheck source=cmake/peers.sh
source "$root/cmake/peers.sh"

tests=$root/bindings/python/tests
export ORT_DISABLE_TELEMETRY=1
pip_install() { "$python" -m pip install --quiet --root-user-action ignore "$@" >&2; }
run_tests() { "$python" -m pytest --quiet -o cache_dir="$build_dir/pytest" "$@"; }

if [[ $action == oldest ]]; then
  version=$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
  conda_environment "$build_dir/python-oldest" "python=$version" pip pytorch-cpu=2.10
  python=$build_dir/python-oldest/bin/python
else
  python=$build_dir/python-newest/bin/python
  [[ -x $python ]] || python3 -m venv "$build_dir/python-newest"
fi

pip_install "${PACKAGE:-$root}" pytest
if [[ $action == onnx ]]; then
  pip_install onnx onnxruntime huggingface_hub pillow
  # Only for their data files.
  pip_install --no-deps ddddocr==1.6.1 silero-vad==6.3 pyannote.audio==4.2.0
  exec "$python" "$root/bench/python/onnx_models.py" "$@"
fi
# In a new environment, this shows that the package needs nothing but NumPy.
[[ $action != test || $# -gt 0 ]] || run_tests "$tests"/test_{,scans_}numpy.py
pip_install --no-compile torch onnx onnxruntime onnxscript safetensors keras
pip_install --no-deps torchrecurrent==0.2.5 ncps==1.0.1 fla-core==0.6.2 mlstm-kernels==2.0.6
# fla imports Triton, which only PyPI's PyTorch brings along.
[[ $action != oldest ]] || pip_install --no-compile 'triton==3.6.*'
if [[ $action == transformers ]]; then
  pip_install --upgrade transformers einops
else
  pip_install --no-compile transformers==5.27.1 einops
fi
case $action in
  torch) "$python" "$root/bench/python/torch_speed.py" "$@" ;;
  scans) pip_install matplotlib && "$python" "$root/bench/python/scan_speed.py" "$@" ;;
  transformers) run_tests "$tests/test_transformers.py" "$tests/test_scans_peers.py" "$@" ;;
  *) run_tests "$tests" "$@" ;;
esac
