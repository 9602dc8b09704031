import { execFile, spawn } from 'node:child_process';
import type { Launch } from '../../ports/containers.ts';
import { UserError } from '../../user-error.ts';
import { STOP_GRACE_SECONDS, type Runtime, type Running } from './runtime.ts';

const NO_DOCKER = 'docker is not installed; install it, or set NOROSHI_CONTAINERS=direct to run the command here';

const nameOf = ({ id }: Launch): string => `noroshi-${id}`;

/**
 * A container outlives a killed process, and is kept until its end is recorded, so the next
 * process can learn how it ended.
 */
export function dockerRuntime(variables: NodeJS.ProcessEnv): Runtime {
  function docker(words: string[], secrets: Record<string, string> = {}): Promise<{ out?: string; problem: string }> {
    return new Promise((resolve) => {
      execFile('docker', words, { env: { ...variables, ...secrets } }, (error, stdout, stderr) => {
        const said = `docker ${words[0]} failed: ${stderr.trim().split('\n').slice(-3).join(' ')}`;
        resolve({ out: error ? undefined : stdout.trim(), problem: error?.code === 'ENOENT' ? NO_DOCKER : said });
      });
    });
  }

  function attach(name: string): Running {
    const logs = spawn('docker', ['logs', '--follow', name], { env: variables, stdio: ['ignore', 'pipe', 'pipe'] });
    return {
      output: [logs.stdout, logs.stderr],
      exit: docker(['wait', name]).then(({ out }) => (out ? Number(out) : undefined)),
      async stop() {
        await docker(['stop', '-t', String(STOP_GRACE_SECONDS), name]);
      },
    };
  }

  return {
    async start(launch, secrets) {
      const name = nameOf(launch);
      const [program, ...rest] = launch.command;
      // A bare name takes its value from docker's own environment, which keeps it out of the list of processes.
      const settings = [...Object.entries(launch.env).map((pair) => pair.join('=')), ...Object.keys(secrets)];
      const options = [`--name=${name}`, '--init', ...settings.map((setting) => `--env=${setting}`)];
      if (program !== undefined) options.push(`--entrypoint=${program}`);
      // In two steps, so that if this process dies while the image is pulled, no container starts afterwards.
      for (const words of [
        ['create', ...options, '--', launch.image, ...rest],
        ['start', name],
      ]) {
        const { out, problem } = await docker(words, secrets);
        if (out === undefined) throw new UserError(problem);
      }
      return attach(name);
    },
    async adopt(launch) {
      const { out } = await docker(['inspect', '--format={{.State.Status}}', nameOf(launch)]);
      return out === undefined || out === 'created' ? undefined : attach(nameOf(launch));
    },
    async remove(launch) {
      await docker(['rm', '--force', nameOf(launch)]);
    },
  };
}
