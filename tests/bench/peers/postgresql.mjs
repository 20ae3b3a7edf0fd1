// For the peers that use PostgreSQL. Each needs a server on loopback that trusts the user
// postgres, and drops and recreates the database peer_bench in it.
import { readFileSync } from 'node:fs';
import pg from 'pg';

export function integer(args, name, min) {
  const value = Number(args[name]);
  if (!Number.isInteger(value) || value < min) throw new Error(`--${name} must be an integer >= ${min}`);
  return value;
}

export const databaseUrl = (port, name = 'peer_bench') => `postgresql://postgres@127.0.0.1:${port}/${name}`;

// Runs each statement on a connection of its own; returns the rows of the last.
export async function query(url, ...statements) {
  const client = new pg.Client(url);
  await client.connect();
  let result;
  for (const statement of statements) result = await client.query(statement);
  await client.end();
  return result.rows;
}

export const freshDatabase = (port) =>
  query(databaseUrl(port, 'postgres'), 'DROP DATABASE IF EXISTS peer_bench WITH (FORCE)', 'CREATE DATABASE peer_bench');

// Calls operation(worker), `inflight` at a time, for `seconds`; returns the latencies in milliseconds.
export async function drive(inflight, seconds, operation) {
  const latencies = [];
  const end = performance.now() + seconds * 1000;
  await Promise.all(Array.from({ length: inflight }, async (_, worker) => {
    for (let start; (start = performance.now()) < end; ) {
      await operation(worker);
      latencies.push(performance.now() - start);
    }
  }));
  return latencies;
}

// The CPU time of a process and its children, living or not, at Linux's 100 ticks a second.
function treeCpuMicros(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    return fields.slice(11, 15).reduce((sum, ticks) => sum + ticks * 1e4, 0) +
      children.reduce((sum, child) => sum + treeCpuMicros(child), 0);
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return 0;
    throw error;
  }
}

async function serverCounters(url) {
  const [row] = await query(url, `SELECT pg_current_wal_insert_lsn() - '0/0' AS wal,
    pg_snapshot_xmax(pg_current_snapshot()) AS xid, split_part(pg_read_file('postmaster.pid'), E'\\n', 1) AS pid`);
  return { wal: Number(row.wal), xid: Number(row.xid), cpu: treeCpuMicros(row.pid) };
}

// Times work(), which returns one latency in milliseconds for each operation.
export async function measure(url, work) {
  const before = await serverCounters(url);
  const cpuStart = process.cpuUsage();
  const start = performance.now();
  const latencies = Float64Array.from(await work());
  const seconds = (performance.now() - start) / 1000;
  const cpu = process.cpuUsage(cpuStart);
  const after = await serverCounters(url);

  latencies.sort();
  const ops = latencies.length;
  const round = (value) => Math.round(value * 100) / 100;
  const percentile = (p) => Math.round(latencies[Math.floor((ops - 1) * p)] * 1000);
  return {
    ops,
    seconds: round(seconds),
    ops_per_s: Math.round(ops / seconds),
    p50_us: percentile(0.5),
    p99_us: percentile(0.99),
    max_us: percentile(1),
    cpu_us_per_op: round((cpu.user + cpu.system) / ops),
    pg_cpu_us_per_op: round((after.cpu - before.cpu) / ops),
    pg_write_transactions_per_op: round((after.xid - before.xid) / ops),
    pg_wal_bytes_per_op: Math.round((after.wal - before.wal) / ops),
    max_rss_mib: Math.round(process.resourceUsage().maxRSS / 1024),
  };
}
