import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { UserError } from '../../user-error.ts';
import { STOP_GRACE_SECONDS, type Runtime } from './runtime.ts';

/**
 * Runs the command in its own process group, and kills the group when stdin closes, which
 * happens however noroshi ends.
 */
const SUPERVISOR = `
const [program, ...words] = process.argv.slice(1);
process.on('SIGTERM', () => setTimeout(() => process.kill(0, 'SIGKILL'), ${STOP_GRACE_SECONDS * 1000}));
process.stdin.on('close', () => process.kill(0, 'SIGKILL')).resume();
require('node:child_process')
  .spawn(program, words, { stdio: ['ignore', 'inherit', 'inherit'] })
  .on('error', (error) => (console.error(program + ' could not be started: ' + error.code), process.exit(127)))
  .on('exit', (code, signal) => process.exit(code ?? 128 + require('node:os').constants.signals[signal]));
`;

/** Runs the command itself, in the present folder, with no image. */
export function directRuntime(variables: NodeJS.ProcessEnv): Runtime {
  return {
    async start({ command, env }, secrets) {
      if (command.length === 0) throw new UserError('it has no `command:`, so it can only run through Docker');
      const supervisor = spawn(process.execPath, ['-e', SUPERVISOR, '--', ...command], {
        env: { ...variables, ...env, ...secrets },
        detached: true,
      });
      await once(supervisor, 'spawn');
      let hasEnded = false;
      const signal = (name: NodeJS.Signals): void => {
        try {
          if (!hasEnded) process.kill(-supervisor.pid!, name);
        } catch {
          // Nothing is left of the group.
        }
      };
      const exit = new Promise<number>((resolve) => {
        supervisor.once('exit', (code, cause) => {
          // As in a container, what the command left running ends with it.
          signal('SIGKILL');
          hasEnded = true;
          resolve(code ?? 128 + constants.signals[cause!]);
        });
      });
      return { output: [supervisor.stdout, supervisor.stderr], exit, stop: async () => signal('SIGTERM') };
    },
    adopt: async () => undefined,
    remove: async () => {},
  };
}
