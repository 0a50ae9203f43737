# shellcheck shell=bash
# The files that are named on the command line: no output destroys an input, and no input hangs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CORPUS=$BUILD/corpus

# expect_kept FILE COMMAND...
expect_kept() {
	cp "$1" original
	expect_refusal 2 'cannot write' "${@:2}"
	cmp "$1" original
}

test_no_output_is_an_input() {
	cp "$CORPUS/linked" app
	cp "$CORPUS/linked.debug" .
	ln -s app link
	ln app twin
	expect_kept app probesample list -x ./app t_item -o app
	expect_kept app probesample list -x ./app t_item -o link
	expect_kept app probesample list -x ./app t_item -o twin
	expect_kept app sh -c 'probesample list -x ./app t_item >>app'
	expect_kept linked.debug probesample list -x ./app t_item -o linked.debug
	expect_kept app probesample record -x ./app t_item -o app
	expect_kept app probesample record -x ./app t_item --hist colour --prom-file app
	cp app data.old && touch data
	expect_kept data.old probesample record -x ./data.old t_item -o data

	printf '#!/bin/sh\n' >script
	chmod +x script
	expect_kept script epollcount -o script -- sh script
	expect_kept script epollcount -o script -- true --file=script
	PATH=$PWD/bin:$PATH && mkdir bin && mv script bin
	expect_kept bin/script preemptlat --html bin/script -- script
	expect_refusal 2 "another of this run's outputs" preemptlat --html same -o same -- true
	expect_refusal 2 "another of this run's outputs" epollcount --prom-file new -o new -- true

	basenc -d --base16 "$TESTS/fixtures/recording-v1.hex" >recording
	expect_kept recording sh -c 'probesample script -i - -o recording <recording'
}

test_links_of_other_users() {
	[ "$(id -u)" -eq 0 ] || skip "only root can give a link away"
	echo precious >target
	ln -s target theirs && chown -h 65534 theirs
	ln -s theirs ours-to-theirs
	expect_kept target probesample list -x calls probed -o theirs
	expect_kept target probesample list -x calls probed -o ours-to-theirs
	expect_kept target preemptlat --html theirs -- true
	ln -s absent dangling && chown -h 65534 dangling
	expect_refusal 2 "another user's link" epollcount -o dangling -- true
	[ ! -e absent ]
	ln target hard
	expect_kept target probesample list -x calls probed -o hard
	rm hard

	ln -s target ours
	probesample list -x calls probed -o ours
	expect_text target ' probed '
	probesample list -x calls probed -o /dev/stdout | grep -q ' probed '
}

test_fifos_and_huge_files_are_refused() {
	local file
	basenc -d --base16 "$TESTS/fixtures/recording-v1.hex" >probesample.data
	mkfifo fifo
	truncate -s 200G huge
	for file in fifo huge; do
		expect_refusal 2 'is a FIFO|too large' timeout 10 epollcount --btf $file
		expect_refusal 2 'is a FIFO|too large' timeout 10 probesample record -x calls probed --bpf $file
		expect_refusal 2 'is a FIFO|too large' timeout 10 probesample script --kallsyms $file
		expect_refusal 1 'is a FIFO|not a recording' timeout 10 probesample report -i $file
		expect_refusal 2 'is a FIFO|not an ELF file' timeout 10 probesample list -x ./$file main
		expect_refusal 2 'is a FIFO|not an ELF file' timeout 10 probesample list -k $file main
		expect_refusal 2 'is a FIFO|not an ELF file' timeout 10 probesample list -x calls main --debug-file $file
		expect_refusal 2 'is a FIFO|not an ELF file' timeout 10 probesample script --vmlinux $file
	done
	expect_refusal 2 'not a copy of' timeout 10 probesample script --kallsyms /dev/zero
	probesample report -j -i <(cat probesample.data) >stacks
	expect stacks '.samples == 2'
}
