// Cloud Run gives an execution a name of its own choosing and has no idempotent way to start one. So each carries its
// launch's id in a variable, by which it is found again.
import { setTimeout as pause } from 'node:timers/promises';
import type { Containers, ContainerState, Launch } from '../ports/containers.ts';
import type { Clients } from './clients.ts';
import { cloudRunJobName, definitionOf } from './container-names.ts';
import type { Deployment } from './deployment.ts';
import { hasStatus, unlessStatus, withRetries } from './retries.ts';

const LAUNCH_VARIABLE = 'NOROSHI_LAUNCH';
const CLOCK_SKEW_MS = 10 * 60_000;
const LONGEST_PAUSE_MS = 5000;
/** The engine's timeout comes first. Cloud Run's own is for when no function is left to enforce it. */
const TIMEOUT_MARGIN_SECONDS = 600;
const LONGEST_TIMEOUT_SECONDS = 168 * 3600;

interface TaskTemplate {
  containers?: { image?: string; env?: { name: string; value?: string }[] }[];
}

interface CloudRunJob {
  etag?: string;
  labels?: Record<string, string>;
  template?: { template?: TaskTemplate };
}

interface Execution {
  name: string;
  createTime: string;
  completionTime?: string;
  conditions?: { type?: string; state?: string; message?: string }[];
  runningCount?: number;
  logUri?: string;
  template?: TaskTemplate;
}

/** Cloud Run jobs, one for each container step. */
export function openGoogleContainers(deployment: Deployment, clients: Pick<Clients, 'rest'>): Containers {
  const { project, region, prefix } = deployment;
  const jobOf = (launch: Launch): string =>
    `projects/${project}/locations/${region}/jobs/${cloudRunJobName(prefix, launch)}`;
  const once = async <T>(path: string, body?: object): Promise<T> => (await clients.rest())('run', `v2/${path}`, body);
  const send = <T>(path: string, body?: object): Promise<T> => withRetries(() => once<T>(path, body));
  /** The executions that this process started, which a list may be slow to show. */
  const started = new Map<string, string>();

  async function find(launch: Launch): Promise<Execution | undefined> {
    const name = started.get(launch.id);
    if (name !== undefined) return unlessStatus([404], send<Execution>(name));
    for (let token = ''; ;) {
      const path = `${jobOf(launch)}/executions?pageSize=50&pageToken=${encodeURIComponent(token)}`;
      const page = await unlessStatus([404], send<{ executions?: Execution[]; nextPageToken?: string }>(path));
      const { executions = [], nextPageToken } = page ?? {};
      const own = executions.find((execution) => launchIdOf(execution) === launch.id);
      // The newest come first.
      const isPast = executions.some(({ createTime }) => Date.parse(createTime) < launch.since - CLOCK_SKEW_MS);
      if (own || isPast || !nextPageToken) return own;
      token = nextPageToken;
    }
  }

  async function run(launch: Launch, etag: string | undefined): Promise<ContainerState> {
    // A second request could start a second execution, so it is sent only if the first certainly started none.
    const { metadata } = await withRetries(async (uncertainError) => {
      if (uncertainError)
        throw new Error('Cloud Run did not say whether it has started the container.', { cause: uncertainError });
      return once<{ metadata?: { name?: string } }>(`${jobOf(launch)}:run`, { etag, overrides: overridesOf(launch) });
    });
    if (metadata?.name) started.set(launch.id, metadata.name);
    return { state: 'running' };
  }

  return {
    async start(launch) {
      const job = await send<CloudRunJob>(jobOf(launch)).catch((error: Error) => error);
      if (job instanceof Error) return notStarted(job);
      const image = job.template?.template?.containers?.[0]?.image;
      if (job.labels?.noroshi_definition !== definitionOf(launch) || image !== launch.image) {
        const problem = `the Cloud Run job does not have this revision's image, program and secrets (it has ${image})`;
        return { state: 'failed', permanent: true, message: `${problem}; apply Terraform, deploy, and retry` };
      }
      return run(launch, job.etag).catch((error: Error) => {
        if (!hasStatus(error, [400, 403, 404, 409, 429])) throw error;
        return notStarted(error);
      });
    },

    async wait(launch, withinMs) {
      const deadline = performance.now() + withinMs;
      let execution = await find(launch);
      for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
        const seen = stateOf(execution);
        const remainingMs = deadline - performance.now();
        if (!execution || seen.state !== 'running' || remainingMs <= 0) return seen;
        await pause(Math.min(pauseMs, remainingMs));
        execution = await unlessStatus([404], send<Execution>(execution.name));
      }
    },

    async stop(launch) {
      const execution = await find(launch);
      // 400: the execution has ended in the meantime.
      if (execution && stateOf(execution).state === 'running') {
        await unlessStatus([400, 404], send(`${execution.name}:cancel`, {}));
      }
    },

    forget: async ({ id }) => void started.delete(id),
  };
}

function overridesOf({ id, command, env, timeoutMs }: Launch): object {
  const variables = Object.entries({ ...env, [LAUNCH_VARIABLE]: id }).map(([name, value]) => ({ name, value }));
  const seconds = Math.min(Math.ceil(timeoutMs / 1000) + TIMEOUT_MARGIN_SECONDS, LONGEST_TIMEOUT_SECONDS);
  return { containerOverrides: [{ args: command.slice(1), env: variables }], timeout: `${seconds}s` };
}

function launchIdOf({ template }: Execution): string | undefined {
  return template?.containers?.[0]?.env?.find(({ name }) => name === LAUNCH_VARIABLE)?.value;
}

function notStarted(error: Error): ContainerState {
  const message = `Cloud Run did not start it: ${error.message}`;
  if (!hasStatus(error, [400, 403, 404])) return { state: 'failed', message };
  return { state: 'failed', permanent: true, message: `${message} See that Terraform has been applied.` };
}

function stateOf(execution: Execution | undefined): ContainerState {
  if (!execution) return { state: 'absent' };
  const { conditions = [], runningCount, logUri } = execution;
  const name = execution.name.split('/').at(-1);
  const { state, message } = conditions.find(({ type }) => type === 'Completed') ?? {};
  if (state === 'CONDITION_SUCCEEDED') return { state: 'succeeded' };
  if (state !== 'CONDITION_FAILED' || (runningCount && !execution.completionTime)) return { state: 'running', name };
  const logs = logUri === undefined ? '' : ` Its logs: ${logUri}`;
  return { state: 'failed', message: `the execution ${name} failed: ${message}${logs}` };
}
