#include "kept_scores.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "scan.h"

static const double longest_cycle_s = 1;

static const char *end_of(const struct candidate *candidate)
{
    return candidate->name + candidate->name_len;
}

void kept_scores_keep(struct kept_scores *kept, const struct placement *placement)
{
    kept_scores_clear(kept);
    if (!placement->scored)
        return;
    const struct candidate *each = placement->candidates, *end = each + placement->candidate_count;
    kept->scores = MEM_NEW(unsigned char, placement->candidate_count);
    kept->kept_s = placement->now_s;
    for (size_t run; each < end; each += run) {
        run = each->refusal ? 1 : extender_scan_run(each, end);
        if (each->refusal)
            continue;
        buf_text(&kept->names, kept->count ? "\",\"" : "");
        buf_add(&kept->names, each->name, (size_t)(end_of(&each[run - 1]) - each->name));
        for (size_t i = 0; i < run; i++)
            kept->scores[kept->count + i] = (unsigned char)each[i].score;
        kept->count += run;
    }
}

bool kept_scores_recall(const struct kept_scores *kept, struct placement *placement)
{
    struct candidate *candidates = placement->candidates;
    if (!kept->count || kept->count != placement->candidate_count ||
        fabs(placement->now_s - kept->kept_s) > longest_cycle_s ||
        (size_t)(end_of(&candidates[kept->count - 1]) - candidates->name) != kept->names.len ||
        memcmp(candidates->name, buf_string(&kept->names), kept->names.len) != 0)
        return false;
    for (size_t i = 0; i < kept->count; i++)
        candidates[i].score = kept->scores[i];
    return true;
}

void kept_scores_clear(struct kept_scores *kept)
{
    buf_clear(&kept->names);
    free(kept->scores);
    *kept = (struct kept_scores){0};
}
