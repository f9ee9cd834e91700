# shellcheck shell=bash
# The environment that holds the frameworks which rnnkit is compared with. Source this file.

# Takes a directory, then packages. Installs them there from conda-forge, unless that is done.
conda_environment() {
  local prefix=$1 tool
  shift
  [[ -x $prefix/bin/python ]] && return
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
      return
    fi
  done
  echo "The other frameworks come from conda-forge. Install micromamba, mamba or conda" \
    "(https://mamba.readthedocs.io), or set PEERS_PREFIX to an environment with: $*" >&2
  return 1
}

# Takes an environment, then packages. Has pip install their newest releases there, in place of any
# others, unless that is done. Delete the environment's rnnkit-wheels file to upgrade them again.
newest_wheels() {
  local python=$1/bin/python record=$1/rnnkit-wheels
  shift
  [[ -e $record && $(<"$record") == "$*" ]] && return
  "$python" -m pip install --quiet --root-user-action ignore --upgrade "$@" >&2 || return
  echo "$*" >"$record"
}

# Takes the build directory. Sets PEERS_PREFIX, unless it is set, and makes the environment there.
# ONNX Runtime and OpenVINO are their makers' own builds; ml_dtypes gives NumPy bfloat16.
peers_environment() {
  PEERS_PREFIX=$(realpath -m "${PEERS_PREFIX:-${1:-${BUILD_DIR:-build}}/peers}")
  conda_environment "$PEERS_PREFIX" \
    python=3.11 pip pytorch-cpu onnx keras onednn numpy matplotlib-base || return
  # Both would otherwise report their use over the network.
  export ORT_DISABLE_TELEMETRY=1 OPENVINO_TELEMETRY_OPTOUT=1
  newest_wheels "$PEERS_PREFIX" onnxruntime openvino ml_dtypes
}
