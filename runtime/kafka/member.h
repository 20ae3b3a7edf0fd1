/* A member of a consumer group, as events/transport.h describes it. */
#pragma once

#include "events/transport.h"
#include "kafka/settings.h"

idem_status idem_kafka_join(idem_transport *transport, const idem_kafka_settings *settings,
                            idem_membership *membership, idem_group_member **joined,
                            idem_error *error);
const idem_message *idem_kafka_next(idem_group_member *member, int timeout_ms);
void idem_kafka_pause(idem_group_member *member, const char *topic, int32_t partition, bool paused);
void idem_kafka_commit(idem_group_member *member, const char *topic, int32_t partition,
                       int64_t offset);
void idem_kafka_leave(idem_group_member *member);
