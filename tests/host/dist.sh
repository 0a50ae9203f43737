# shellcheck shell=bash
# needs: any
# slow: test-all
# timeout: 900
# The build from a fresh clone, and the release.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

ROOT=$TESTS/..

# The main jobs, with the tools in DIRECTORY; then each alone in a root with only /proc, /sys and /dev.
run_main_jobs() {
	cat >job <<-'END'
		GUEST=newest bash /tests/harness.sh vm/common/support/table vm/common/bare_root/main_jobs
	END
	"$ROOT/tools/vm/initramfs.sh" guest.cpio "$1"/* "$BUILD"/workloads/* gojq chrt "$ROOT/tests/" "$ROOT/docs/"
	"$ROOT/tools/vm/boot.sh" --kernel "$GUEST" --machine counted --initramfs guest.cpio job >results
	expect_text results '^ok vm/common/support/table' '^ok vm/common/bare_root/main_jobs'
}

check_completions() {
	local share=$1
	bash -c ". $share/bash-completion/completions/probesample
		complete_words() { COMP_WORDS=(\"\$@\") COMP_CWORD=\$((\$# - 1)); _probesample \$1 \"\${@: -1}\" \"\${@: -2:1}\"; echo \"\${COMPREPLY[*]}\"; }
		complete_words probesample re; complete_words probesample report --format p; complete_words probesample record --max-s" >words
	expect_equal "$(paste -sd, words)" 'record report,pprof perf-script,--max-size'
	HOME=$PWD fish -c "source $share/fish/vendor_completions.d/epollcount.fish; complete -C 'epollcount --by c'" >words
	expect_text words '^cgroup'
	HOME=$PWD zsh -f "$TESTS/host/complete.zsh" "$share/zsh/vendor-completions" 'probesample report --format fol' >words
	expect_text words 'folded'
}

clone_make() {
	MAKEFLAGS='' make -C clone BUILD=build "$@"
}

# Builds the clone with a compiler and flags of the user's own, which leave the bytes as they are.
check_variables_and_incremental_build() {
	local tool chosen=(CC="$PWD/my-cc" CLANG="$PWD/my-clang" BPFTOOL="$PWD/my-bpftool" CFLAGS='-O2 -g -pipe')
	wrapper my-cc 'exec cc "$@"'
	wrapper my-clang 'exec clang "$@"'
	# shellcheck disable=SC2016
	wrapper my-bpftool 'PATH=$PATH:/usr/sbin exec bpftool "$@"'
	clone_make "${chosen[@]}" install DESTDIR="$PWD/installed" PREFIX=/opt/kit >log
	expect_text calls '^my-cc .* -pipe ' '^my-clang .*epollcount.bpf.c' '^my-bpftool gen skeleton'
	expect_no_text calls '/sys/'
	for tool in preemptlat epollcount probesample; do
		readelf -l "installed/opt/kit/bin/$tool" >segments
		expect_no_text segments 'INTERP|DYNAMIC'
		"installed/opt/kit/bin/$tool" --version
	done

	clone_make "${chosen[@]}" >log
	expect_no_text log '^  '
	clone_make "${chosen[@]}" -W bpf/epollcount.bpf.c >log
	expect_text log 'epollcount.skel.h' 'epollcount/main.o' 'bin/epollcount'
	expect_no_text log 'preemptlat/'
	clone_make "${chosen[@]}" uninstall DESTDIR="$PWD/installed" PREFIX=/opt/kit >log
	expect_equal "$(find installed -type f)" ''
}

test_from_a_fresh_clone() {
	local architecture tool
	git -C "$ROOT" rev-parse HEAD >/dev/null 2>&1 || skip "this is no git checkout"
	# With what is not committed yet, so that both builds are of one tree.
	git clone -q "$ROOT" clone
	git -C "$ROOT" ls-files -z -co --exclude-standard | tar -C "$ROOT" --null --ignore-failed-read -T - -c | tar -x -C clone
	git -C "$ROOT" diff --name-only --diff-filter=D -z HEAD | (cd clone && xargs -0 rm -f)
	check_variables_and_incremental_build
	clone_make arm64 >log
	MAKEFLAGS='' make -C "$ROOT" BUILD="${BUILD#"$(realpath "$ROOT")"/}" dist >log
	(cd clone && tools/dist.sh build/dist "$PWD"/build/{share,.,arm64} >/dev/null)
	diff clone/build/dist/SHA256SUMS "$BUILD/dist/SHA256SUMS"
	(cd clone/build/dist && sha256sum --quiet -c SHA256SUMS)

	for architecture in amd64:X86-64 arm64:AArch64; do
		tar -xf clone/build/dist/probekit-*-"${architecture%:*}".tar.gz
		for tool in probekit-*-"${architecture%:*}"/bin/*; do
			readelf -hlS "$tool" >headers
			expect_text headers "Machine:.*${architecture#*:}"
			expect_no_text headers 'INTERP|symtab'
		done
		expect_text probekit-*-"${architecture%:*}"/share/doc/probekit/NOTICES '^apt-get source glibc=2' '^apt-get source elfutils=0'
	done

	mkdir -p root/var/lib/dpkg
	PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --force-not-root --log=/dev/null -i clone/build/dist/*_amd64.deb >log 2>&1
	rm -rf clone
	[ -f root/usr/include/probekit/filter.h ]
	diff -r "$ROOT/docs" root/usr/share/doc/probekit/docs
	for tool in preemptlat epollcount probesample; do
		zcat "root/usr/share/man/man8/$tool.8.gz" | groff -man -ww -Tascii -P-cbou >page 2>warnings
		expect_equal "$(cat warnings)" ''
		expect_text page '--prom-file FILE' '^EXIT STATUS'
		expect_text page '^DESCRIPTION' '^OPTIONS' '^FIELDS' 'lost_by_cause' '^OVERHEAD' '^EXAMPLES'
	done
	check_completions "$PWD/root/usr/share"
	run_main_jobs root/usr/bin
}
