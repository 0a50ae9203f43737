#!/usr/bin/env bash
# manual.sh BIN OUT: writes man pages and shell completions, from the option tables of the tools in BIN.
set -euo pipefail

bin=$1 out=$2
SUBCOMMANDS='list record report script'

# help TOOL [SUBCOMMAND]
help() {
	"$bin/$1" "${@:2}" --help
}

# A line for each option: letter, name, value and help, apart by |, with commas between choices.
options() {
	help "$@" | sed -n '/^Options:/,/^$/p' | sed -z 's/\n \{26\}/  /g' | tr '|' , |
		sed -nE 's/^  (-(.),|   ) --([a-z-]+)( ([^ ]+))?  +(.*)/\2|\3|\5|\6/p'
}

takes_file() {
	[[ $1 =~ ^(FILE|ELF|VMLINUX|DIR|CGROUP) ]]
}

has_choices() {
	[[ $1 == [a-z]* ]]
}

roff() {
	sed 's/\\/\\e/g; s/-/\\-/g; s/'"'"'/\\(aq/g; s/^\./\\\&./'
}

man_command() {
	local letter name value text
	echo '.SY "'"$*"'"'
	help "$@" | sed -n "s/^Usage: $* //p" | roff
	printf '.YS\n.PP\n'
	help "$@" | sed -n '3,/^$/p' | sed '/^$/d' | roff
	while IFS='|' read -r letter name value text; do
		! has_choices "$value" || value=${value//,/|}
		printf '.TP\n\\fB%s\\fR%s\n' "$(roff <<<"${letter:+-$letter, }--$name")" "${value:+ \\fI$(roff <<<"$value")\\fR}"
		roff <<<"$text"
	done < <(options "$@")
	printf '.PP\nExamples:\n.PP\n.EX\n'
	help "$@" | sed '1,/^Examples:/d' | roff
	echo .EE
}

man_page() {
	local tool=$1 summary=$2 command
	printf '.TH %s 8 "" "probekit %s"\n.SH NAME\n%s \\- %s\n' "${tool^^}" "$("$bin/$tool" --version | cut -d' ' -f2)" "$tool" "$summary"
	if [ "$tool" = probesample ]; then
		for command in $SUBCOMMANDS; do
			echo ".SH ${command^^}"
			man_command "$tool" "$command"
		done
	else
		echo .SH DESCRIPTION
		man_command "$tool"
	fi
	cat <<-END
		.SH "EXIT STATUS"
		0 done; 1 failed; 2 bad usage; 3 this host cannot, or privileges are lacking;
		4 a \fB\-\-fail\fR limit was passed; 5 COMMAND failed.
		.SH "SEE ALSO"
		The manual, in
		.IR share/doc/probekit/docs/$tool.md .
	END
}

# The functions below take TOOL [SUBCOMMAND].
bash_cases() {
	local letter name value words=''
	while IFS='|' read -r letter name value _; do
		words+=" ${letter:+-$letter }--$name"
		if has_choices "$value"; then
			echo "	${letter:+$2:-$letter | }$2:--$name) words='${value//,/ }' ;;"
		elif [ -n "$value" ]; then
			echo "	${letter:+$2:-$letter | }$2:--$name) return ;;"
		fi
	done < <(options "$1" ${2:+"$2"})
	echo "	$2:*) [[ \$2 != -* ]] || words='${words# }' ;;"
}

bash_completion() {
	local command
	echo "_$1() {"
	echo "	local words=''"
	if [ "$1" = probesample ]; then
		# shellcheck disable=SC2016
		echo '	case $([ "$COMP_CWORD" -eq 1 ] || echo "${COMP_WORDS[1]}"):$3 in'
		echo "	:*) words='$SUBCOMMANDS' ;;"
		for command in $SUBCOMMANDS; do bash_cases "$1" "$command"; done
	else
		echo "	case :\$3 in"
		bash_cases "$1" ''
	fi
	# shellcheck disable=SC2016
	printf '\tesac\n\tmapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")\n}\n'
	echo "complete -o default -F _$1 $1"
}

zsh_arguments() {
	local letter name value text action flag
	echo -n '_arguments -s -S'
	while IFS='|' read -r letter name value text; do
		action=${value:+":$value: "}
		! takes_file "$value" || action=":$value:_files"
		! has_choices "$value" || action=":$name:(${value//,/ })"
		for flag in ${letter:+-$letter} "--$name"; do
			printf ' \\\n\t%q' "${flag}[${text//[][]/}]$action"
		done
	done < <(options "$@")
	printf ' \\\n\t%q\n' '*:argument:_files'
}

zsh_completion() {
	local command
	echo "#compdef $1"
	if [ "$1" != probesample ]; then
		zsh_arguments "$1"
		return
	fi
	echo "if ((CURRENT == 2)); then _values command $SUBCOMMANDS; return; fi"
	# shellcheck disable=SC2016
	echo 'shift words; ((CURRENT--)); case $words[1] in'
	for command in $SUBCOMMANDS; do
		echo "$command) $(zsh_arguments "$1" "$command") ;;"
	done
	echo 'esac'
}

fish_options() {
	local letter name value text kind
	while IFS='|' read -r letter name value text; do
		kind=${value:+-x}
		! takes_file "$value" || kind=-r
		! has_choices "$value" || kind="-xa '${value//,/ }'"
		echo "complete -c $1 ${2:+-n \"__fish_seen_subcommand_from $2\" }${letter:+-s $letter }-l $name $kind -d \"$text\""
	done < <(options "$@")
}

fish_completion() {
	local command
	if [ "$1" != probesample ]; then
		fish_options "$1"
		return
	fi
	echo "complete -c $1 -n __fish_use_subcommand -xa '$SUBCOMMANDS'"
	for command in $SUBCOMMANDS; do fish_options "$1" "$command"; done
}

rm -rf "$out"
mkdir -p "$out"/{man/man8,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
while read -r tool summary; do
	man_page "$tool" "$summary" >"$out/man/man8/$tool.8"
	bash_completion "$tool" >"$out/bash-completion/completions/$tool"
	zsh_completion "$tool" >"$out/zsh/vendor-completions/_$tool"
	fish_completion "$tool" >"$out/fish/vendor_completions.d/$tool.fish"
done <<'END'
preemptlat find the code behind scheduling stalls
epollcount count epoll waits, and name the event loop that spins or is stuck
probesample sample the calls of a kernel or user function, filtered in BPF
END
