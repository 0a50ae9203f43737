# shellcheck shell=bash
# needs: bpf_cookies !uprobe_links !arm64
# needs: nop_calls
# needs: uprobe_sessions !nop_calls !arm64
# needs: pointer_auth
# machine: counted
# slow: test-all
# timeout: 600
# Probes all over the loader, libc and libstdc++ change nothing in what programs do. One batch of
# each library's functions is probed, and one sample of instructions. With TORTURE_SAMPLES, as `make
# torture` sets it, every batch is, and that many samples.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

LIBRARIES=/languages/torture-libraries

write_workload() {
	# bash forks, takes signals, and leaves each of these errors by longjmp.
	cat >script <<-'END'
		trap 'echo signal' USR1
		kill -USR1 $$
		echo "$(printf '%05.1f %q' 2.5 'a b')" | { read -r line; [[ $line =~ ^0([0-9.]+) ]] && echo "${BASH_REMATCH[1]}"; }
		eval 'echo $((1 / 0))' 2>/dev/null
		leave() { return 3; }
		leave; exit $?
	END
	cat >workload <<-END
		run() { $LIBRARIES/ld.so --library-path $LIBRARIES "\$@" 2>&1; echo "\$1 ended with \$?"; }
		run /languages/torture
		run /usr/bin/bash script
		[ ! -x /languages/xz ] || seq 2000 | run /languages/xz -0 -T2 --block-size=4096 | md5sum
	END
	sh workload >expected
	expect_text expected '^sum 1404 caught 6$' '^cancelled 1$' 'torture ended with 5$' '^signal$' 'bash ended with 3$'
}

# torture LIBRARY ARGUMENT...: runs the workload watched, and beside that unwatched.
torture() {
	local library=$LIBRARIES/$1
	shift
	rm -f go report && mkfifo go
	start_tool watched probesample record -j -x "$library" "$@" --count-by probe -o report -- \
		sh -c 'echo : tracing >&2; sh workload; read -r _ <go'
	timeout 300 sh workload >unwatched || true
	timeout 300 sh -c 'echo >go' || fail "hung under: $*"
	wait $tool || fail "$(cat watched.err)"$'\n'"failed under: $*"
	{ cmp expected watched && cmp expected unwatched; } || fail "$(cat watched unwatched)"$'\n'"changed by: $*"
	hits=$((hits + $(gojq .hits report)))
}

# sample_instructions LIBRARY SEED: 64 addresses, three quarters of them in functions that were called.
sample_instructions() {
	awk -v seed="$2" '
		NR == FNR { was_called[$1] = 1; next }
		$3 != "" { all[count++] = $0; if (sprintf("0x%x", $2) in was_called) called[calls++] = $0 }
		END {
			srand(seed)
			for (i = 0; i < 64; i++) {
				split(i % 4 && calls ? called[int(rand() * calls)] : all[int(rand() * count)], row)
				for (n = int(rand() * length(row[3])); n > 0; n--) row[2] += index("abcdefghijklmno", substr(row[3], n, 1))
				printf "0x%x\n", row[2]
			}
		}' called "$LIBRARIES/$1.lengths" | sort -u
}

torture_library() {
	local hits=0 batches=(batch0) batch seed addresses
	[ -z "${TORTURE_SAMPLES:-}" ] || mapfile -t batches < <(sed 's/_.*//' "$LIBRARIES/$1.lengths" | sort -u)
	write_workload
	for batch in "${batches[@]}"; do
		torture "$1" "${batch}_*" --patch-all
		gojq -r '.sites[] | select(.hits > 0).address' report >>called
		torture "$1" "${batch}_*" --patch-all --return
	done
	[ -s called ]
	for seed in $(seq "${TORTURE_SAMPLES:-1}"); do
		mapfile -t addresses < <(sample_instructions "$1" "$seed")
		# The probes of odd samples are per process, as by default.
		((seed % 2)) || addresses+=(--patch-all)
		torture "$1" "${addresses[@]}"
	done
	note "$1 on $GUEST: $hits hits, in ${#batches[@]} batches of functions and ${TORTURE_SAMPLES:-1} of instructions"
}

test_loader() {
	torture_library ld.so
}

test_libc() {
	torture_library libc.so.6
}

test_libstdcxx() {
	torture_library libstdc++.so.6
}
