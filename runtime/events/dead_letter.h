/* What becomes of a message that was given up on. */
#pragma once

#include "events/consumer.h"

/*
 * For a partition that is given up and due: send the copy or look for its acknowledgement, and only
 * then finish the message. With no dead-letter topic, report that the partition is stuck.
 */
void idem_dead_letter_process(idem_consumer *consumer, idem_partition *partition);
