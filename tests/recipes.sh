# shellcheck shell=bash
# Runs the commands of docs/recipes.md as they stand there.

RECIPES=$TESTS/../docs/recipes.md

# recipe HEADING NUMBER ENDING: runs that block of the section, with ENDING in place of "-d 10".
recipe() {
	local text
	text=$(awk -v heading="## $1" -v wanted="$2" '/^## / { inside = index($0, heading) == 1 }
		/^```$/ { is_command = 0 } inside && is_command && blocks == wanted
		inside && /^```sh$/ { is_command = 1; blocks++ }' "$RECIPES")
	[ -n "$text" ] || fail "the manual has no recipe '$1'"
	text=${text//sudo /}
	eval "${text/-d 10/$3}"
}

# one_liner QUESTION COMMAND...: leaves the report in `report`, and the samples in `samples`.
one_liner() {
	local text
	text=$(awk -F ' [|] ' -v question="| $1" '$1 == question { print $3 }' "$RECIPES")
	text=${text#\`}
	[ -n "$text" ] || fail "the manual has no one-liner '$1'"
	echo "$1" >>asked
	shift
	eval "probesample record ${text%\`*} -j -- ${*@Q}" >output
	tail -n 1 output >report
	sed '$d' output >samples
}
