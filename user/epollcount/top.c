/* Draws the --top view with ANSI escape sequences, and handles its keys. */
#include "epollcount/top.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/vector.h"
#include "lib/run/signals.h"

/* Switch to the alternate screen, with the cursor and line wrapping off; and switch back. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"

static struct termios usual_modes;
static volatile sig_atomic_t is_active;
static struct report *latest;
static struct winsize drawn_size;
static const char *sort_key = "calls";
static bool is_reversed;

int top_check(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)
		       ? 0
		       : error_usage("--top needs a terminal: give an interval instead");
}

/* Also called from a signal handler. */
void top_leave(void)
{
	if (!is_active)
		return;
	is_active = false;
	if (write(STDOUT_FILENO, LEAVE_SCREEN, sizeof(LEAVE_SCREEN) - 1) > 0)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_modes);
}

static const struct report *shown_table(void)
{
	if (latest)
		report_for_each(member, latest)
			if (member->kind == REPORT_TABLE && member->label && member->first)
				return member;
	return NULL;
}

static bool is_column(const struct report *cell)
{
	return cell->label && cell->key && cell->kind >= REPORT_UNKNOWN;
}

static int in_chosen_order(const void *left, const void *right)
{
	const struct report *a = report_find(*(const struct report *const *)left, sort_key);
	const struct report *b = report_find(*(const struct report *const *)right, sort_key);
	int order = a->text && b->text ? strcmp(a->text, b->text) : COMPARE(b->number, a->number);

	return is_reversed ? -order : order;
}

/* Builds the screen: a header, the findings and notes, and at most a screenful of sorted rows. */
static struct report *make_view(void)
{
	struct report *view = report_add(NULL, REPORT_OBJECT, NULL, NULL), *rows;
	const struct report *table = shown_table();
	VECTOR(const struct report *) sorted = { 0 };

	report_text(view, NULL, "", "epollcount");
	if (latest) {
		report_copy(view, report_find(latest, "calls"));
		report_copy(view, report_find(latest, "lost"));
	}
	if (table)
		report_text(view, NULL, "order", report_find(table->first, sort_key)->label);
	report_text(view, NULL, "keys", "< > order, r reverse, q quit");
	if (latest)
		report_for_each(finding, report_find(latest, "findings"))
			report_note(view, NULL, "%s: %s", finding->first->text,
				    report_find(finding, "message")->text);
	if (latest)
		report_for_each(note, report_find(latest, "notes"))
			report_note(view, NULL, "note: %s", report_find(note, "message")->text);
	rows = report_add(view, REPORT_TABLE, NULL, "");
	if (table)
		report_for_each(row, table)
			*vector_push(&sorted) = row;
	vector_sort(&sorted, in_chosen_order);
	for (size_t i = 0; i < sorted.count && i < drawn_size.ws_row; i++)
		report_copy(rows, sorted.items[i]);
	vector_free(&sorted);
	return view;
}

static struct winsize terminal_size(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row && size.ws_col ? size : (struct winsize){ 24, 80 };
}

/* How many bytes of a UTF-8 line fit the terminal's width. With `wraps`, it breaks at a space. */
static size_t fitting_part(const char *line, bool wraps)
{
	size_t size = 0, blank = 0;

	for (size_t width = 0; line[size]; size++) {
		if ((line[size] & 0xc0) != 0x80 && width++ == drawn_size.ws_col)
			return wraps && blank ? blank : size;
		blank = line[size] == ' ' ? size + 1 : blank;
	}
	return size;
}

static void draw(void)
{
	char *text = NULL, *rest, *line;
	struct report *view;
	size_t size, rows = 0;
	FILE *memory = open_memstream(&text, &size);

	if (!memory)
		return;
	drawn_size = terminal_size();
	view = make_view();
	render_text(view, memory);
	fclose(memory);
	report_free(view);
	fputs(HOME, stdout);
	/* Indented lines are table rows, and are truncated. Other lines are wrapped. */
	for (rest = text; rows < drawn_size.ws_row && (line = strsep(&rest, "\n"));) {
		bool wraps = *line != ' ';

		do {
			size = fitting_part(line, wraps);
			printf("%s" CLEAR_LINE "%.*s", rows++ ? "\n" : "", (int)size, line);
			line += size;
		} while (wraps && *line && rows < drawn_size.ws_row);
	}
	if (rows < drawn_size.ws_row)
		fputs("\n" CLEAR_BELOW, stdout);
	fflush(stdout);
	free(text);
}

void top_enter(void)
{
	struct termios modes;

	tcgetattr(STDIN_FILENO, &usual_modes);
	modes = usual_modes;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
	modes.c_cc[VSUSP] = modes.c_cc[VQUIT] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	is_active = true;
	signals_before_forced_end = top_leave;
	fputs(ENTER_SCREEN, stdout);
}

void render_top(const struct report *report, FILE *out)
{
	if (!is_active) {
		render_text(report, out);
		return;
	}
	report_free(latest);
	latest = report_copy(NULL, report);
	draw();
}

static void move_order(bool forwards)
{
	const struct report *table = shown_table(), *previous = NULL;

	if (!table)
		return;
	report_for_each(cell, table->first) {
		if (!is_column(cell))
			continue;
		if (previous && !strcmp(forwards ? previous->key : cell->key, sort_key)) {
			sort_key = forwards ? cell->key : previous->key;
			return;
		}
		previous = cell;
	}
}

bool top_poll(void)
{
	struct winsize size = terminal_size();
	char keys[64];
	ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));

	/* The escape sequences of the right and left arrow keys end in C and D. */
	for (ssize_t i = 0; i < count; i++) {
		if (keys[i] == 'q')
			return false;
		if (keys[i] && strchr("<>CD", keys[i]))
			move_order(keys[i] == '>' || keys[i] == 'C');
		is_reversed ^= keys[i] == 'r';
	}
	if (count > 0 || size.ws_row != drawn_size.ws_row || size.ws_col != drawn_size.ws_col)
		draw();
	return true;
}
