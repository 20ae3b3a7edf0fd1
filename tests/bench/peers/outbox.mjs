// Benchmark of an outbox relay on PostgreSQL. Prints one JSON line.
//
//   node outbox.mjs --pg-port 7200 --peer pg-boss --mode drain --messages 20000
//
//   --peer   pg-boss, or outbox-polling or outbox-replication of pg-transactional-outbox; the last
//            needs wal_level=logical, and can skip messages, which "unhandled" counts
//   --mode   drain: the relay starts on a backlog of --messages, and is timed until all are marked done
//            delay: --messages commits, one every 10 ms; p50 and p99 are from sending COMMIT to the handler
//   --tuned  large batches, the shortest polling and parallel handling, in place of the peer's defaults
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import pg from 'pg';
import PgBoss from 'pg-boss';
import outbox from 'pg-transactional-outbox';
import { databaseUrl, freshDatabase, integer, measure, query } from './postgresql.mjs';

const LIMIT_MS = 8000;

const { values: args } = parseArgs({
  options: {
    'pg-port': { type: 'string' },
    peer: { type: 'string' },
    mode: { type: 'string', default: 'drain' },
    messages: { type: 'string', default: '300' },
    tuned: { type: 'boolean', default: false },
  },
});
const { peer: peerName, mode, tuned } = args;
if (mode !== 'drain' && mode !== 'delay') throw new Error('--mode must be drain or delay');
const [port, messages] = [integer(args, 'pg-port', 1), integer(args, 'messages', 1)];
const url = databaseUrl(port);

// Each peer gives: add(client, payload), start(handle), which returns a stop function, and a query
// for a message that is not yet marked done.
async function openBoss() {
  const boss = new PgBoss(url);
  await boss.start();
  await boss.createQueue('orders');
  return {
    add: (client, payload) => boss.send('orders', payload, { db: { executeSql: (text, values) => client.query(text, values) } }),
    async start(handle) {
      // A worker sleeps between batches even with a backlog, unless it is notified.
      const worker = await boss.work('orders', tuned ? { batchSize: 1000, pollingIntervalSeconds: 0.5 } : {}, async (jobs) => {
        for (const job of jobs) handle(job.data);
        if (tuned && jobs.length === 1000) boss.notifyWorker(worker);
      });
      return () => boss.stop({ graceful: false });
    },
    unfinished: "SELECT FROM pgboss.job WHERE name = 'orders' AND state <> 'completed' LIMIT 1",
  };
}

async function openOutbox(replication) {
  const { DatabaseSetup: sql } = outbox;
  const setup = { outboxOrInbox: 'outbox', schema: 'public', table: 'outbox', listenerRole: 'postgres',
    nextMessagesName: 'next_messages', publication: 'outbox', replicationSlot: 'peer_bench' };
  await query(url, sql.dropAndCreateTable(setup), ...(replication
    ? [sql.setupReplicationCore(setup), "SELECT pg_create_logical_replication_slot('peer_bench', 'pgoutput')"]
    : [sql.createPollingFunction(setup), sql.setupPollingIndexes(setup)]));
  const config = {
    outboxOrInbox: 'outbox',
    dbListenerConfig: { connectionString: url },
    settings: { dbSchema: 'public', dbTable: 'outbox', enableMaxAttemptsProtection: false, enablePoisonousMessageProtection: false,
      nextMessagesFunctionName: 'next_messages', dbPublication: 'outbox', dbReplicationSlot: 'peer_bench',
      ...(tuned && { nextMessagesBatchSize: 100, nextMessagesPollingIntervalInMs: 10 }) },
  };
  const logger = outbox.getDisabledLogger();
  const store = outbox.initializeMessageStorage(config, logger);
  return {
    add: (client, payload) => store({ id: randomUUID(), aggregateType: 'order', aggregateId: String(payload.number),
      messageType: 'placed', concurrency: tuned ? 'parallel' : 'sequential', payload }, client),
    start(handle) {
      const handler = { handle: async (message) => handle(message.payload) };
      const [stop] = replication
        ? outbox.initializeReplicationMessageListener(config, handler, logger,
          tuned ? { concurrencyStrategy: outbox.createReplicationFullConcurrencyController() } : {})
        : outbox.initializePollingMessageListener(config, handler, logger);
      return stop;
    },
    unfinished: 'SELECT FROM outbox WHERE processed_at IS NULL LIMIT 1',
  };
}

const PEERS = { 'pg-boss': openBoss, 'outbox-polling': () => openOutbox(false), 'outbox-replication': () => openOutbox(true) };
if (!PEERS[peerName]) throw new Error(`--peer must be one of ${Object.keys(PEERS).join(', ')}`);
await freshDatabase(port);
const peer = await PEERS[peerName]();
const producer = new pg.Client(url);
await producer.connect();

const since = new Float64Array(messages);
const delays = new Map();
let duplicates = 0;
function handle({ number }) {
  if (delays.has(number)) duplicates++;
  else delays.set(number, performance.now() - since[number]);
}

async function commit(first, count) {
  await producer.query('BEGIN');
  for (let number = first; number < first + count; number++) await peer.add(producer, { number, customer: 'acct_1042', cents: 1500 });
  since.fill(performance.now(), first, first + count);
  await producer.query('COMMIT');
}

let stop;
if (mode === 'drain') {
  for (let first = 0; first < messages; first += 100) await commit(first, Math.min(100, messages - first));
  await producer.query('ANALYZE');
} else {
  stop = await peer.start(handle);
  await sleep(500);
}
const figures = await measure(url, async () => {
  const start = performance.now();
  if (mode === 'drain') {
    since.fill(start);
    stop = await peer.start(handle);
  } else {
    for (let number = 0; number < messages; number++) await Promise.all([commit(number, 1), sleep(10)]);
  }
  const done = async () => delays.size === messages && (await producer.query(peer.unfinished)).rowCount === 0;
  while (performance.now() - start < LIMIT_MS && !(await done())) await sleep(5);
  return [...delays.values()];
});
console.log(JSON.stringify({ peer: peerName, mode, tuned, ...figures, unhandled: messages - figures.ops, duplicates }));
await stop();
// A slot that is left behind would keep the server's WAL for ever.
while ((await producer.query("SELECT FROM pg_replication_slots WHERE slot_name = 'peer_bench' AND active")).rowCount) await sleep(20);
await producer.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'peer_bench'");
process.exit(0);
