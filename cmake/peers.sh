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

# Takes the build directory. Sets PEERS_PREFIX, unless it is set, and makes the environment there.
peers_environment() {
  PEERS_PREFIX=$(realpath -m "${PEERS_PREFIX:-${1:-${BUILD_DIR:-build}}/peers}")
  conda_environment "$PEERS_PREFIX" \
    python=3.11 pytorch-cpu onnxruntime onnx keras onednn numpy matplotlib-base
}
