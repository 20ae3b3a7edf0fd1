/* The conformance cases, by the file that holds them. */
#pragma once

#include "store/conformance/trial.h"

typedef struct idem_case {
    const char *name;
    void (*run)(idem_trial *trial);
    bool (*applies)(const idem_store_methods *methods); /* NULL: to every store */
} idem_case;

/* Each list ends with a case that has no name. */
extern const idem_case idem_rule_cases[];
extern const idem_case idem_value_cases[];
extern const idem_case idem_race_cases[];
extern const idem_case idem_later_cases[];
extern const idem_case idem_transaction_cases[];
extern const idem_case idem_upkeep_cases[];
extern const idem_case idem_fork_cases[];

/* These take the trial's carrier as they find it, so that each way of sending can run them. */
void idem_case_every_pair(idem_trial *trial);
void idem_case_order(idem_trial *trial);
void idem_case_large_array(idem_trial *trial);
void idem_case_outcomes(idem_trial *trial);
