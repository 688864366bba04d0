#!/bin/bash
# The engine's git work in a lane's clone or a proof's checkout. It only ever runs inside the sandbox.
#
#   checkout COMMIT [BRANCH]     make the folder a clone, at COMMIT
#   disarmed COMMIT              the same, without the files that an agent CLI would run or obey
#   copy PATH...                 copy in the user's ignored files, and keep them out of commits
#   save KNOWN BRANCH all|FILE...  commit what is uncommitted: all of it, or tracked files and FILE...; then send
#   send KNOWN BRANCH            print HEAD's id on a line, then a pack of its objects that KNOWN lacks
#   tidy                         delete the ignored files, and print HEAD's id if there is nothing else
set -euo pipefail

git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 -c checkout.workers=0 "$@"; }

# The clone stands alone, and borrows the mirror's objects.
attach() {
  git init --quiet --template= --initial-branch=main
  mkdir -p .git/info .git/objects/info
  echo "$CONCLAVE_GIVEN/objects" >.git/objects/info/alternates
  touch .git/info/copied
  cat "$CONCLAVE_GIVEN/exclude" .git/info/copied >.git/info/exclude
  [[ ! -e "$CONCLAVE_GIVEN/shallow" ]] || cat "$CONCLAVE_GIVEN/shallow" >.git/shallow
  # Nothing else runs here now, so a lock is what a killed session left.
  find .git -path .git/objects -prune -o -name '*.lock' -exec rm -f {} +
}

use_lfs() {
  git grep --quiet 'filter=lfs' "$1" -- ':(glob)**/.gitattributes' || return 0
  if ! command -v git-lfs >/dev/null; then
    echo "This repository keeps files in Git LFS, and git-lfs is not installed. Install it." >&2
    exit 1
  fi
  git config filter.lfs.process 'git-lfs filter-process'
  git config filter.lfs.required true
}

checkout() {
  local commit=$1 branch=${2-} mode id path
  attach
  use_lfs "$commit"
  if git rev-parse --quiet --verify HEAD >/dev/null; then
    git diff-tree -r -z --name-only --diff-filter=A HEAD "$commit" | while IFS= read -r -d '' path; do
      if [[ -f $path ]] && ! git ls-files --error-unmatch -- ":(literal)$path" &>/dev/null; then
        mv -- "$path" "$path.untracked"
      fi
    done
  fi
  rm -rf .git/rebase-merge .git/rebase-apply .git/sequencer
  if [[ -n $branch ]]; then
    git checkout --quiet --force -B "$branch" "$commit"
    # Files that were committed only to keep them are the agent's to add or not, or scratch would end up in a win.
    if [[ -s .git/rescued ]]; then
      git --literal-pathspecs rm --quiet --cached --ignore-unmatch --pathspec-from-file=.git/rescued --pathspec-file-nul
      commit_index 'Leave untracked what the last session had untracked'
    fi
    rm -f .git/rescued
  else
    git checkout --quiet --force --detach "$commit"
  fi
  [[ -f .gitmodules ]] || return 0
  git ls-files -z --stage | while IFS=$' \t' read -r -d '' mode id _ path; do
    if [[ $mode == 160000 ]] && git cat-file -e "$id" 2>/dev/null; then
      (cd -- "$path" && checkout "$id")
    fi
  done
}

disarmed() {
  checkout "$1"
  find . -name .git -prune -o \( -name .claude -o -name .mcp.json -o -name .codex -o -name .agents -o -name .gemini \
    -o -name .opencode -o -name 'opencode.json*' -o -name '.aider*' -o -name .grok -o -name .env -o -name 'CLAUDE*.md' \
    -o -name 'AGENTS*.md' -o -name GEMINI.md -o -name CONTEXT.md \) -prune -exec rm -rf {} +
}

copy() {
  local path
  for path; do
    mkdir -p -- "$(dirname -- "$path")"
    rm -rf -- "$path"
    cp -RHp -- "$CONCLAVE_GIVEN/copy/$path" "$path"
  done
  printf '/%s\n' "$@" >.git/info/copied
  attach
}

commit_index() {
  local tree
  tree=$(git write-tree)
  if [[ $tree != "$(git rev-parse 'HEAD^{tree}')" ]]; then
    git update-ref HEAD "$(git commit-tree --no-gpg-sign -p HEAD -m "$1" "$tree")"
  fi
}

save() {
  local known=$1 branch=refs/heads/$2 file looked_at
  shift 2
  attach
  git rev-parse --quiet --verify 'HEAD^{commit}' >/dev/null || git reset --quiet "$known"
  looked_at=$(git rev-parse HEAD)
  if [[ $1 == all ]]; then
    git ls-files -z --others --exclude-standard -- . ':!STATE-*.md' ':!NOTES-*.md' >>.git/rescued
    git add --all --ignore-errors || true
  else
    git add --update
    for file; do [[ ! -f $file ]] || git add --force -- "$file"; done
  fi
  commit_index 'Keep what the session left uncommitted'
  # An agent that was only looking at an older commit has its work on its branch.
  if [[ $(git symbolic-ref --quiet HEAD) != "$branch" && $looked_at != "$(git rev-parse --quiet --verify "$branch")" ]] &&
    git merge-base --is-ancestor "$looked_at" "$branch" 2>/dev/null; then
    git checkout --quiet --force -B "${branch#refs/heads/}" \
      "$(git commit-tree --no-gpg-sign -p "$branch" -p HEAD -m 'Go back to the branch' "$branch^{tree}")"
  fi
  send "$known"
}

send() {
  local head
  head=$(git rev-parse --verify 'HEAD^{commit}')
  echo "$head"
  printf '%s\n^%s\n' "$head" "$1" | git pack-objects --quiet --revs --local --stdout
}

tidy() {
  attach
  git clean --quiet -fdX
  [[ -s .git/rescued || -n $(git status --porcelain --ignored)$(git rev-list --all --not HEAD) ]] || git rev-parse HEAD
}

case $1 in
tidy) tidy ;;
checkout) checkout "${@:2}" ;;
disarmed) disarmed "${@:2}" ;;
copy) copy "${@:2}" ;;
save) save "${@:2}" ;;
send) send "${@:2}" ;;
esac
