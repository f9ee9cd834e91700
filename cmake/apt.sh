# shellcheck shell=bash
# Package installation, shared by ./run and .ci/run.

has() { command -v "$1" >/dev/null; }

# Runs apt-get in the C locale, and again for up to ten minutes while another process holds a lock.
# apt's own DPkg::Lock::Timeout does not cover the locks on its lists and its downloads.
wait_for_apt() {
  local output deadline=$((SECONDS + 600)) notice="Waiting for another process to release apt's lock"
  until output=$("$@" 2>&1); do
    if [[ $output != *"Could not get lock"* ]] || ((SECONDS >= deadline)); then
      echo "$output" >&2
      return 1
    fi
    [[ -z $notice ]] || echo "$notice"
    notice=
    sleep 1
  done
}

# Installs those of the given Debian packages that are missing. Fails where apt cannot.
apt_install() {
  has apt-get || return 1
  local package missing=() apt=(env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing with apt: ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One unreachable source fails the update, although the others may have all that is needed.
  wait_for_apt "${apt[@]}" update || true
  wait_for_apt "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}
