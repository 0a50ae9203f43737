/* Watches each loop's counters for symptoms, and has a deep look taken where one shows. */
#pragma once

#include "epollcount/workers.h"

struct diagnosis {
	struct ledger *ledger;
	const struct earlier *earlier;
	struct families families;
	/* One at a time. It has no loops when there is none. */
	struct look look;
	bool looks_for_herd;
	uint64_t window_start;
};

void diagnosis_start(struct diagnosis *diagnosis, struct ledger *ledger,
		     const struct earlier *earlier);
void diagnosis_take_news(struct account *account, const struct totals *news);
void diagnosis_forget(struct diagnosis *diagnosis, struct account *account);

/* At every poll. */
void diagnosis_tick(struct diagnosis *diagnosis, uint64_t now);
/* Just after an update of the ledger. It does nothing until a window is over. */
void diagnosis_judge(struct diagnosis *diagnosis, uint64_t now);
/* Just before a report. */
void diagnosis_conclude(struct diagnosis *diagnosis, uint64_t now, bool is_final);
void diagnosis_free(struct diagnosis *diagnosis);
