# shellcheck shell=bash
# For tests of the programs that tests/languages/build.sh builds.

export LD_LIBRARY_PATH=/languages

# sample PROGRAM FUNCTION OPTION...: leaves `report` and `samples`.
sample() {
	[ -x "/languages/$1" ] || skip "$1 is built by make test-all, and only Go's for arm64"
	probesample record -j -x "/languages/$1" "${@:2}" -- "/languages/$1" >out
	tail -n 1 out >report
	probesample script -j >samples
}

# line_of FILE MARK: FILE:LINE of the first line that ends with that comment.
line_of() {
	echo "$1:$(grep -n "// $2\$" "$TESTS/languages/$1" | sed -n '1s/:.*//p')"
}
