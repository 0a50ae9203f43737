# shellcheck shell=bash
# shellcheck disable=SC2001,SC2016 # The backquotes are Markdown.
# A tool's man page: its --help and its pages of docs/, joined as Markdown and set by lowdown.

DOCS=$PROBEKIT_ROOT/docs

# introduction PAGE: what comes before the first section, without the examples and the options.
introduction() {
	sed -n '2,/^## /p' "$DOCS/$1.md" | sed '/^## /d; /^```/,/^```/d; /^| Option |/,/^$/d'
}

# section PAGE TITLE: that section's text. Fails if the page lacks it.
section() {
	grep -qx "## $2" "$DOCS/$1.md" || die "docs/$1.md has no section '$2'"
	sed -n "/^## $2\$/,/^## /p" "$DOCS/$1.md" | sed '/^## /d'
}

# The sections of PAGE but Fields and Overhead, which come last in every man page.
other_sections() {
	awk '/^## / { wanted = $0 !~ /^## (Fields|Overhead)$/; if (wanted) $0 = toupper($0) } wanted' "$DOCS/$1.md"
}

# The sections of a tool's own page, which explain its output, as subsections.
worked_examples() {
	sed -n '/^## /,$p' "$DOCS/$1.md" | sed 's/^##/###/'
}

# What the manual's opening tables say of --NAME, which is more than --help does.
meaning_in_manual() {
	local page
	for page in "reference/$1" options; do
		sed -n '2,/^## /p' "$DOCS/$page.md" | sed -nE "s/^\| (\`-.\`, )?\`--$2( [^\`]*)?\` \| (.*) \|\$/\3/p"
	done | sed -n 1p
}

# option_list TOOL [SUBCOMMAND]
option_list() {
	local letter name value text meaning
	while IFS='|' read -r letter name value text; do
		! has_choices "$value" || value=${value//,/|}
		meaning=$(meaning_in_manual "$1" "$name")
		printf '`%s`\n: %s\n\n' "${letter:+-$letter, }--$name${value:+ $value}" \
			"${meaning:-$(sed 's/[][_*<>`]/\\&/g' <<<"${text^}.")}"
	done < <(options "$@")
}

man_markdown() {
	local tool=$1 command commands summary
	local -a pages=("reference/$tool") invocations=("$tool")
	read -ra commands < <(subcommands "$tool")
	[ ${#commands[@]} -eq 0 ] || invocations=("${commands[@]/#/$tool }")
	[ "$tool" != probesample ] || pages=(reference/probesample{-sites,-uprobes,} expressions calls reports)
	summary=$(help "$tool" | sed -n '3s/\.$//p')

	printf '## NAME\n\n%s - %s\n\n## SYNOPSIS\n\n```\n' "$tool" "${summary,}"
	# shellcheck disable=SC2086
	for command in "${invocations[@]}"; do help $command | sed -n 's/^Usage: //p'; done
	printf '```\n\n## DESCRIPTION\n'
	introduction "$tool"
	printf '\n## OPTIONS\n\n'
	for command in "${invocations[@]}"; do
		[ "$command" = "$tool" ] || printf '### %s\n\n' "$command"
		# shellcheck disable=SC2086
		option_list $command
	done
	introduction options
	printf '\n### The start and end of a run\n'
	section options 'The start and end of a run'
	for page in "${pages[@]}"; do other_sections "$page"; done
	printf '\n## FIELDS\n'
	section "reference/$tool" Fields
	[ "$tool" != probesample ] || for page in calls reports; do section "$page" Fields; done
	printf '\n### JSON of every tool\n'
	section options JSON
	printf '\n## OVERHEAD\n'
	section "reference/$tool" Overhead
	section benchmarks "$tool"
	printf '\n## EXIT STATUS\n'
	section options 'Exit status'
	printf '\n## EXAMPLES\n\n'
	worked_examples "$tool"
	printf '\n## SEE ALSO\n\nThe whole manual is in `share/doc/probekit/docs`, under the prefix of this installation.\n'
}

man_page() {
	local markdown
	markdown=$(man_markdown "$1")
	printf '.TH %s 8 "" "probekit %s"\n' "${1^^}" "$(version "$1")"
	# A terminal has no fixed-width font to set code apart, and options need real minus signs.
	awk -f "$PROBEKIT_ROOT/tools/manual/tables.awk" <<<"$markdown" | sed 's/^##/#/' |
		lowdown -Tman --parse-no-super --parse-no-intraemph --out-no-smarty --nroff-nolinks --nroff-no-groff |
		sed 's/\\fB/\\fI/g; s/\\fC/\\fB/g; /^\./!s/-/\\-/g; /^\./!s/'"'"'/\\(aq/g'
}
