// Times each cold function against a bare import of the clients that it calls: npm run bench -- cold-start
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { readPipelines } from '../../cli/project/read-pipelines.ts';
import { publishRevision } from '../../cli/revisions/publish.ts';
import type { Message } from '../../lib/ports/bus.ts';
import { startEmulators } from '../cloud/rig/emulators.ts';
import { startRig } from '../cloud/rig/rig.ts';
import { standardTopology } from '../cloud/rig/topology.ts';
import { idleWarehouse } from '../stand-ins/idle-warehouse.ts';
import { loopback } from '../stand-ins/loopback.ts';
import { median, scratch, timed } from './measure.ts';
import { compileShape } from './shapes.ts';

const ROUNDS = 7;
const INGEST = { 'pipeline.yaml': 'ingest: {raw.rows: {files: "{date}.csv", columns: {n: INT64}}}' };

const emulators = await startEmulators();
const webhook = loopback(() => createServer((_, response) => response.end()));
const topology = standardTopology({}, { settings: 'alerts: {webhook_secret: slack}' });
topology.functions.find(({ name }) => name === 'alert')!.variables.NOROSHI_WEBHOOK_URL =
  `http://${await webhook.listen()}/`;
const rig = await startRig({ emulators, topology, pubsub: 'instant', warehouse: idleWarehouse });
type Sample = { ms: number; cpuMs: number };
const times: Record<string, { clients: string; bare: Sample[]; cold: Sample[] }> = {};

/** CPU time suffers less than elapsed time from a busy machine. It needs Linux, which counts it in ticks of 10 ms. */
function cpuMsOf(pid: number | undefined) {
  if (process.platform !== 'linux') return NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return 10 * (Number(user) + Number(system));
}

function timeImports(clients: string[]): Sample {
  const imports = clients.map((client) => `import '@google-cloud/${client}';`).join('');
  const report = 'const { user, system } = process.cpuUsage(); console.log((user + system) / 1000);';
  const { ms, stdout } = timed(process.execPath, ['--input-type=module', '-e', imports + report]);
  return { ms, cpuMs: parseFloat(stdout) };
}

/** From starting the process, under the framework, until it has answered its first message. */
async function timeFirstAnswer(name: string, { data, attributes }: Message) {
  await rig.functions[name].kill();
  const message = { messageId: '1', publishTime: new Date().toISOString(), data: btoa(data), attributes };
  const [callsBefore, started] = [rig.calls.length, performance.now()];
  const status = await rig.functions[name].deliver({ message, subscription: name });
  const elapsed = performance.now() - started;
  if (status !== 204) throw new Error(`${name} answered ${status}: ${rig.logs.at(-1)?.message}`);
  const cpuMs = cpuMsOf((await rig.functions[name].start()).child.pid);
  await rig.idle();

  const own = rig.calls.slice(callsBefore).filter(({ caller }) => caller === name);
  const clients = [...new Set(own.map(({ service }) => service))].toSorted();
  times[name] ??= { clients: clients.join(' '), bare: [], cold: [] };
  times[name].cold.push({ ms: elapsed, cpuMs });
  times[name].bare.push(timeImports(clients));
}

/** The message that `cause` leads to on a topic, kept from its function. */
async function intercept(topic: string, cause: () => Promise<unknown>) {
  let held!: Message;
  rig.faults.lose = (message) => message.topic.endsWith(topic) && Boolean((held = message));
  await cause();
  await rig.idle();
  rig.faults.lose = undefined;
  return held;
}

const messageOf = (content: object) => ({ data: JSON.stringify(content), attributes: {} });

await publishRevision(rig.ports, compileShape('one', { first: [], second: ['first'] }));
await publishRevision(rig.ports, readPipelines(scratch(INGEST)).manifests[0]);
await rig.idle();
for (let day = 10; day < 10 + ROUNDS; day++) {
  // The dispatcher opens a run, and the others run a job and publish the next, convert a chunk and post an incident.
  const run = `2026-12-${day}`;
  const open = () => timeFirstAnswer('dispatcher', messageOf({ pipeline: 'one', run }));
  await timeFirstAnswer('job', await intercept('-jobs', open));
  await timeFirstAnswer('chunk', await intercept('-chunks', () => rig.ports.objects.raw.write(`${run}.csv`, 'n\n1\n')));
  await timeFirstAnswer('alert', messageOf({ jsonPayload: { incident: run, message: 'failed' } }));
}
await Promise.all([rig.close(), webhook.close()]);
emulators.stop();

const medianOf = (samples: Sample[], measure: keyof Sample) => median(samples.map((sample) => sample[measure]));
console.table(
  Object.entries(times).map(([name, { clients, bare, cold }]) => ({
    function: name,
    clients,
    bareImportMs: Math.round(medianOf(bare, 'ms')),
    firstAnswerMs: Math.round(medianOf(cold, 'ms')),
    ratio: Number((medianOf(cold, 'ms') / medianOf(bare, 'ms')).toFixed(2)),
    cpuRatio: Number((medianOf(cold, 'cpuMs') / medianOf(bare, 'cpuMs')).toFixed(2)),
  })),
);
