# shellcheck shell=bash disable=SC2034
# Building for WebAssembly with Debian's Emscripten, and running under node. Source apt.sh first.

emscripten_link_flags=(-sNODERAWFS -sALLOW_MEMORY_GROWTH -sEXIT_RUNTIME)
# This Emscripten's loader takes fetch() for a sign of a browser.
node=(node --no-experimental-fetch)

set_up_emscripten() {
  apt_install emscripten
  export NODE_PATH=/usr/share/nodejs${NODE_PATH:+:$NODE_PATH}
}
