// Forks, uses threads and signals, throws and longjmps, through much of libc and libstdc++.
// Its output is always the same. With an argument it runs only throw_and_dispatch().
#include <algorithm>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <map>
#include <spawn.h>
#include <sstream>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define OWN_FRAME extern "C" __attribute__((noipa))

struct Handler {
	virtual int run(int number) = 0;
};

struct Parser : Handler {
	int run(int number) override
	{
		if (number % 10 == 9)
			throw std::runtime_error("nine");
		return 3 * number;
	}
};

struct Negator : Handler {
	int run(int number) override { return -number; }
};

// It ends in a virtual call.
OWN_FRAME int dispatch(Handler *handler, int number)
{
	return handler->run(number);
}

OWN_FRAME int leaf(int number)
{
	getppid();
	return number % 10 == 4 ? -22 : number;
}

// With pointer authentication, it returns by retaa.
OWN_FRAME int thrower(int number)
{
	if (number % 10 == 9)
		throw number;
	number = leaf(number);
	getpid();
	return number;
}

// Of 30 calls of each function, 3 throw.
static void throw_and_dispatch()
{
	Parser parser;
	Negator negator;
	int sum = dispatch(&negator, 0), caught = 0;

	for (int i = 1; i < 30; i++) {
		try {
			sum += dispatch(&parser, i);
		} catch (const std::exception &) {
			caught++;
		}
	}
	for (int i = 0; i < 30; i++) {
		try {
			sum += thrower(i);
		} catch (int) {
			caught++;
		}
	}
	std::cout << "sum " << sum << " caught " << caught << std::endl;
}

static void use_library()
{
	std::map<std::string, double> table;
	std::stringstream text;
	std::string word;
	char buffer[64];

	for (int i = 0; i < 8; i++)
		text << std::setw(6) << std::hex << i * 7919 << ' ' << std::scientific << i / 3.0 << '\n';
	for (double value; text >> word >> value;)
		table[word + std::string(20, 'x')] = value;
	try {
		std::cout << table.size() << ' ' << std::stoi("none");
	} catch (const std::invalid_argument &error) {
		std::cout << error.what() << '\n';
	}
	try {
		std::ifstream file;

		file.exceptions(std::ios::failbit);
		file.open("/no/such/file");
	} catch (const std::ios::failure &) {
		time_t day = 86400;

		strftime(buffer, sizeof(buffer), "%A %F", gmtime(&day));
		std::cout << strerror(ENOENT) << ' ' << buffer << ' ' << strtod("1.25e3", nullptr) << '\n';
	}
	void *library = dlopen("libm.so.6", RTLD_LAZY);
	std::cout << reinterpret_cast<double (*)(double)>(dlsym(library, "cbrt"))(27) << '\n';
	dlclose(library);
}

static void use_threads()
{
	std::condition_variable changed;
	std::vector<std::future<int>> results;
	std::mutex lock;
	int turn = 0;

	for (int i = 0; i < 3; i++)
		results.push_back(std::async(std::launch::async, [&, i] {
			static thread_local std::string own;
			std::unique_lock<std::mutex> held(lock);

			changed.wait(held, [&] { return turn == i; });
			own = std::to_string(turn++);
			changed.notify_all();
			if (i == 1)
				throw std::range_error(own);
			return i;
		}));
	for (auto &result : results) {
		try {
			std::cout << result.get() << '\n';
		} catch (const std::range_error &error) {
			std::cout << "thrown " << error.what() << '\n';
		}
	}
	// Cancelling unwinds the thread from a signal handler.
	pthread_t sleeper;
	void *result;

	pthread_create(&sleeper, nullptr, [](void *) -> void * { for (;;) pause(); }, nullptr);
	usleep(1000);
	pthread_cancel(sleeper);
	pthread_join(sleeper, &result);
	std::cout << "cancelled " << (result == PTHREAD_CANCELED) << '\n';
}

static sigjmp_buf escape;
static ucontext_t main_context, coroutine;

static void use_signals_and_jumps()
{
	static char stack[65536];
	const itimerval soon = { {}, { 0, 1000 } };
	int numbers[] = { 3, 1, 2 };
	sigset_t blocked, none;

	signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
	if (!sigsetjmp(escape, 1))
		std::cout << strlen(*static_cast<char *volatile *>(memset(stack, 0, 8)));
	signal(SIGSEGV, SIG_DFL);
	if (!sigsetjmp(escape, 1))
		qsort(numbers, 3, sizeof(int), [](const void *, const void *) -> int { siglongjmp(escape, 1); });
	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGALRM);
	sigprocmask(SIG_BLOCK, &blocked, nullptr);
	signal(SIGALRM, [](int) {});
	setitimer(ITIMER_REAL, &soon, nullptr);
	std::cout << "suspended " << sigsuspend(&none) << '\n';
	getcontext(&coroutine);
	coroutine.uc_stack = { stack, 0, sizeof(stack) };
	coroutine.uc_link = &main_context;
	makecontext(&coroutine, [] { std::cout << "coroutine\n"; }, 0);
	swapcontext(&main_context, &coroutine);
}

static void show_end_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	std::cout << "status " << status << std::endl;
}

static void use_processes()
{
	char name[] = "false", *arguments[] = { name, nullptr };
	pid_t child;

	std::cout.flush();
	if (!(child = fork()))
		exit(3);
	show_end_of(child);
	if (!(child = vfork()))
		_exit(4);
	show_end_of(child);
	posix_spawnp(&child, name, nullptr, nullptr, arguments, environ);
	show_end_of(child);
}

int main(int argc, char **)
{
	throw_and_dispatch();
	if (argc > 1)
		return 0;
	use_library();
	use_threads();
	use_signals_and_jumps();
	use_processes();
	return 5;
}
