#!/bin/sh
# check-toolchain.sh CC CLANG BPFTOOL PKG_CONFIG LIBRARY...
# Names what the build lacks, before a compiler fails with something obscure.
missing=
for program in "$1" "$2" "$3" "$4"; do
	command -v "${program%% *}" >/dev/null || missing="$missing $program"
done
pkg_config=$4
shift 4
for library; do
	$pkg_config --exists "$library" 2>/dev/null || missing="$missing $library"
done
[ -z "$missing" ] && exit 0
echo "The build lacks:$missing. Run 'make deps'." >&2
exit 1
