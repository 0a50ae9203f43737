# Decides which test runs in which guest, and cuts those runs into shards. docs/development.md has the rules.
#
# Input: the file `guests` (a name and its capabilities on each line, in order of preference), the file
# `durations` (seconds, test and guest), and the test files.
# Variables: `pattern`; `suite` (quick, rest or empty for both); `quick_guests`; `has_all_packages`; and
# `is_whole`, which says that a run which no guest can take is an error.
# Output, with "|" between the fields:
#   shard|SECONDS|GUEST|MACHINE|BOOT|TESTS     host|SECONDS|GUEST|||TESTS     alone|... as for host
#   nowhere|0|NEEDS|||TEST                     first|0||||TEST, if this plan has the test's first run

BEGIN {
	OFS = "|"
	# Long enough to pay for a boot, and short enough for all cores to finish together.
	SHARD_SECONDS = 120
	BOOT_SECONDS = 7
	USUAL_SECONDS = 2
}

FILENAME == guests {
	guest[++guest_count] = $1
	for (i = 2; i <= NF; i++)
		offers[$1, $i]
	has_sanitizers += ($1, "sanitizers") in offers
	next
}

FILENAME == durations {
	seconds[$2, $3] = $1
	next
}

FNR == 1 {
	file = FILENAME
	sub(/^(.*\/)?tests\//, "", file)
	sub(/\.sh$/, "", file)
	split("", header)
	in_header = 1
	own_needs = ""
}

match($0, /^# (needs|machine|boot|slow|alone): */) {
	key = substr($2, 1, length($2) - 1)
	value = substr($0, RLENGTH + 1)
	if (key != "needs")
		header[key] = value
	else if (in_header)
		header[key] = header[key] value ";"
	else
		own_needs = own_needs value ";"
}

!/^#/ { in_header = 0 }

/^test_[a-z0-9_]*\(\) \{/ {
	name = file "/" substr($1, 6, length($1) - 7)
	if (index(name, pattern) || pattern == "")
		plan(name, own_needs != "" ? own_needs : header["needs"])
	own_needs = ""
}

# No answer depends on the sanitizers, so guests that the user picked need not have them.
function meets(name, needs,    words, count, i) {
	count = split(needs, words, " ")
	for (i = 1; i <= count; i++)
		if (!((name, words[i]) in offers) && words[i] != "any" && words[i] != "each" &&
		    (words[i] != "sanitizers" || has_sanitizers || is_whole))
			return 0
	return 1
}

function plan(test, needs,    lines, count, i, j, found) {
	if (header["slow"] == "test-all" && !has_all_packages)
		return
	if (needs == "" && test ~ /^host/)
		return add_run(test, "host", 1)
	count = split(needs == "" ? "any;" : needs, lines, ";") - 1
	for (i = 1; i <= count; i++) {
		found = 0
		for (j = 1; j <= guest_count && (!found || lines[i] ~ /^each/); j++) {
			if (meets(guest[j], lines[i])) {
				add_run(test, guest[j], i == 1)
				found = 1
			}
		}
		if (!found && is_whole)
			print "nowhere", 0, lines[i], "", "", test
	}
}

function add_run(test, name, is_first,    is_quick, group, cost) {
	if ((test, name) in is_planned)
		return
	is_planned[test, name]
	is_quick = is_first && header["slow"] == "" && (name == "host" || index(" " quick_guests " ", " " name " "))
	if (suite != "" && (suite == "quick") != is_quick)
		return
	cost = (test, name) in seconds ? seconds[test, name] : USUAL_SECONDS
	if (test ~ /^host/) {
		print header["alone"] != "" ? "alone" : "host", cost, name, "", "", test
		return
	}
	if (is_first)
		print "first", 0, "", "", "", test
	group = name OFS header["machine"] OFS header["boot"]
	runs[group, ++run_count[group]] = test
	costs[group, run_count[group]] = cost
	total[group] += cost
}

# A group's shards are of about equal length, and keep its tests in order.
END {
	for (group in total) {
		shards = int(total[group] / SHARD_SECONDS) + 1
		tests = ""
		done = begun = 0
		shard = 1
		for (i = 1; i <= run_count[group]; i++) {
			tests = tests " " runs[group, i]
			done += costs[group, i]
			if (i == run_count[group] || (shard < shards && done + costs[group, i + 1] / 2 >= shard * total[group] / shards)) {
				print "shard", BOOT_SECONDS + done - begun, group, substr(tests, 2)
				tests = ""
				begun = done
				shard++
			}
		}
	}
}
