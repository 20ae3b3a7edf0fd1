/* What the commands about one record share. */
#pragma once

#include "bus/settlement.h"
#include "ctl/output.h"

/* Peek at the record that the request names. */
idem_settlement idem_ctl_find(const idem_ctl_request *request, idem_error *error);

/* Say that it is not there, with any hint as to why. */
idem_exit idem_ctl_no_record(const idem_ctl_request *request);
