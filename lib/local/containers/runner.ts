import type { Readable } from 'node:stream';
import type { Containers, ContainerState, Launch } from '../../ports/containers.ts';
import type { LogEntry } from '../../ports/index.ts';
import type { Secrets } from '../../ports/secrets.ts';
import { redactedLines, redactorOf } from '../../secrets/redact.ts';
import { settlesWithin } from '../../settles-within.ts';
import { UserError } from '../../user-error.ts';
import { directRuntime } from './direct.ts';
import { dockerRuntime } from './docker.ts';
import type { Runtime, Running } from './runtime.ts';

const LINES_IN_ERROR = 5;
const LONGEST_LINE_IN_ERROR = 300;

interface Tracked {
  ended: Promise<ContainerState>;
  stop(): Promise<void>;
}

export function openRunner(secrets: Secrets, log: (entry: LogEntry) => void, variables: NodeJS.ProcessEnv): Containers {
  const runtime: Runtime =
    variables.NOROSHI_CONTAINERS === 'direct' ? directRuntime(variables) : dockerRuntime(variables);
  const known = new Map<string, Promise<Tracked | undefined>>();

  async function valuesOf(launch: Launch): Promise<Record<string, string>> {
    const named = Object.entries(launch.secrets).map(async ([name, secret]) => [name, await secrets.read(secret)]);
    return Object.fromEntries(await Promise.all(named)) as Record<string, string>;
  }

  function track(launch: Launch, running: Running, values: Record<string, string> | undefined): Tracked {
    const { pipeline, job } = launch;
    const last: string[] = [];
    const redact = redactorOf(Object.values(values ?? {}));
    async function show(stream: Readable): Promise<void> {
      const lines = redactedLines(redact, (line) => {
        if (last.push(line.slice(0, LONGEST_LINE_IN_ERROR)) > LINES_IN_ERROR) last.shift();
        log({ severity: 'INFO', pipeline, job, message: `${job}: ${line}` });
      });
      for await (const text of stream.setEncoding('utf8')) if (values) lines.write(text as string);
      lines.end();
    }
    const ended = Promise.all([running.exit, ...running.output.map(show)]).then(([code]): ContainerState => {
      if (code === undefined) return { state: 'absent' };
      if (code === 0) return { state: 'succeeded' };
      return { state: 'failed', message: [`its command exited with ${code}`, ...last].join('\n') };
    });
    return { ended, stop: running.stop };
  }

  /**
   * Takes over a container that a killed process left. Its output is shown only if its
   * secrets can be read, to hide them.
   */
  async function adopt(launch: Launch): Promise<Tracked | undefined> {
    const values = await valuesOf(launch).catch(() => undefined);
    const running = await runtime.adopt(launch);
    return running && track(launch, running, values);
  }

  async function find(launch: Launch): Promise<Tracked | undefined> {
    if (!known.has(launch.id)) known.set(launch.id, adopt(launch));
    return known.get(launch.id);
  }

  async function begin(launch: Launch): Promise<Tracked> {
    let values: Record<string, string> = {};
    try {
      values = await valuesOf(launch);
      return track(launch, await runtime.start(launch, values), values);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const message = redactorOf(Object.values(values))(error.message);
      return { ended: Promise.resolve({ state: 'failed', message, permanent: true }), stop: async () => {} };
    }
  }

  async function wait(launch: Launch, withinMs: number): Promise<ContainerState> {
    const tracked = await find(launch);
    if (!tracked) return { state: 'absent' };
    return (await settlesWithin(tracked.ended, withinMs)) ? tracked.ended : { state: 'running' };
  }

  return {
    start(launch) {
      known.set(launch.id, begin(launch));
      return wait(launch, 0);
    },
    wait,
    stop: async (launch) => (await find(launch))?.stop(),
    async forget(launch) {
      known.delete(launch.id);
      await runtime.remove(launch);
    },
  };
}
