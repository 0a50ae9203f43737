#!/usr/bin/env bash
# build.sh DIRECTORY x86|arm64: builds the programs in other languages. Only Go's is cross-built.
set -euo pipefail
SOURCES=$(realpath "$(dirname "$0")")

rm -rf "$1"
mkdir -p "$1"
cd "$1"
if [ "$2" = x86 ]; then
	g++ -O2 -g -pthread -static-libstdc++ -static-libgcc "$SOURCES/throws.cc" -o throws
	MAKEFLAGS='' rustc -O -C strip=debuginfo "$SOURCES/panics.rs" -o panics
	# The guest has only the libraries of the programs in its /usr/bin.
	cp "$(gcc -print-file-name=libgcc_s.so.1)" .
fi
GOARCH=${2/x86/amd64} CGO_ENABLED=0 go build -o server "$SOURCES/server.go"
