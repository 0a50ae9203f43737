# shellcheck shell=bash
# Completions for bash, zsh and fish, from a tool's --help.

takes_file() {
	[[ $1 =~ ^(FILE|ELF|VMLINUX|DIR|CGROUP) ]]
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
	local command commands
	commands=$(subcommands "$1")
	echo "_$1() {"
	echo "	local words=''"
	if [ -n "$commands" ]; then
		# shellcheck disable=SC2016
		echo '	case $([ "$COMP_CWORD" -eq 1 ] || echo "${COMP_WORDS[1]}"):$3 in'
		echo "	:*) words='$commands' ;;"
		for command in $commands; do bash_cases "$1" "$command"; done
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
	local command commands
	commands=$(subcommands "$1")
	echo "#compdef $1"
	if [ -z "$commands" ]; then
		zsh_arguments "$1"
		return
	fi
	echo "if ((CURRENT == 2)); then _values command $commands; return; fi"
	# shellcheck disable=SC2016
	echo 'shift words; ((CURRENT--)); case $words[1] in'
	for command in $commands; do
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
	local command commands
	commands=$(subcommands "$1")
	if [ -z "$commands" ]; then
		fish_options "$1"
		return
	fi
	echo "complete -c $1 -n __fish_use_subcommand -xa '$commands'"
	for command in $commands; do fish_options "$1" "$command"; done
}
