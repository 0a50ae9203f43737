# Turns Markdown's tables into definition lists, since their long cells do not fit a terminal.
# The first cell is the term. Past two columns, each cell gets its column's heading.

function split_row(cells,    count, i) {
	gsub(/\\\|/, SUBSEP)
	sub(/^\| ?/, "")
	sub(/ ?\|$/, "")
	count = split($0, cells, / ?\| ?/)
	for (i = 1; i <= count; i++)
		gsub(SUBSEP, "|", cells[i])
	return count
}

!/^\|/ {
	columns = 0
	print
	next
}

!columns {
	columns = split_row(headings)
	if (headings[1] ~ /^`/)
		printf "Values of %s:\n\n", headings[1]
	next
}

/^\|---/ { next }

{
	split_row(row)
	text = ""
	for (i = 2; i <= columns; i++) {
		if (row[i] == "")
			continue
		sub(/\.$/, "", row[i])
		text = text (columns > 2 && headings[i] != "Meaning" ? headings[i] ": " : "") row[i] ". "
	}
	printf "%s\n: %s\n\n", row[1] == "" ? "(none)" : row[1], text
}
