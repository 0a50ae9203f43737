/* Writes an HTML page with the report's JSON, the styles and the scripts inlined. */
#include "lib/output/page.h"

#include <stdlib.h>

EMBED_FILE(shared_style, "user/lib/output/page.css");
EMBED_FILE(shared_script, "user/lib/output/page.js");

/* Writes the report as JSON with every '<' escaped, so that no name can end the script element. */
static void put_data(const struct report *report, FILE *out)
{
	char *json = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&json, &size);

	if (memory) {
		render_json(report, memory);
		fclose(memory);
	}
	for (size_t i = 0; i < size; i++) {
		if (json[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(json[i], out);
	}
	free(json);
}

void render_page(const struct report *report, const char *script, FILE *out)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		"<title>probekit</title>\n<style>\n%s</style>\n<body>\n"
		"<noscript>This page is drawn by JavaScript.</noscript>\n"
		"<script type=\"application/json\" id=\"report\">\n",
		shared_style);
	put_data(report, out);
	fprintf(out, "</script>\n<script>\n%s\n%s</script>\n</html>\n", shared_script, script);
}
