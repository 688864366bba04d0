#!/usr/bin/env bash
# Builds, runs and tests Conclave, and first sets up whatever is missing.
#
#   ./x run [FOLDER]   build, then serve FOLDER's repository (or a chooser) and open the dashboard
#   ./x install        build, and put `conclave` in ~/.local/bin
#   ./x test [STEP]    all that CI runs, or one step: lint, rust [FILTER], browser [FILTER]
#   ./x dist           build, and pack the binary into an archive
#   ./x bench [NAME]   measure the figures of docs/figures.md: peer, commands, proofs, work, history, gateway, pages or soak
#   ./x cargo ARGS...  cargo, with a toolchain that has the wasm target
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/conclave
# shellcheck source=scripts/setup.sh
source "$here/scripts/setup.sh"

build_release() {
  need_packages git:git bwrap:bubblewrap cc:build-essential
  need_rust
  cargo build --locked --release --manifest-path "$here/Cargo.toml" --target-dir "$here/target"
}

lint() {
  cargo fmt --all --check
  cargo clippy --locked --workspace --all-targets -- -D warnings
  cargo clippy --locked --package conclave-app --features hydrate --target "$wasm" -- -D warnings
  shellcheck --external-sources x .ci/run scripts/*.sh server/scripts/*.sh
  "$tools/python/bin/ruff" check --no-cache
  "$tools/python/bin/mypy" --strict --cache-dir=target/mypy server/demo end2end/*.py
  end2end/node_modules/.bin/eslint --config end2end/eslint.config.js end2end public
  end2end/node_modules/.bin/tsc --project end2end
}

# Tests start real agent CLIs, so they get an empty environment and no network but loopback.
isolated() {
  env -i PATH="$PATH" HOME="$HOME" LANG=C.UTF-8 CI="${CI-}" CONCLAVE_TEST_TOOLS="$tools" \
    SCREENSHOT="${SCREENSHOT-}" PROFILE="${PROFILE-}" KILLS="${KILLS-}" ROUNDS="${ROUNDS-}" \
    MINUTES="${MINUTES-}" LANES="${LANES-}" \
    CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" \
    bwrap --dev-bind / / --unshare-net --unshare-uts --hostname localhost --die-with-parent -- "$@"
}

rust_tests() {
  local programs program
  programs=$(cargo test --locked --workspace --no-run --message-format=json-render-diagnostics |
    sed -n 's/.*"test":true},"features".*"executable":"\([^"]*\)".*/\1/p')
  [[ -n $programs ]] || fail "cargo built no tests."
  while read -r program; do
    isolated "$program" "$@" </dev/null
  done <<<"$programs"
}

browser_tests() {
  cargo build --locked --workspace
  PROFILE=debug isolated npm --prefix end2end test -- "$@"
}

bench() {
  local program
  cd "$here"
  need_rust
  need_test_tools
  need_peers
  program=$(cargo bench --locked --bench figures --no-run --message-format=json-render-diagnostics |
    sed -n 's/.*"kind":\["bench"\].*"executable":"\([^"]*\)".*/\1/p')
  [[ ${1-} == pages ]] || isolated "$program" "$@" </dev/null
  [[ ${1-pages} != pages ]] || PROFILE=release isolated npm --prefix end2end test -- pages --project desktop
}

run_tests() {
  cd "$here"
  need_rust
  need_test_tools
  case ${1-all} in
  lint) lint ;;
  rust) rust_tests "${@:2}" ;;
  browser) browser_tests "${@:2}" ;;
  all)
    lint
    rust_tests
    browser_tests
    ;;
  *) fail "There is no test step '$1'. Use lint, rust or browser." ;;
  esac
}

case ${1-} in
run)
  build_release
  cd "${2-.}"
  exec "$here/target/release/conclave" serve --open
  ;;
install)
  build_release
  install -D "$here/target/release/conclave" "$HOME/.local/bin/conclave"
  echo "Installed $HOME/.local/bin/conclave"
  ;;
test) run_tests "${@:2}" ;;
bench)
  bench "${@:2}"
  ;;
dist)
  build_release
  archive=$here/target/conclave-$("$here/target/release/conclave" --version | cut -d' ' -f2)-$(uname -s -m | tr 'A-Z ' 'a-z-').tar.gz
  tar -czf "$archive" --owner=0 --group=0 -C "$here/target/release" conclave -C "$here" LICENSE -C server conclave.service
  echo "$archive"
  ;;
cargo)
  need_rust
  exec "$@"
  ;;
*)
  sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2
  exit 2
  ;;
esac
