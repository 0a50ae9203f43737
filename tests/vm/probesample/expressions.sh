# shellcheck shell=bash
# needs: sanitizers
# needs: !bpf_cookies
# machine: counted
# Casts, globals, the functions that display, warnings, and aggregation by several keys.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# sample FUNCTION OPTION...: leaves `report`, `samples` and `text`.
sample() {
	probesample record -j -x "/corpus/${program:-typed}" "$@" -- "/corpus/${program:-typed}" >report 2>err
	probesample script -j >samples
	probesample script >text
}

test_pointers() {
	sample draw -a 'x=((struct shape *)opaque)->corner.x, word=*(u32 *)((u64)numbers + 8), second=*(numbers + 1),
		offset=(char *)&shape->colour - (char *)shape, count=&numbers[2] - numbers, size=sizeof(*shape) + sizeof(struct point),
		y=shape->next ? shape->next->corner.y : -1, kind=at.x < 0 ? "left" : "right", limit=((settings_t *)&settings)->limit'
	expect_lines samples 'map(.args) | .[0] == {x: 5, word: 30, second: 20, offset: 16, count: 2, size: 72, y: 6, kind: "left", limit: 64}' \
		'.[1].args | .x == -1 and .y == -1 and .kind == "right"'
	probesample script -j -f 'y < 0 && *(numbers + 1) == 20' >samples
	expect samples '.args.x == -1'
}

# needs: sanitizers
test_globals_of_other_files() {
	sample draw -a 'settings.name, only_here, level@typed_third.c'
	expect_lines samples '.[0].args == {"settings.name": "fast", only_here: 22, "level@typed_third.c": 3}'
	expect_refusal 2 'write level@typed_second.c or level@typed_third.c' probesample list -x /corpus/typed draw -a level
	program=typed-bare sample many -a 'arg6,arg9,limit=*(int *)&settings'
	expect samples '.args == {arg6: 7, arg9: 10, limit: 64}'
}

test_whole_values() {
	sample draw -a '*shape,at'
	expect_lines samples '.[0].args.at == {x: -7, y: 8}' \
		'.[0].args["*shape"] | del(.next) == {corner: {x: -1, y: 2}, colour: "GREEN", flag: 1, depth: -3, label: "box",
			ratio: 0.1, area: (0.1 + 0.2), bytes: [1, 0, 255]}'
	expect_text text ' draw at typed.c:[0-9]+  \*shape=\{corner=\{x=-1, y=2\}, colour=GREEN, .* area=0.30000000000000004, bytes=\[1, 0, 255\], next=0x'
	sample draw -a 'shape->area,shape->bytes,raw=buf(shape->label, 4),digits=hex(buf(numbers, 2)),depth=hex(shape->depth)'
	expect_lines samples '.[0].args == {"shape->area": (0.1 + 0.2), "shape->bytes": [1, 0, 255], raw: "box\\x00", digits: "0a00", depth: "0xfffffffd"}'
	sample draw -a '*shape,a=str(opaque),b=str(numbers),c=buf(opaque, 1)'
	expect_lines samples '.[0] | .args_cut_short == ["*shape"] and (.args["*shape"] | .area > 0.3 and has("next") == false)'
}

test_network_values() {
	sample route -a 'port=ntohs(header->port),v4=ip(header->address),v6=ip(header->address6),peer=ip(peer),sym(callback)'
	expect report '.notes == []'
	expect_lines samples 'map(.args) == ([["192.0.2.7", "second"], ["::1", "third"]] |
		map({port: 8080, v4: "10.1.2.3", v6: "2001:db8::5", peer: .[0], "sym(callback)": .[1]}))'
	probesample script -j -f 'v4 == "10.1.2.3" && peer == "::1"' >samples
	expect samples '.args["sym(callback)"] == "third"'
	sample route -f 'header->port == htons(8080) && ip(peer) == "192.0.2.7" && ip(header->address6) != "::1"'
	expect report '.matched == 1 and .notes == []'
	expect samples '.args["ntohs(header->port)"] == 8080'
	sample route -f 'header->port == 8080' -a 0
	expect report '.matched == 0' '.notes | map(.kind) == ["byte_order"]'
	expect_text err 'write ntohs\(header->port\)'
}

# needs: sanitizers
test_errors_and_warnings() {
	sample find --return -f 'is_err(retval)' -a 'errno(retval),retval == -ENOENT,duration'
	expect samples '.args | .["errno(retval)"] == "ENOENT" and .["retval == -ENOENT"] == 1'
	expect_text text '^[0-9.]+  typed  .* find at typed.c:[0-9]+ < main  .* duration=[0-9.]+[nu]s$'
	sample find --return -f 'retval < 0 || key < 0'
	expect report '.matched == 0' '.notes | map(.kind) == ["constant_condition", "constant_condition"]'
	expect_text err 'retval < 0 is never true.*write is_err\(retval\)' 'write \(s32\)key'
	program=typed-bare sample find --return -f 'retval < 0'
	expect_text err 'retval has no known type.*write \(int\)retval'
}

test_aggregation() {
	probesample record -j -x /corpus/typed draw route --count-by 'probe, left=at.x < 0, sym(callback)' --sum at.x -- /corpus/typed >report
	expect report '.sum == -6 and .unknown_summands == 2' '.counts | map(.keys + [.sum]) | sort ==
		[["draw", 0, null, 1], ["draw", 1, null, -7], ["route", null, "second", null], ["route", null, "third", null]]'
	probesample record do_epoll_wait --count-by 'comm,odd=epfd & 1' --sum epfd --top 1 --prom-file waits.prom -- waits fail 5 >text
	expect_text text '^ +2 +-6  waits +0$' '^1 smaller rows'
	expect_text waits.prom 'summed_negative_total.*key="waits,1".* 9$'
	expect_equal "$(grep -oE ' (odd$|ADDRESS)' text | tr -d '\n')" ' odd ADDRESS'
	probesample record -j do_epoll_wait --count-by 'stack,epfd < -3' --hist epfd -- waits fail 5 >report
	expect report '.counts | map([.keys[1], .count]) == [[0, 3], [1, 2]]' \
		'.counts | all(.keys[0] | .[0] == "do_epoll_wait" and index("fail_waits"))' '.counts[1].buckets == [{min: -7, max: -4, count: 2}]'
}
