// An HTTP server that is healthy but for /bug, /regex and /exec. It prints its port, and ends on /quit.
// /bug leaves the nanoseconds that it took in the file `took`.
const {execSync} = require("child_process");
const {pbkdf2Sync} = require("crypto");
const {writeFileSync} = require("fs");

function hashPasswordOnTheLoop() {
	const start = process.hrtime.bigint();
	for (const end = Date.now() + 300; Date.now() < end;)
		pbkdf2Sync("password", "salt", 20000, 64, "sha512");
	writeFileSync("took", String(process.hrtime.bigint() - start));
}

function validateEmail(address) {
	for (const end = Date.now() + 300; Date.now() < end;)
		/^(a+)+$/.test(address);
}

const server = require("http").createServer((request, response) => {
	if (request.url === "/quit")
		process.exit(0);
	if (request.url === "/bug")
		hashPasswordOnTheLoop();
	if (request.url === "/regex")
		validateEmail("a".repeat(20) + "!");
	if (request.url === "/exec")
		execSync("sleep 0.4");
	response.end("ok\n");
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
