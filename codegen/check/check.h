/* A model to a plan, or to diagnostics. */
#pragma once

#include "plan.h"

/* The plan is whole only if error_count() is 0. */
plan *check_model(const model *source, const char *prefix);
