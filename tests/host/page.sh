# shellcheck shell=bash
# needs: own_build
# slow: test-all
# preemptlat's and epollcount's pages, made in a guest and driven in headless Chromium.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/guests.sh
. "$TESTS/guests.sh"
# shellcheck source=tests/browser.sh
. "$TESTS/browser.sh"

test_heat_maps_and_flame_graph() {
	cat >job <<-'END'
		cp /usr/bin/inject '<img src=x>'
		preemptlat --engine canary --html page.html --threshold 1ms --comm victim -- sh -c 'victim sleep 2000 1000 & sleep 0.1; kill -CONT $!
			./"<img src=x>" preempt 5250 12; chrt -f 99 busy spin 500; inject hardirq 10000 1' >/dev/null
		cat page.html
	END
	boot_guest "$GUEST" --machine counted job >page.html
	expect_no_text page.html 'https?:|<link|<script src'
	browse --screenshot="$BUILD/test-logs/page.png" "file://$PWD/page.html"

	drive page.html page.js >found
	# The canary sees each of the 12 sections up to its period of 1 ms short, which is still one bucket.
	expect found '.images == 0' '.captions == ["CPU 0, preempt", "CPU 0, irq", "CPU 0, victims\u0027 waits"]' \
		'.maps_with_red_cells == 3' '.verdict_lines == 6' \
		'.first_cells == ["victim", "bpf", "higher_priority_task", "hrtimer_wakeup"]' \
		'.task_width | . > 80 and . < 90' '.task_width_zoomed == 100' \
		'.matches | test("^Matches: (5[0-9]|6[0-3])[0-9.]*ms, 8[0-9]")' '.hover | test("^[0-9]+ of 4.19ms to 8.39ms")'
}

test_timeline_and_flame_graph_of_stalls() {
	cat >job <<-'END'
		cp /usr/bin/stalls '<img src=x>'
		epollcount --html page.html 400ms -- './<img src=x>' two-ways 120 >/dev/null
		cat page.html
	END
	boot_guest "$GUEST" --machine counted job >page.html
	expect_no_text page.html 'https?:|<link|<script src'
	browse --screenshot="$BUILD/test-logs/stall_page.png" "file://$PWD/page.html"

	drive page.html stall_page.js >found
	expect found '.images == 0 and .lanes == 1' '.findings | length == 1 and all(startswith("blocked: &lt;img"))' \
		'.bars | length == 6 and . == sort' '.hover | test("Z: 24[0-9]ms, sleeping")' \
		'.on_cpu_width | . > 66 and . < 73' '.causes == ["on_cpu", "sleeping: timer"]'
}
