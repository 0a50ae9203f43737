# shellcheck shell=bash

# show_ratio WHAT OURS PEER THEIRS TARGET: a target of 0 is none.
show_ratio() {
	awk -v what="$1" -v ours="$2" -v peer="$3" -v theirs="$4" -v target="$5" 'BEGIN {
		printf "%s\n  %d against %d for %s: ratio %.3f", what, ours, theirs, peer, ours / theirs
		if (target)
			printf ", target %s %s", target, ours / theirs <= target ? "met" : "MISSED"
		print ""
	}'
}
