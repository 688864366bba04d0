# shellcheck shell=bash
# Finds or installs what ./x needs. Anything that is not a system package goes in the user's cache folder.

: "${here:?}" "${cache:?}"
wasm=wasm32-unknown-unknown
tools=$cache/test-tools

fail() {
  echo "x: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Takes PROGRAM:DEBIAN_PACKAGE pairs.
need_packages() {
  local pair missing=() sudo=()
  for pair; do has "${pair%:*}" || missing+=("${pair#*:}"); done
  ((${#missing[@]})) || return 0
  has apt-get || fail "Install these, by their Debian names, and run this again: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  echo "x: installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update --quiet
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet "${missing[@]}"
}

# Runs a command that fills a folder, unless the same command has filled it before.
provide() {
  local folder=$1
  shift
  [[ $(cat "$folder/.provided" 2>/dev/null) != "$*" ]] || return 0
  rm -rf "$folder"
  mkdir -p "$(dirname "$folder")"
  "$@" || return
  echo "$*" >"$folder/.provided"
}

conda_packages() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return
  "$conda" create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
}

rust_will_do() {
  local minor
  minor=$(rustc --version 2>/dev/null | cut -d. -f2) || return
  ((minor >= 95)) && [[ -d $(rustc --print target-libdir --target "$wasm") ]]
}

# The toolchain that is there, else the one from an earlier run, else rustup's target, else conda-forge's.
need_rust() {
  rust_will_do && return
  if [[ ! -e $cache/rust/.provided ]] && has rustup && timeout 30 rustup target add "$wasm" && rust_will_do; then
    return
  fi
  if has micromamba || has mamba || has conda; then
    provide "$cache/rust" conda_packages "$cache/rust" rust=1.96.0 "rust-std-$wasm=1.96.0"
    export PATH=$cache/rust/bin:$PATH
  fi
  rust_will_do || fail "Install Rust 1.95 or later from https://rustup.rs, then run: rustup target add $wasm"
}

python_packages() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "${@:2}"
}

python_source() { "$tools/python/bin/pip" install --quiet --no-deps --no-compile --target "$@"; }

# The second argument only makes a changed lock file install again.
browser_packages() { npm --prefix "$1" ci --no-audit --no-fund; }

# A system package of one of these servers would also start it.
own_or_condas() {
  if has "$1"; then
    rm -rf "${tools:?}/$1"
    install -D "$(command -v "$1")" "$tools/$1/bin/$1"
  else
    provide "$tools/$1" conda_packages "$tools/$1" "$1=$2" || fail "Install $1, or micromamba."
  fi
}

need_test_tools() {
  need_packages git:git git-lfs:git-lfs bwrap:bubblewrap cc:build-essential chromium:chromium \
    shellcheck:shellcheck npm:npm python3:python3-venv ssh-keygen:openssh-client curl:curl openssl:openssl make:make script:bsdutils \
    faketime:faketime
  PATH=$PATH:/usr/sbin need_packages ip:iproute2 sshd:openssh-server munged:munge slurmctld:slurmctld slurmd:slurmd srun:slurm-client
  provide "$tools/python" python_packages "$tools/python" ruff==0.17.8 mypy==2.5.0 openapi-spec-validator==0.9.0
  provide "$tools/packaging-24.2" python_source "$tools/packaging-24.2" packaging==24.2
  provide "$tools/packaging-26.0" python_source "$tools/packaging-26.0" packaging==26.0
  provide "$tools/clis" npm install --global --no-audit --no-fund --prefix "$tools/clis" \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
  provide "$tools/aider" python_packages "$tools/aider" aider-chat==0.86.2
  # Gemini's CLI needs Node 22.
  if (($(node --print 'parseInt(process.versions.node)') < 22)); then
    provide "$tools/node" conda_packages "$tools/node" nodejs=22 || fail "Install Node 22 or later."
  fi
  own_or_condas ntfy 2.21.0
  own_or_condas nginx 1.31.1
  provide "$tools/gh" conda_packages "$tools/gh" gh=2.102.0 || own_or_condas gh 2.102.0
  provide "$here/end2end/node_modules" browser_packages "$here/end2end" "$(cksum <"$here/end2end/package-lock.json")"
}

vibe_kanban() {
  mkdir "$1"
  (cd "$1" && tar -xzf "$(npm pack --silent "vibe-kanban@$2")" && unzip -q package/dist/linux-x64/vibe-kanban.zip && rm -r package ./*.tgz)
  chmod +x "$1/vibe-kanban"
}

need_peers() {
  need_packages unzip:unzip
  provide "$tools/peer" vibe_kanban "$tools/peer" 0.0.71
  provide "$tools/paircode" python_packages "$tools/paircode" paircode==0.7.1
}
