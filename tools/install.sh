#!/bin/bash
# Lays out tracer and its manuals under a prefix, for `make install` and for the packages.
# Usage: install.sh BUILD PREFIX
#        install.sh --remove PREFIX
set -euo pipefail

build=${1:?"usage: install.sh BUILD|--remove PREFIX"}
prefix=${2:?"usage: install.sh BUILD|--remove PREFIX"}
# Not every shell expands the tilde of PREFIX=~/.local.
prefix=${prefix/#\~\//$HOME/}
top=$(cd "$(dirname "$0")/.." && pwd)
docs=$prefix/share/doc/tracer
declare -A built=(
	[bin/tracer]=tracer
	[share/man/man1/tracer.1]=manuals/tracer.1
	[share/bash-completion/completions/tracer]=manuals/tracer.bash
	[share/zsh/site-functions/_tracer]=manuals/tracer.zsh
)
umask 022

rm -rf "$docs"
if [[ $build == --remove ]]; then
	for place in "${!built[@]}"; do
		rm -f "$prefix/$place"
	done
	exit
fi
for place in "${!built[@]}"; do
	[[ $place == bin/* ]] && mode=755 || mode=644
	install -D -m "$mode" "$build/${built[$place]}" "$prefix/$place"
done
# In the same folders, so that their links hold.
find "$top"/{README.md,LICENSE,docs,deploy} -type f | while read -r file; do
	install -D -m 644 "$file" "$docs/${file#"$top"/}"
done
