# Compares our samples with what corpus/ask-gdb.sh printed, function by function and call by call.
def by_function: group_by(.name) | map({(.[0].name): map(.args)}) | add;

# An integer, a pointer or an enumerator; null for anything else.
def scalar: split(" ")[0] | if test("^(0x[0-9a-f]+|[A-Z]+)$") then . elif test("^-?[0-9]+$") then tonumber else null end;

def arguments: capture("^(?<name>[a-z]+) = (?<text>.*)") | .name as $name | .text |
	if $name == "block" then {"block.words[3]": ((capture("(?<last>[^ ]*)}}").last | scalar) // null)}
	elif startswith("{") then [scan("([a-z]+) = ([^,}]*)") | {"\($name).\(.[0])": (.[1] | scalar)}] | add
	else {($name): scalar} end;

($gdb | split("call ")[1:] | map(split("\n") | {
	name: .[0],
	args: (.[1:] | map(arguments) | add | del(.ratio, .scale, .["mixed.weight"]))
}) | by_function) as $theirs
| ([$numbers, $others] | transpose | map({
	name: $report[0].sites[.[0].site].name,
	args: (.[0].args + .[1].args)
}) | by_function) as $ours
| [$theirs | to_entries[] | .key as $name | .value | to_entries[] | .key as $call | .value | to_entries[]
	| select(.value != null) | {$name, $call, argument: .key, gdb: .value, ours: $ours[$name][$call][.key]}]
| {
	calls_differ: [$theirs | keys[] | select(($theirs[.] | length) != ($ours[.] | length))],
	values_differ: map(select(.ours != null and .ours != .gdb)),
	gdb_read: length,
	both_read: map(select(.ours != null)) | length
}
